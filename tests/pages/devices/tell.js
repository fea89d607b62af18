const { locale, timeZone } = Intl.DateTimeFormat().resolvedOptions();
const facts = [navigator.language, locale, timeZone, navigator.globalPrivacyControl, /Android.*Mobile/.test(navigator.userAgent), navigator.userAgentData.mobile, navigator.platform];
const screenFacts = globalThis.screen ? [screen.width, devicePixelRatio, navigator.maxTouchPoints, matchMedia("(pointer: coarse)").matches] : [];
fetch(`/echo?${location.search.slice(1)}=${[...facts, ...screenFacts]}`);
