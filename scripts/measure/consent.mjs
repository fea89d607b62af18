// Judges `--consent` beside autoconsent: on banners from npm, whose own state says what was chosen, and on recorded sites.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { startProxies } from "./archives.mjs";
import { inParallel, launch } from "./browser.mjs";
import { WEBVAC, browserPath, crawlArgs, recordsOf, run } from "./common.mjs";
import { serve } from "./server.mjs";

const MODULES = join(process.env.WEBVAC_CACHE ?? "", "banners/node_modules");
const AUTOCONSENT = join(MODULES, "@duckduckgo/autoconsent");
/** autoconsent looks for a banner for some seconds, in real time. */
const AUTOCONSENT_MS = 12_000;

const COOKIE_CONSENT = (/** @type {string} */ buttons) => `<link rel=stylesheet href=/vanilla-cookieconsent/dist/cookieconsent.css>
  <script src=/vanilla-cookieconsent/dist/cookieconsent.umd.js></script>
  <script>CookieConsent.run({ categories: { necessary: { enabled: true, readOnly: true }, ads: { enabled: true } }, language: { default: "en", translations: { en: {
    consentModal: { title: "We use cookies", description: "They pay for this site.", acceptAllBtn: "Fine by me", showPreferencesBtn: "More", ${buttons} },
    preferencesModal: { title: "Choose", acceptAllBtn: "Accept all", savePreferencesBtn: "Keep these", sections: [{ title: "Adverts", description: "Cookies", linkedCategory: "ads" }] } } } } });
    window.choice = () => CookieConsent.validConsent() ? CookieConsent.acceptedCategory("ads") : null</script>`;
const KLARO = (/** @type {string} */ options) => `<script>var klaroConfig = { ${options}, services: [{ name: "ads", default: true, purposes: ["advertising"] }] };
  window.choice = () => klaro.getManager().confirmed ? klaro.getManager().consents.ads : null</script><script src=/klaro/dist/klaro.js></script>`;
const TARTE = (/** @type {string} */ language, /** @type {boolean} */ denies) => `<script>var tarteaucitronForceLanguage = "${language}"</script>
  <script src=/tarteaucitronjs/tarteaucitron.js></script>
  <script>tarteaucitron.init({ orientation: "bottom", highPrivacy: true, AcceptAllCta: true, DenyAllCta: ${denies} });
    tarteaucitron.services.ads = { key: "ads", type: "ads", name: "Ads", needConsent: true, cookies: [], js() {} }; (tarteaucitron.job ??= []).push("ads");
    window.choice = () => ({ true: true, false: false })[document.cookie.match(/ads=(\\w+)/)?.[1]] ?? null</script>`;

/** @type {Record<string, string>} Each defines `choice()`, which is null until the banner has been answered. */
const BANNERS = {
  cookieconsent: COOKIE_CONSENT('acceptNecessaryBtn: "No"'),
  "cookieconsent-second-layer": COOKIE_CONSENT(""),
  klaro: KLARO('lang: "de"'),
  "klaro-modal": KLARO('lang: "fr", mustConsent: true, acceptAll: true'),
  "klaro-second-layer": KLARO('lang: "pl", hideDeclineAll: true, acceptAll: true'),
  tarteaucitron: TARTE("fr", true),
  "tarteaucitron-second-layer": TARTE("el", false),
  orejime: `<link rel=stylesheet href=/orejime/dist/orejime-standard.css><script>var orejimeConfig = { privacyPolicyUrl: "/", purposes: [{ id: "ads", title: "Ads" }] };
    window.choice = () => orejime.manager.isDirty() ? null : orejime.manager.getConsent("ads")</script><script src=/orejime/dist/orejime-standard-fi.js></script>`,
  osano: `<link rel=stylesheet href=/cookieconsent/build/cookieconsent.min.css><script src=/cookieconsent/build/cookieconsent.min.js></script>
    <script>cookieconsent.initialise({ type: "opt-in", palette: { popup: { background: "#eee" } } });
    window.choice = () => ({ allow: true, deny: false })[document.cookie.match(/status=(\\w+)/)?.[1]] ?? null</script>`,
};
const pageWith = (/** @type {string} */ banner) =>
  `<!doctype html><body><h1>A page</h1><p>${"Some words. ".repeat(500)}</p>${banner}<script>setInterval(() => document.title = choice(), 1000)</script>`;

