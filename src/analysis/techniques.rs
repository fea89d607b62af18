//! The APIs that fingerprinting research watches, by technique. A call to one is a sign, not proof.

/// Each name is matched at the start of an API's, or after a leading `.`, at its end.
const TECHNIQUES: [(&str, &[&str]); 10] = [
    ("canvas", &[".toDataURL", ".toBlob", ".convertToBlob", ".getImageData", ".isPointInPath"]),
    ("webgl", &[".getParameter", ".getSupportedExtensions", ".getShaderPrecisionFormat", ".readPixels", "GPU."]),
    (
        "audio",
        &[
            "OfflineAudioContext.",
            "AnalyserNode.",
            "AudioBuffer.",
            ".createOscillator",
            ".createDynamicsCompressor",
            "SpeechSynthesis.",
        ],
    ),
    ("fonts", &[".measureText", "FontFaceSet.check", ".queryLocalFonts"]),
    ("webrtc", &["RTCPeerConnection", ".enumerateDevices"]),
    ("battery", &[".getBattery", "BatteryManager."]),
    ("client hints", &[".getHighEntropyValues"]),
    ("permissions", &["Permissions.query", "Notification.permission"]),
    ("time zone", &["Intl.DateTimeFormat.resolvedOptions"]),
    (
        "device",
        &[
            ".plugins.get",
            ".mimeTypes.get",
            ".hardwareConcurrency.get",
            ".deviceMemory.get",
            ".colorDepth.get",
            ".getLayoutMap",
            "StorageManager.estimate",
        ],
    ),
];

pub fn technique_of(api: &str) -> Option<&'static str> {
    let fits = |name: &&str| if name.starts_with('.') { api.ends_with(name) } else { api.starts_with(name) };
    TECHNIQUES.iter().find(|(_, names)| names.iter().any(fits)).map(|(technique, _)| *technique)
}
