// Shortcuts. They only move the focus: no single key decides anything.

import { byId } from "./dom.js";

/** @param {string} selector */
function visible(selector) {
  return [...byId("main").querySelectorAll(selector)].filter((node) => node instanceof HTMLElement).filter((node) => node.offsetParent);
}

/** Moves through the items of the view, and opens a question or a change. @param {1 | -1} step */
function move(step) {
  const stops = visible(".stop");
  let at = stops.findIndex((node) => node.ariaCurrent === "true");
  if (at < 0) at = stops.findIndex((node) => node === document.activeElement);
  const next = stops[at < 0 ? 0 : at + step];
  next?.focus();
  if (next?.matches(".inbox-row")) next.click();
}

/** @param {string[]} views their names, in the order of their tabs @param {(view: string) => void} show */
export function startKeyboard(views, show) {
  const help = /** @type {HTMLDialogElement} */ (byId("keys"));
  byId("show-keys").addEventListener("click", () => help.showModal());
  byId("hide-keys").addEventListener("click", () => help.close());

  /** @type {Map<string, () => void>} */
  const shortcuts = new Map([
    ["j", () => move(1)],
    ["k", () => move(-1)],
    ["a", () => visible(".approve")[0]?.focus()],
    ["d", () => visible(".reason")[0]?.focus()],
    ["?", () => help.showModal()],
    ["/", () => {
      show("activity");
      visible("[name=search]")[0]?.focus();
    }],
  ]);
  views.forEach((view, i) => shortcuts.set(String(i + 1), () => show(view)));

  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (target instanceof HTMLElement && target.matches("input:not([type=checkbox]), select")) {
      if (key === "Escape") target.blur();
      return;
    }
    const shortcut = shortcuts.get(key);
    if (!shortcut) return;
    event.preventDefault();
    shortcut();
  });
}
