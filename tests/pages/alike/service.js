onmessage = ({ source }) => source.postMessage([navigator.userAgent, navigator.languages]);
