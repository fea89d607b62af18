for (let turn = 0; turn < 1100; turn++) navigator.userAgent;
JSON.stringify("x".repeat(1e5));
setTimeout(() => (self.parent ?? self).postMessage(1, { targetOrigin: "*" }), 200);
