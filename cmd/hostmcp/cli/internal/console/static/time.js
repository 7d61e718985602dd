// Words times, and keeps the clocks on the page running.

import { el, setText } from "./dom.js";

/** @param {number} millis */
export function duration(millis) {
  if (millis < 1000) return `${millis} ms`;
  if (millis < 60_000) return `${(millis / 1000).toFixed(1)} s`;
  return span(millis);
}

/** @param {number} millis */
function span(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  const minutes = Math.floor(seconds / 60);
  const pad = (/** @type {number} */ n) => String(n % 60).padStart(2, "0");
  return minutes < 60 ? `${minutes}m ${pad(seconds)}s` : `${Math.floor(minutes / 60)}h ${pad(minutes)}m`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** Shows a moment, with its date unless that is today. @param {string} time */
export function moment(time) {
  const date = new Date(time);
  const node = el("time", "", (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date));
  node.title = date.toString();
  return node;
}

/** Shows the time left until a moment, or the time since it. @param {"until" | "since"} direction @param {string} time */
export function clock(direction, time) {
  const node = el("time", `clock ${direction}`);
  node.dateTime = time;
  advance(node);
  return node;
}

/** @param {HTMLTimeElement} node */
function advance(node) {
  const left = Date.parse(node.dateTime) - Date.now();
  setText(node, node.classList.contains("until") ? `${span(left)} left` : `for ${span(-left)}`);
}

export function startClocks() {
  setInterval(() => {
    for (const node of document.querySelectorAll("time.clock")) if (node instanceof HTMLTimeElement) advance(node);
  }, 1000);
}
