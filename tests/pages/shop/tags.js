const visitor = crypto.randomUUID();
document.cookie = `visitor=${visitor}`;
fetch(`/echo?visitor=${visitor}&site=shop`, { method: "POST", body: JSON.stringify({ visitor, event: "view" }) }).then(() => {
  document.body.append(Object.assign(document.createElement("script"), { src: `http://late.localhost:{port}/late.js?_=${Math.random()}` }));
});
