// Builds the page. A string only ever becomes a text node: the content policy forbids the rest.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...Child} children
 */
export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

/** Returns an element of index.html. @param {string} id */
export function byId(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`The page has no #${id}.`);
  return node;
}

/** @param {string} label @param {string} className @param {() => unknown} action */
export function button(label, className, action) {
  const node = el("button", className, label);
  node.addEventListener("click", action);
  return node;
}

/** Changes a text only if it differs, which keeps a selection and spares a screen reader. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

let toastTimer = 0;

/** Says briefly what came of an action. @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/**
 * Returns a function that shows items in parent. An item keeps its element while its key
 * stays the same, so that focus, selection and a press of the mouse outlast an update.
 * @template Item
 * @template {HTMLElement} Row
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Row} create
 * @returns {(items: Item[]) => Map<string, Row>}
 */
export function keyedList(parent, keyOf, create) {
  /** @type {Map<string, Row>} */
  let rows = new Map();
  return (items) => {
    const next = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? create(item)]));
    for (const [key, row] of rows) if (!next.has(key)) row.remove();
    let cursor = parent.firstChild;
    for (const row of next.values()) {
      if (row === cursor) cursor = row.nextSibling;
      else parent.insertBefore(row, cursor);
    }
    return (rows = next);
  };
}
