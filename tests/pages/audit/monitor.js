const roles = ["menu"];
const realSend = XMLHttpRequest.prototype.send;
XMLHttpRequest.prototype.send = function (...args) {
  new Image().src = "//monitor.localhost:{port}/timing.svg";
  return realSend.apply(this, args);
};
