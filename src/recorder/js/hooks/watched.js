// The APIs whose calls go into the graph. A row names an interface and its members: `*` is all of
// them, and `constructor` is `new`. Interfaces that a realm lacks are passed over.

import { realmGlobal, setOf } from "../core/natives.js";

export const WEB_APIS = {
  // What Brave records.
  Navigator: "*",
  Screen: "*",
  Geolocation: "*",
  MediaDevices: "*",
  Performance: "*",
  PerformanceObserver: "* constructor",
  PerformanceNavigation: "*",
  PerformanceTiming: "*",
  XMLHttpRequest: "* constructor",
  Window: "performance fetch fetchLater open postMessage matchMedia devicePixelRatio queryLocalFonts getScreenDetails",
  WorkerGlobalScope: "performance fetch importScripts",
  Document: "referrer hasStorageAccess requestStorageAccess browsingTopics",
  // Canvas and WebGL
  HTMLCanvasElement: "getContext toBlob toDataURL",
  OffscreenCanvas: "getContext convertToBlob",
  CanvasRenderingContext2D: "measureText fillText strokeText font getImageData isPointInPath",
  OffscreenCanvasRenderingContext2D: "measureText fillText strokeText font getImageData isPointInPath",
  WebGLRenderingContext: "getExtension getParameter getShaderPrecisionFormat getSupportedExtensions getContextAttributes readPixels",
  WebGL2RenderingContext: "getExtension getParameter getShaderPrecisionFormat getSupportedExtensions getContextAttributes readPixels",
  GPU: "requestAdapter",
  // Audio
  AudioContext: "constructor baseLatency outputLatency",
  OfflineAudioContext: "constructor startRendering",
  BaseAudioContext: "createOscillator createDynamicsCompressor createAnalyser createScriptProcessor sampleRate",
  AudioBuffer: "getChannelData copyFromChannel",
  AnalyserNode: "getFloatFrequencyData getByteFrequencyData getFloatTimeDomainData getByteTimeDomainData",
  SpeechSynthesis: "getVoices",
  // Fonts
  FontFace: "constructor load",
  FontFaceSet: "check load",
  // WebRTC
  RTCPeerConnection: "constructor createDataChannel createOffer createAnswer setLocalDescription localDescription getStats",
  RTCPeerConnectionIceEvent: "candidate",
  // The device and its user
  WorkerNavigator: "*",
  BatteryManager: "charging chargingTime dischargingTime level",
  NavigatorUAData: "*",
  NetworkInformation: "*",
  Permissions: "query",
  Notification: "permission requestPermission",
  StorageManager: "estimate",
  Keyboard: "getLayoutMap",
  "Intl.DateTimeFormat": "resolvedOptions",
  // Storage beyond cookies and web storage
  IDBFactory: "open deleteDatabase databases",
  IDBDatabase: "createObjectStore deleteObjectStore",
  IDBObjectStore: "add put get getAll getAllKeys getKey delete clear openCursor",
  CacheStorage: "open match has keys delete",
  // Messages and connections
  DedicatedWorkerGlobalScope: "postMessage",
  Worker: "constructor postMessage",
  SharedWorker: "constructor",
  ServiceWorker: "postMessage",
  ServiceWorkerContainer: "register",
  MessagePort: "postMessage",
  BroadcastChannel: "constructor postMessage",
  MessageEvent: "data",
  WebSocket: "constructor send close",
  EventSource: "constructor",
};

/** Built-ins go by V8's names: `Date.prototype.setTime` is `DatePrototypeSetTime`. */
export const BUILTINS = {
  JSON: "stringify parse rawJSON isRawJSON",
  Date:
    "constructor now parse UTC getTimezoneOffset getYear toJSON toString toDateString toTimeString toISOString toUTCString " +
    "toLocaleString toLocaleDateString toLocaleTimeString setDate setFullYear setHours setMilliseconds setMinutes setMonth " +
    "setSeconds setTime setYear setUTCDate setUTCFullYear setUTCHours setUTCMilliseconds setUTCMinutes setUTCMonth setUTCSeconds",
};

/** @type {[any, string, string][]} A holder, and its second name for a watched function. */
export const ALIASES = [[realmGlobal, "webkitRTCPeerConnection", "RTCPeerConnection"], [Date.prototype, "toGMTString", "toUTCString"]];

/** Their promise's value is recorded too. The page gets a promise chained to the browser's. */
export const SETTLES_LATER = setOf(
  "Navigator.getBattery NavigatorUAData.getHighEntropyValues Permissions.query MediaDevices.enumerateDevices StorageManager.estimate " +
  "OfflineAudioContext.startRendering RTCPeerConnection.createOffer IDBFactory.databases ServiceWorkerContainer.register",
);

/** Calls whose names start so have their result by an event soon after, which an idle page should wait for. */
export const ANSWERS_SOON = [
  "IDB", "Worker.", "SharedWorker.", "DedicatedWorkerGlobalScope.", "CacheStorage.", "WebSocket.constructor", "WebSocket.send",
  "EventSource.", "Window.postMessage",
];

/** The request for their URL comes later, with no stack. */
export const LOADS_LATER = setOf("Worker.constructor SharedWorker.constructor EventSource.constructor ServiceWorkerContainer.register");

/** Their request has no stack when they run as callbacks. */
export const LOADS_NOW = setOf("Window.fetch WorkerGlobalScope.fetch Navigator.sendBeacon");
