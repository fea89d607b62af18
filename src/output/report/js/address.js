// The view is in the address's fragment, so that it can be linked to and Back restores it.

/** @typedef {Record<string, string>} Address */

/** @returns {Address} */
export const currentAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The fragment of the current view with these changes. An empty value takes its key out. @param {Address} changes */
export const addressWith = (changes) => `#${new URLSearchParams(Object.entries({ ...currentAddress(), ...changes }).filter(([, value]) => value))}`;

/** @param {string | undefined} query */
export const wordsOf = (query) => (query ?? "").toLowerCase().split(/\s+/).filter(Boolean);

/**
 * Shows the view now, and whenever it changes. One search is one step of the history, however many keys it took.
 * @param {HTMLInputElement} search
 * @param {(address: Address) => void} show
 */
export function followAddress(search, show) {
  let isTyping = false;
  search.addEventListener("input", () => {
    history[isTyping ? "replaceState" : "pushState"](null, "", addressWith({ q: search.value, to: "" }));
    isTyping = true;
    show(currentAddress());
  });
  const arrive = () => {
    isTyping = false;
    search.value = currentAddress().q ?? "";
    show(currentAddress());
  };
  addEventListener("hashchange", arrive);
  // The browser restores a field's old text after the page's own scripts have run.
  addEventListener("pageshow", () => (search.value = currentAddress().q ?? ""));
  arrive();
}
