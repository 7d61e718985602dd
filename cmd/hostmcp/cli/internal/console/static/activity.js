// The calls in the audit logs. The console filters and pages them, so the page holds only what it shows.

import { get, route } from "./api.js";
import { button, byId, el, keyedList, messageOf, setText, toast } from "./dom.js";
import { fieldList, projectName } from "./parts.js";
import { duration, moment } from "./time.js";

const filters = /** @type {HTMLFormElement} */ (byId("filters"));

/** Where the pages after the first start, up to the one that is shown. @type {string[]} */
let trail = [];
let older = "";
let shownRecords = -1;
let loading = false;
let stale = false;
/** When the page may next refresh by itself. */
let restUntil = 0;
let restTimer = 0;

/** After a refresh the page rests this many times as long, or it would keep the console from reading a long log. */
const restFactor = 4;
const maxRestMillis = 5000;

/** @param {Overview} overview */
export function showActivity(overview) {
  clearTimeout(restTimer);
  if (byId("activity-view").hidden || overview.records === shownRecords) return;
  if (loading || performance.now() < restUntil) {
    restTimer = setTimeout(() => showActivity(overview), 100);
    return;
  }
  shownRecords = overview.records;
  refresh();
}

export function startActivity() {
  filters.addEventListener("input", () => turnTo([]));
  filters.addEventListener("submit", (event) => event.preventDefault());
  byId("older").addEventListener("click", () => trail.includes(older) || turnTo([...trail, older]));
  byId("newer").addEventListener("click", () => turnTo(trail.slice(0, -1)));
}

/** @param {string[]} starts */
function turnTo(starts) {
  trail = starts;
  scrollTo(0, 0);
  refresh();
}

/** Asks for the page, one request at a time, until what is shown is what was last asked for. */
async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  const began = performance.now();
  try {
    while (stale) {
      stale = false;
      const query = new URLSearchParams({ before: trail.at(-1) ?? "" });
      for (const [name, value] of new FormData(filters)) query.set(name, String(value));
      draw(await get(`activity?${query}`));
    }
  } catch (error) {
    shownRecords = -1;
    toast(messageOf(error));
  }
  loading = false;
  restUntil = performance.now() + Math.min(restFactor * (performance.now() - began), maxRestMillis);
}

const showCalls = keyedList(byId("calls"), (/** @type {CallRow} */ call) => String(call.id), () => {
  const row = el("details", "call", el("summary", "call-columns stop"), el("div", "records"));
  row.addEventListener("toggle", () => loadRecords(row));
  return row;
});

/** @param {Page} page */
function draw({ rows = [], ...page }) {
  const shown = showCalls(rows);
  for (const call of rows) {
    const row = shown.get(String(call.id));
    if (!row || row.dataset.count === String(call.count)) continue;
    Object.assign(row.dataset, { id: call.id, count: call.count });
    row.firstElementChild?.replaceChildren(...cells(call));
    loadRecords(row);
  }
  offer("project", page.projects);
  offer("caller", page.callers);
  offer("container", page.containers);

  older = page.older;
  byId("older").toggleAttribute("disabled", !older);
  byId("newer").toggleAttribute("disabled", trail.length === 0);
  const [first, last, all] = [page.newer + 1, page.newer + rows.length, page.matches].map((n) => n.toLocaleString());
  setText(byId("range"), (rows.length ? `${first} to ${last} of ${all}.` : "") + (page.dropped ? " For older calls, use “hostmcp audit show”." : ""));
  byId("calls-card").hidden = rows.length === 0;
  byId("pager").hidden = rows.length === 0 && trail.length === 0 && !page.dropped;
  byId("no-calls").hidden = rows.length > 0;
  if (rows.length === 0) byId("no-calls").replaceChildren(...whyEmpty());
}

function whyEmpty() {
  if ([...new FormData(filters).values()].every((value) => value === "")) {
    return [el("h2", "", "No activity yet"), el("p", "", "Calls appear here as they happen, from every server that keeps an audit log.")];
  }
  return [el("h2", "", "No call matches"), button("Clear the filters", "", () => {
    filters.reset();
    turnTo([]);
  })];
}

/** @param {CallRow} call */
function cells(call) {
  const place = call.containers?.join(" ") || call.target;
  const remark = [call.answer, call.exitCode ? `exit code ${call.exitCode}` : ""].filter(Boolean).join(" · ");
  return [
    moment(call.time),
    el("span", "result", call.result && el("span", `pill is-${call.result}`, call.result)),
    el("span", "tool", call.tool),
    el("span", "what",
      el("span", "literal", place && el("span", "place", `${place} `), call.summary),
      remark && el("span", "remark", remark),
      call.error && el("span", "remark literal", call.error)),
    projectName(call.project),
    el("span", "caller", call.caller),
    el("span", "took", call.millis > 0 && duration(call.millis)),
  ];
}

/** @param {HTMLDetailsElement} row */
async function loadRecords(row) {
  if (!row.open) return;
  const content = await get(route`activity/${row.dataset.id ?? ""}`).then(
    (/** @type {RecordView[]} */ records) =>
      records.map(({ time, type, fields = [] }) => el("section", "", el("h3", "", type, " ", moment(time)), fieldList(fields))),
    (error) => [el("p", "hint", messageOf(error))]);
  row.lastElementChild?.replaceChildren(...content);
}

/** Sets the choices of a filter, and keeps the one that is chosen. @param {string} name @param {string[]} [values] */
function offer(name, values = []) {
  const select = /** @type {HTMLSelectElement} */ (filters.elements.namedItem(name));
  const chosen = select.value;
  const wanted = chosen && !values.includes(chosen) ? [...values, chosen] : values;
  if (wanted.join("\n") === [...select.options].slice(1).map((option) => option.value).join("\n")) return;
  select.length = 1;
  select.append(...wanted.map((value) => new Option(value, value)));
  select.value = chosen;
}
