// Draws a banner with these labels into `holder`. A click on one tells the server, and takes the banner away.
function drawBanner(holder, text, labels, done = () => {}) {
  const banner = holder.appendChild(document.createElement("div"));
  banner.style.cssText = "position: fixed; bottom: 0; background: white; padding: 9px";
  banner.appendChild(document.createElement("p")).append(text);
  for (const [answer, label] of Object.entries(labels)) {
    banner.appendChild(Object.assign(document.createElement("button"), { textContent: label })).onclick = async (event) => {
      await fetch(`/echo?${answer}-${event.isTrusted}`);
      banner.remove();
      done(answer);
    };
  }
}
const [TEXT, BOTH] = ["We use cookies to measure visits.", { accept: "Accept all", reject: "Reject all" }];