/**
 * Has autoconsent reject each page's banner.
 * @param {string[]} urls
 * @param {string[]} switches
 * @param {(url: string) => Promise<object>} contextFor
 */
async function rejectByAutoconsent(urls, switches, contextFor) {
  const config = { enabled: true, autoAction: "optOut", disabledCmps: [], enablePrehide: false, enableCosmeticRules: false, detectRetries: 20, isMainWorld: true };
  const source = `window.autoconsentSendMessage = async (message) => message.type === "init"
      ? setTimeout(() => autoconsentReceiveMessage({ type: "initResp", config: ${JSON.stringify(config)}, rules: ${readFileSync(join(AUTOCONSENT, "rules/rules.json"), "utf8")} }))
      : /popupFound|optOutResult/.test(message.type) && report(JSON.stringify(message));
    ${readFileSync(join(AUTOCONSENT, "dist/autoconsent.playwright.js"), "utf8")}`;
  const browser = launch(browserPath(), [...switches, "--disable-blink-features=AutomationControlled", "--disable-site-isolation-trials"]);
  /** @type {Map<string, {found: boolean, claimed: boolean, title: string}>} */
  const results = new Map();
  await inParallel(urls, 9, async (url) => browser.inNewContext(await contextFor(url), async (tab) => {
    /** @type {any[]} */
    const messages = [];
    tab.onEvent = (method, event) => method === "Runtime.bindingCalled" && messages.push(JSON.parse(event.payload));
    await Promise.all([tab.call("Runtime.enable"), tab.call("Runtime.addBinding", { name: "report" }), tab.call("Page.addScriptToEvaluateOnNewDocument", { source })]);
    await Promise.race([tab.load(url), sleep(30_000, null, { ref: false })]);
    await sleep(AUTOCONSENT_MS);
    const title = (await tab.call("Runtime.evaluate", { expression: "document.title" }))?.result.value;
    results.set(url, { found: messages.length > 0, claimed: messages.some(({ result }) => result), title });
  }));
  await browser.close();
  return results;
}

const crawl = async (/** @type {string[]} */ ...args) => recordsOf((await run(WEBVAC, crawlArgs(args))).stdout);

async function bannersFromNpm() {
  const server = await serve(MODULES, { generate: (path) => BANNERS[path.slice(1)] && pageWith(BANNERS[path.slice(1)]) });
  const urls = Object.keys(BANNERS).map((name) => `http://localhost:${server.port}/${name}`);
  const rules = ["--consent-rules", join(AUTOCONSENT, "rules/rules.json")];
  /** @type {[string[], string][]} */
  const runs = [[[], "untouched null"], [["--consent=accept"], "accepted true"], [["--consent=reject"], "rejected false"], [["--consent=reject", ...rules], "rejected false"]];
  const wrong = [];
  for (const [options, expected] of runs) {
    const records = await crawl(...urls, ...options);
    wrong.push(...records.filter(({ consent, title }) => `${consent.outcome} ${title}` !== expected).map(({ url, consent, title }) => `${url} ${options} ${JSON.stringify(consent)} ${title}`));
  }
  assert.deepEqual(wrong, []);
  const theirs = [...(await rejectByAutoconsent(urls, [], async () => ({}))).values()].filter(({ title }) => title === "false");
  console.log(`consent: webvac notes, accepts and rejects all ${urls.length} banners from npm, by their own state; autoconsent rejects ${theirs.length}`);
  server.close();
}

/** @param {string} archives */
async function recordedSites(archives) {
  const [records, proxies] = [await crawl("--replay", archives, "--consent=reject"), await startProxies(archives)];
  const theirs = await rejectByAutoconsent(proxies.pages, proxies.switches, proxies.contextFor);
  proxies.close();
  const withBanner = records.filter(({ url, consent }) => consent.banner || theirs.get(url)?.found);
  for (const { url, consent } of withBanner) console.log(`consent: ${url} ${JSON.stringify(consent)}; autoconsent ${theirs.get(url)?.claimed ? "rejects it" : "does not"}`);
  assert.deepEqual(withBanner.filter(({ url, consent }) => theirs.get(url)?.claimed && consent.outcome !== "rejected").map(({ url }) => url), []);
  console.log(`consent: neither finds a banner on the other ${records.length - withBanner.length} recorded pages`);
}

export async function consent() {
  await bannersFromNpm();
  if (process.env.RECORDINGS) await recordedSites(process.env.RECORDINGS);
}
