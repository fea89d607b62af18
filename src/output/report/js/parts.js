// Reads the parts that `offline.rs` packed: from this page if it has them, and else from a file beside it.

/** @param {string} name */
function packedFile(name) {
  const script = Object.assign(document.createElement("script"), { src: `${name}.js` });
  /** @type {Promise<string>} */
  const loaded = new Promise((resolve, reject) => {
    script.addEventListener("load", () => resolve(script.dataset.packed ?? ""));
    script.addEventListener("error", () => reject(new Error(`The file ${name}.js is missing from this scan.`)));
  });
  document.head.append(script);
  return loaded.finally(() => script.remove());
}

/** @type {(name: string) => Promise<any>} */
export async function readPart(name) {
  const binary = atob(document.getElementById(name)?.textContent ?? (await packedFile(name)));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @type {Map<string, Promise<any>>} */
const keptParts = new Map();

/** For a part that is shown, and so is soon needed again. @type {(name: string) => Promise<any>} */
export function keptPart(name) {
  if (!keptParts.has(name)) keptParts.set(name, readPart(name));
  return /** @type {Promise<any>} */ (keptParts.get(name));
}

/** @type {any} */
export const embeddedData = JSON.parse(document.getElementById("data")?.textContent ?? "");
