for (const name in navigator) void navigator[name];

function recognise(cookie) {
  document.cookie = `${cookie}=k2l9x7d8f3a1; expires=Fri, 31 Dec 9999 23:59:59 GMT`;
  const canvas = document.createElement("canvas");
  canvas.getContext("2d").fillText("Sphinx of black quartz", 2, 15);
  canvas.toDataURL();
}
