new WebSocket("ws://ads.localhost:{port}/worker-socket");
importScripts("imported.js");
