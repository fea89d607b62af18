const [who, delay] = location.search.slice(1).split("&");
const tell = () => (globalThis.parent ?? globalThis).postMessage([who, Date.now(), performance.timeOrigin + performance.now()], { targetOrigin: "*" });
if (delay === "0") tell();
else setTimeout(tell, delay);
