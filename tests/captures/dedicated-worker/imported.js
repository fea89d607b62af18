navigator.userAgent;
