// Remembers the rows of lists that show only those near the screen, while a page is scrolled.

/** @typedef {{html: string, top: number, left: number}} Row */

const LEAST_ROWS = 3;
/** @type {Map<Element, {first: string[], rows: Map<string, Row>, textsByPlace: Map<string, string>}>} Rows go by their text. */
const seenLists = new Map();
/** @type {MutationObserver | undefined} */
let changeWatcher;
let hasChanged = true;

/** @param {Element} list */
function rowsOfList(list) {
  const rows = list.childElementCount < LEAST_ROWS ? [] : [...list.children];
  const kindOf = (/** @type {Element} */ row) => `${row.localName} ${row.classList[0]}`;
  const alike = rows.filter((row) => kindOf(row) === kindOf(rows[rows.length >> 1]) && row.textContent?.trim());
  // Some lists stripe their rows by class.
  return 3 * alike.length > rows.length ? rows.filter((row) => row.localName === alike[0].localName && row.textContent?.trim()) : [];
}

export function noteRows() {
  changeWatcher ??= new MutationObserver(() => (hasChanged = true));
  changeWatcher.observe(document, { subtree: true, childList: true, characterData: true });
  for (const list of hasChanged ? document.querySelectorAll(`body *:has(> :nth-child(${LEAST_ROWS}))`) : []) {
    const rows = rowsOfList(list).filter((row) => row.checkVisibility());
    if (rows.length < LEAST_ROWS) continue;
    const seen = seenLists.get(list) ?? { first: rows.map((row) => `${row.textContent}`), rows: new Map(), textsByPlace: new Map() };
    seenLists.set(list, seen);
    for (const row of rows) {
      const box = row.getBoundingClientRect();
      const [text, top, left] = [`${row.textContent}`, Math.round(box.top + scrollY), Math.round(box.left)];
      // A row that changes where it stands, as a price or a placeholder does, is still one row.
      const replaced = seen.textsByPlace.get(`${top} ${left}`) ?? text;
      if (replaced !== text && seen.rows.get(replaced)?.top === top) seen.rows.delete(replaced);
      seen.textsByPlace.set(`${top} ${left}`, text);
      seen.rows.set(text, { html: seen.rows.get(text)?.html ?? row.outerHTML, top, left });
    }
  }
  hasChanged = false;
  return true;
}

/** For each list that has lost most of its first rows: its HTML, and what that would be with every row. */
export function recycledLists() {
  const recycled = [...seenLists].filter(([list, { first, rows }]) => {
    const shown = new Set([...list.children].map((row) => row.textContent));
    return list.isConnected && 2 * first.filter((text) => rows.has(text) && !shown.has(text)).length >= first.length;
  });
  return recycled.map(([list, { rows }]) => {
    const [html, end] = [list.outerHTML, `</${list.localName}>`];
    const ordered = [...rows.values()].sort((one, other) => one.top - other.top || one.left - other.left);
    const start = html.slice(0, html.length - end.length - list.innerHTML.length);
    return [html, start + ordered.map((row) => row.html).join("") + end].map((text) => text.toWellFormed());
  });
}
