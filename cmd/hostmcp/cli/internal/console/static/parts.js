// Pieces that several views show.

import { el } from "./dom.js";

/** @param {Field[]} fields */
export function fieldList(fields) {
  return el("dl", "fields", ...fields.flatMap(({ label, value }) => [el("dt", "", label), el("dd", "literal", value)]));
}

/** Shows a preview or a review, with its diffs coloured and numbered. @param {TextLine[]} lines */
export function lineList(lines) {
  const list = el("div", "lines");
  for (const line of lines) {
    const numbers = line.old || line.new ? [line.old, line.new].map((n) => el("span", "number", String(n ?? ""))) : [];
    list.append(el("div", `line ${line.kind}`, ...numbers, el("span", "literal", line.text)));
  }
  return list;
}

/** Sets a message apart from our own words, since it may repeat the agent's. @param {string} text */
export const quoted = (text) => el("span", "literal quoted", text);

/** Returns the last element of a path. @param {string} path */
export const lastName = (path) => path.slice(path.lastIndexOf("/") + 1) || path;

/** Shows a workspace by its directory's name, and its whole path on hover. @param {string} path */
export function projectName(path) {
  const node = el("span", "project", lastName(path));
  node.title = path;
  return node;
}

/** Shows small facts side by side. @param {...(HTMLElement | string)} parts */
export function facts(...parts) {
  return el("span", "facts", ...parts.map((part) => part && el("span", "", part)));
}
