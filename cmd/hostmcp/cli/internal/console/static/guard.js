// Keeps a click or a key from landing on a button that has only just come under it.
//
// The agent decides when a question appears or goes, and so can move the page at the
// moment of a click. A guarded button therefore rests after it appears or moves.

import { button, messageOf, toast } from "./dom.js";

const restMillis = 700;

/** @type {WeakMap<Element, {place: string, timer: number}>} */
const known = new WeakMap();

const guardedButtons = () => document.querySelectorAll(".guarded");

/** @param {Element} node */
function placeOf(node) {
  const { x, y } = node.getBoundingClientRect();
  return `${Math.round(x)},${Math.round(y)}`;
}

/** @param {Element} node */
function rest(node) {
  clearTimeout(known.get(node)?.timer);
  node.setAttribute("aria-disabled", "true");
  known.set(node, { place: placeOf(node), timer: setTimeout(() => node.removeAttribute("aria-disabled"), restMillis) });
}

/**
 * Returns a button for an action that cannot be undone. It reports a failure, and ignores
 * a press that began while it was resting or busy.
 * @param {string} label @param {string} className @param {() => Promise<unknown>} action
 */
export function guardedButton(label, className, action) {
  const resting = () => node.hasAttribute("aria-disabled");
  let pressedEarly = false;
  let busy = false;
  const node = button(label, `guarded ${className}`, async () => {
    const early = pressedEarly || resting();
    pressedEarly = false;
    if (early) return rest(node); // so that no click of a quick series gets through
    if (busy) return;
    busy = true;
    await action().catch((error) => toast(`${label} failed: ${messageOf(error)}`));
    busy = false;
  });
  node.addEventListener("pointerdown", () => (pressedEarly = resting()));
  node.addEventListener("keydown", (event) => {
    if (!event.repeat) pressedEarly = resting();
    else if (event.key === "Enter" || event.key === " ") event.preventDefault();
  });
  return node;
}

export function startGuard() {
  new MutationObserver(() => {
    for (const node of guardedButtons()) if (known.get(node)?.place !== placeOf(node)) rest(node);
  }).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["hidden", "inert", "open"] });

  // The person's own scrolling moves buttons too, and is no surprise.
  addEventListener("scroll", () => {
    for (const node of guardedButtons()) {
      const entry = known.get(node);
      if (entry) entry.place = placeOf(node);
    }
  });
  // Another window can close in the middle of a double click, and uncover this one.
  document.addEventListener("visibilitychange", () => guardedButtons().forEach(rest));
}
