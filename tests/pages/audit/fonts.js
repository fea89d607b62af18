for (let font = 0; font < 20; font++) {
  for (const fallback of ["serif", "monospace"]) document.createElement("span").style.fontFamily = `"Font ${font}", ${fallback}`;
}
