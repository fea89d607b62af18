// Keeps a page's content from what the page does late in its time: reloading itself, or ending its session.

import { addListener, list, member, quote, urlOf, windowAccessor } from "../core/natives.js";
import { bodyOf, wellFormed } from "./looks.js";
import { collectShadowRoots, renderedTextOf, serializeDocument } from "./snapshot.js";

/** A page with less text than this is taken for a notice, which may send its reader on. */
const NOTICE_CHARS = 500;

const navigationOf = windowAccessor("navigation");
const destinationOf = member("NavigateEvent", "destination");
const destinationUrlOf = member("NavigationDestination", "url");
const staysInDocument = member("NavigationDestination", "sameDocument");
const downloadNameOf = member("NavigateEvent", "downloadRequest");
const preventDefault = member("Event", "preventDefault");

/** @type {{chars: number, url: string, html: string} | null} */
let earlier = null;
/** @type {string | null} */
let refused = null;

export const refusedNavigation = () => refused;

function visibleChars() {
  const body = bodyOf(document);
  return body ? renderedTextOf(body).length : 0;
}

/** @param {Event} event */
function onNavigate(event) {
  const destination = destinationOf(event);
  if (!earlier || staysInDocument(destination) || downloadNameOf(event) !== null) return;
  if (earlier.chars < NOTICE_CHARS && destinationUrlOf(destination) !== urlOf(document)) return;
  refused ??= destinationUrlOf(destination);
  preventDefault(event);
}

export function guardContent() {
  if (earlier) return;
  earlier = { chars: visibleChars(), url: urlOf(document), html: serializeDocument(collectShadowRoots(document, list())) };
  addListener(navigationOf(), "navigate", onNavigate);
}

/** What a page does when it is clicked is for the user to see. */
export function releaseContent() {
  earlier = refused = null;
  return "";
}

/** As JSON, the URL and HTML that the page had, if it has since lost most of its text. */
export function lostContent() {
  return earlier && visibleChars() < earlier.chars / 2 ? quote(list(earlier.url, wellFormed(earlier.html))) : "null";
}
