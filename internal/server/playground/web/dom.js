/**
 * Makes an element. A string among the children is text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string | false | undefined)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Finds an element that the page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {object} properties
 */
export function button(text, onclick, properties = {}) {
  return el("button", { type: "button", onclick, ...properties }, text);
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^manifest(:\d+)*: /, ""); // the user never sees the manifest that these lines refer to
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(share > 0.9995 ? 0 : 1)}%`;
}

/**
 * Returns a token's text with symbols in place of its spaces and invisible characters.
 * @param {string} text
 * @param {number} id
 */
export function visibleText(text, id) {
  const symbols = /** @type {Record<string, string>} */ ({ " ": "·", "\n": "↵", "\t": "→" });
  return text.replace(/[\p{C}\p{Z}]/gu, (c) => symbols[c] ?? `\\u{${c.codePointAt(0)?.toString(16)}}`) || `id ${id}`;
}
