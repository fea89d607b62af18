function track() {
  navigator.sendBeacon("//collector.localhost:{port}/event");
}
