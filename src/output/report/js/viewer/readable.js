// Lays minified code out in lines. It adds only white space, and knows where each line came from.

/** A comment, a string, a template, a word, or one other character. */
const TOKEN = /\/\/.*|\/\*[^]*?\*\/|"(?:[^"\\\n]|\\[^])*"|'(?:[^'\\\n]|\\[^])*'|`(?:[^`\\]|\\[^])*`|[\w$]+|[^]/y;
const REGEX_LITERAL = /\/(?![/*])(?:[^/[\\\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+\//y;
const BEFORE_A_REGEX = /^(?:[(,=:[!&|?{};+*%<>~^-]|return|typeof|case)?$/;
/** Code whose lines are longer than this on average was not written for people. */
const MINIFIED_LINE = 150;
/** A line that has passed this ends at its next comma, and at twice this, anywhere. */
const LONG_LINE = 90;

/** @typedef {{start: number, depth: number}} Line It runs to the start of the next. */

/** @type {(source: string) => Line[]} */
export function linesOf(source) {
  const own = [0, ...[...source.matchAll(/\n/g)].map(({ index }) => index + 1)].map((start) => ({ start, depth: 0 }));
  const hasEndlessLine = own.some(({ start }, index) => (own[index + 1]?.start ?? source.length) - start > 20 * MINIFIED_LINE);
  return hasEndlessLine || source.length / own.length > MINIFIED_LINE ? layOut(source) : own;
}

/** @type {(pattern: RegExp, source: string, at: number) => string | undefined} */
function tokenAt(pattern, source, at) {
  pattern.lastIndex = at;
  try {
    return pattern.exec(source)?.[0];
  } catch {
    // A literal of megabytes overflows the matcher's stack.
    return source[at];
  }
}

/** @param {string} source */
function layOut(source) {
  const lines = [{ start: 0, depth: 0 }];
  /** The brackets that are open. */
  const open = [];
  let [depth, previous] = [0, ""];
  const breakAt = (/** @type {number} */ start) => {
    const last = lines[lines.length - 1];
    if (start > last.start && source.slice(last.start, start).trim()) lines.push({ start, depth });
    else last.depth = depth;
  };
  for (let at = 0; at < source.length; ) {
    const token = (source[at] === "/" && BEFORE_A_REGEX.test(previous) && tokenAt(REGEX_LITERAL, source, at)) || (tokenAt(TOKEN, source, at) ?? " ");
    const [end, length] = [at + token.length, at - lines[lines.length - 1].start];
    if (token === "}") {
      depth = Math.max(depth - 1, 0);
      if (previous !== "{") breakAt(at);
    }
    if ("{([".includes(token)) open.push(token);
    if ("})]".includes(token)) open.pop();
    if (token === "{") depth++;
    const isInBlock = (open.at(-1) ?? "{") === "{";
    const endsBlock = token === "}" && /[\w$]/.test(source[end] ?? "") && !/^(else|catch|finally|while)/.test(source.slice(end, end + 7));
    const endsStatement = token === "\n" || (token === ";" && isInBlock) || (token === "," && (length > LONG_LINE || (isInBlock && length > 30)));
    if ((token === "{" && source[end] !== "}") || endsBlock || endsStatement || length > 2 * LONG_LINE) breakAt(end);
    if (token.trim()) previous = token.length > 6 ? "word" : token;
    at = end;
  }
  return lines;
}
