// The stream of events to Rust, which goes in batches. `assemble.rs` reads the other messages.

import { actEvent, repeatedEvent, totalsEvent } from "./events.js";
import { homeRealm, hub, realm } from "./hub.js";
import { floor, list, now, quote } from "./natives.js";

/** Rust keeps no more than these of a page, so sending more would only cost time. */
export const MAX_EVENTS = 1_400_000;
const MAX_CHARS = 128 << 20;
/** A script that spins or crashes the renderer loses no more than this of what it did. */
const BATCH_CHARS = 256 * 1024;
const BATCH_MS = 100;

export function flush() {
  // With every batch, as a frame or worker can go at any time.
  const { events, values, faults } = hub.losses;
  if (events + values + faults > 0) {
    append(totalsEvent(0, events, values, faults));
    hub.losses = { events: 0, values: 0, faults: 0 };
  }
  if (hub.repeats.size > 0) {
    hub.repeats.forEach((repeats) => {
      append(repeatedEvent(repeats.call, repeats.count));
      repeats.count = 0;
    });
    hub.repeats.clear();
  }
  const { buffer, buffered } = hub;
  if (buffered === 1) return;
  buffer[0] = hub.id;
  buffer.length = buffered;
  const payload = quote(buffer);
  hub.buffer = list(0);
  hub.buffered = 1;
  hub.sentChars += hub.bufferedChars;
  hub.bufferedChars = 0;
  homeRealm().send(payload);
}

/**
 * About how long these are as JSON. A batch must stay far below the longest string that V8 can make.
 * @param {Field[]} fields
 */
function charsIn(fields) {
  let chars = 0;
  for (let i = 0; i < fields.length; i++) {
    const field = fields[i];
    chars += typeof field === "string" ? field.length + 3 : typeof field === "object" && field ? charsIn(field) : 4;
  }
  return chars;
}

/**
 * Adds an event, even past the cap.
 * @param {Field[]} fields from `events.js`
 */
export function append(fields) {
  const { buffer } = hub;
  hub.bufferedChars += charsIn(fields);
  let end = hub.buffered;
  for (let i = 0; i < fields.length; i++) buffer[end++] = fields[i];
  hub.buffered = end;
}

/** @param {Field[]} fields */
export function emit(fields) {
  if (hub.stopped) return;
  if (hub.events < MAX_EVENTS && hub.sentChars + hub.bufferedChars > MAX_CHARS) hub.events = MAX_EVENTS;
  if (++hub.events > MAX_EVENTS) hub.losses.events++;
  else append(fields);
  if (hub.events <= MAX_EVENTS + 1) queueFlush();
}

export function queueFlush() {
  if (hub.flushQueued) return;
  hub.flushQueued = true;
  hub.bufferedSince = now();
  homeRealm().later(() => {
    hub.flushQueued = false;
    flush();
  });
}

export function flushIfDue() {
  if (hub.bufferedChars <= BATCH_CHARS && !(hub.flushQueued && hub.named.time - hub.bufferedSince > BATCH_MS)) return;
  hub.bufferedSince = hub.named.time;
  flush();
}

/**
 * Names the actor of the events that follow.
 * @param {Site} site
 * @param {string} via how it acts, where that matters: see `Via` in `schema.rs`
 */
export function actAs(site, via = "") {
  flushIfDue();
  const time = now();
  const named = hub.named;
  if (named.site === site.id && named.via === via && time - named.time < 0.25) return;
  named.site = site.id;
  named.via = via;
  named.time = time;
  emit(actEvent(site.id, floor(time * 10), via));
}

/** Tells Rust which hub and document this realm has, as Rust knows a realm only by the binding that it calls. */
export function announce() {
  send(`started [${hub.id},${realm.documentId}]`);
}

/**
 * Runs a native, and then reports what it did. With the stack nearly full only the second may fail, and the loss is
 * counted with no further call.
 * @template T
 * @param {() => T} run
 * @param {(result: T) => void} report
 */
export function thenReport(run, report) {
  const result = run();
  try {
    report(result);
  } catch {
    hub.losses.events++;
  }
  return result;
}
