importScripts("imported.js");
