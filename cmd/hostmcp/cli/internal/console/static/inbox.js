// A list of things to decide, beside the one that is being read.
//
// What the person is reading is never swapped for something else. If it goes away, a
// notice takes its place.

import { button, el, keyedList, messageOf, toast } from "./dom.js";

/** How long a notice must have been up before a new arrival may replace it. */
const noticeMillis = 10_000;

/**
 * @template Item
 * @typedef {object} Kind
 * @property {(item: Item) => Node[]} summary what the list shows
 * @property {(item: Item, settled: (outcome: string) => void) => Promise<HTMLElement>} open fetches and shows the whole item
 * @property {(item: Item) => Node[]} gone says why an item has gone
 */

/** @template {{id: string}} Item */
export class Inbox {
  #root;
  #kind;
  #list = el("div", "inbox-list");
  #pane = el("div", "inbox-pane card");
  #notice = el("div", "empty notice");
  #layout = el("div", "inbox", this.#list, this.#pane, this.#notice);
  #empty = el("div", "empty");
  #showRows;

  /** @type {Item[]} */
  #items = [];
  /** IDs that were decided here, which a server may list for a moment longer. @type {Set<string>} */
  #settled = new Set();
  /** @type {{item: Item, seen: boolean, goneAt?: number} | undefined} */
  #current;

  /** @param {HTMLElement} root @param {Kind<Item>} kind */
  constructor(root, kind) {
    this.#root = root;
    this.#kind = kind;
    this.#pane.tabIndex = -1;
    this.#notice.role = "status";
    this.#showRows = keyedList(this.#list, (/** @type {Item} */ item) => item.id, (item) => {
      const row = el("button", "inbox-row stop", ...kind.summary(item));
      row.addEventListener("click", () => this.#select(item));
      return row;
    });
    root.append(this.#layout, this.#empty);
  }

  /** @param {Item[]} items @param {[string, string]} emptyText a title and a hint */
  update(items, [title, hint]) {
    for (const id of this.#settled) if (!items.some((item) => item.id === id)) this.#settled.delete(id);
    const arrived = items.some((item) => !this.#has(item));
    this.#items = items.filter((item) => !this.#settled.has(item.id));
    this.#empty.replaceChildren(el("h2", "", title), el("p", "", hint));

    const current = this.#current;
    if (current && this.#has(current.item)) {
      current.goneAt = undefined; // its server was only slow to answer
    } else if (!current?.seen || (arrived && Date.now() - (current.goneAt ?? Infinity) > noticeMillis)) {
      return this.#select(this.#items[0]);
    } else {
      current.goneAt ??= Date.now();
    }
    this.#draw();
  }

  /** @param {Item} item */
  #has(item) {
    return this.#items.some(({ id }) => id === item.id);
  }

  /** @param {Item | undefined} item */
  #select(item) {
    const current = (this.#current = item && { item, seen: false });
    this.#pane.replaceChildren();
    this.#draw();
    if (!current) return;
    if (!this.#root.hidden) scrollTo(0, 0);
    this.#kind
      .open(current.item, (outcome) => this.#settle(current.item, outcome))
      .catch((error) => el("div", "empty", el("p", "", messageOf(error)), button("Try again", "", () => this.#select(item))))
      .then((content) => this.#current === current && this.#pane.replaceChildren(content));
  }

  /** @param {Item} item @param {string} outcome */
  #settle(item, outcome) {
    toast(outcome);
    this.#settled.add(item.id);
    this.#items = this.#items.filter(({ id }) => id !== item.id);
    if (this.#current?.item.id === item.id) this.#next();
    else this.#draw();
  }

  /** Moves on, and puts the focus where no key decides anything. */
  #next() {
    this.#select(this.#items[0]);
    this.#pane.focus({ preventScroll: true });
  }

  #draw() {
    const current = this.#current;
    const gone = current?.goneAt !== undefined;
    if (current && !this.#root.hidden && !document.hidden) current.seen = true;
    for (const [id, row] of this.#showRows(this.#items)) row.ariaCurrent = String(id === current?.item.id);
    if (gone && this.#notice.hidden) {
      this.#notice.replaceChildren(...this.#kind.gone(current.item), button("Continue", "", () => this.#next()));
    }
    this.#empty.hidden = current !== undefined;
    this.#layout.hidden = current === undefined;
    this.#notice.hidden = !gone;
    this.#pane.hidden = gone;
  }
}
