onconnect = ({ ports }) => ports[0].postMessage([navigator.userAgent, navigator.languages]);
