// Filters the report's page list. A page's details stay in a template until it is opened.

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const statusFilter = /** @type {HTMLSelectElement} */ (document.getElementById("status"));
const shown = /** @type {HTMLElement} */ (document.getElementById("shown"));
const pages = [.../** @type {NodeListOf<HTMLDetailsElement>} */ (document.querySelectorAll(".page"))];
/** @type {string[] | undefined} */
let texts;

function filterPages() {
  texts ??= pages.map((page) => `${page.textContent} ${page.querySelector("template")?.content.textContent ?? ""}`.toLowerCase());
  const words = search.value.toLowerCase().split(/\s+/);
  for (const [index, text] of texts.entries()) {
    const hasStatus = statusFilter.value === "" || pages[index].dataset.status === statusFilter.value;
    pages[index].hidden = !hasStatus || !words.every((word) => text.includes(word));
  }
  shown.textContent = `${pages.filter((page) => !page.hidden).length} of ${pages.length}`;
}

/** @param {Event} event */
function fillPage({ target }) {
  const template = /** @type {HTMLElement} */ (target).querySelector("template");
  template?.replaceWith(template.content);
}

function openLinkedPage() {
  const page = pages.find(({ id }) => `#${id}` === location.hash);
  if (page) Object.assign(page, { open: true, hidden: false }).scrollIntoView();
}

search.addEventListener("input", filterPages);
statusFilter.addEventListener("change", filterPages);
document.addEventListener("toggle", fillPage, true);
addEventListener("hashchange", openLinkedPage);
for (const chip of document.querySelectorAll("[data-search]")) {
  chip.addEventListener("click", () => {
    search.value = chip.getAttribute("data-search") ?? "";
    filterPages();
  });
}
openLinkedPage();
