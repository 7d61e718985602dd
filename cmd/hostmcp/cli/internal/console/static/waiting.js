// The questions that wait for an answer.

import { get, post, route } from "./api.js";
import { button, byId, el, messageOf } from "./dom.js";
import { guardedButton } from "./guard.js";
import { Inbox } from "./inbox.js";
import { facts, fieldList, lineList, projectName, quoted } from "./parts.js";
import { clock } from "./time.js";

/** @typedef {(outcome: string) => void} Settled */

/** @type {[minutes: number, label: string][]} */
const periods = [[0, "once"], [15, "for 15 minutes"], [60, "for 1 hour"], [8 * 60, "for 8 hours"], [24 * 60, "for 24 hours"]];
const maxReasonLength = 500;

/** @type {Inbox<QuestionRow>} */
const inbox = new Inbox(byId("waiting-view"), {
  summary: (q) => [el("strong", "", q.tool), el("span", "literal", q.summary), facts(projectName(q.project), q.caller, clock("until", q.expires))],
  open,
  gone: (q) => [
    el("h2", "", Date.parse(q.expires) <= Date.now() ? "This question has expired" : "This question is no longer waiting"),
    el("p", "literal", q.summary),
    el("p", "", "It was answered elsewhere, its time ran out, or its server has stopped answering. If the agent repeats the call, you may be asked again."),
  ],
});

/** @param {Overview} overview */
export function showWaiting({ questions = [], servers }) {
  inbox.update(questions, servers
    ? ["Nothing is waiting", "A call that needs your approval will appear here, and be counted in this tab’s title."]
    : ["No server is running", "Run “hostmcp serve” in a project, and its questions will appear here."]);
}

/** @param {QuestionRow} row @param {Settled} settled */
async function open(row, settled) {
  /** @type {QuestionView} */
  const q = await get(route`questions/${row.id}`);
  const args = [{ label: "arguments", value: q.arguments }];
  return el("article", "question",
    el("header", "", el("h2", "", q.tool), facts(q.id, clock("until", row.expires))),
    ...(q.requests ?? []).map(({ fields, warnings = [] }) =>
      el("section", "request", fieldList(fields), ...warnings.map((text) => el("p", "caution", text)))),
    q.preview && el("section", "", el("h3", "", "Preview"), lineList(q.preview)),
    el("section", "about",
      fieldList(q.arguments && !q.folded ? [...q.about, ...args] : q.about),
      q.folded && el("details", "", el("summary", "", "Arguments"), fieldList(args))),
    el("footer", "", el("div", "answers", approval(row.id, settled), denial(row.id, settled)), always(row.id, settled)));
}

/** @param {string} id @param {Settled} settled */
function approval(id, settled) {
  const period = el("select", "", ...periods.map(([minutes, label]) => new Option(label, String(minutes))));
  period.ariaLabel = "How long the approval lasts";
  const approve = guardedButton("Approve", "primary approve", async () => {
    const outcome = `Approved ${period.selectedOptions[0]?.text}.`;
    await post(route`questions/${id}/answer`, { granted: true, minutes: Number(period.value) });
    settled(outcome);
  });
  return el("div", "group", approve, period);
}

/** @param {string} id @param {Settled} settled */
function denial(id, settled) {
  const reason = el("input", "reason");
  reason.placeholder = reason.ariaLabel = "Reason for the agent (optional)";
  reason.maxLength = maxReasonLength;
  const deny = guardedButton("Deny", "danger deny", async () => {
    const caveat = await post(route`questions/${id}/answer`, { reason: reason.value });
    settled(caveat ? `Denied: ${caveat}.` : "Denied.");
  });
  reason.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.repeat && !event.isComposing) deny.click();
  });
  return el("div", "group grow", reason, deny);
}

/** Offers a rule where one would work, and otherwise says why not. @param {string} id @param {Settled} settled */
function always(id, settled) {
  const box = el("div", "always");
  /** @param {(rule: ChangeView) => void} show */
  async function fetchRule(show) {
    try {
      /** @type {ChangeView} */
      const rule = await get(route`questions/${id}/always`);
      if (rule.problem) throw new Error(rule.problem);
      show(rule);
    } catch (error) {
      box.replaceChildren(el("p", "hint", "“Always” is not offered:", quoted(messageOf(error))));
    }
  }
  // The rule is fetched again when it is shown, since the config may have changed meanwhile.
  const offer = button("Always allow this…", "offer", () => fetchRule((rule) => {
    const add = guardedButton("Add the rule and approve", "primary accept", async () => {
      await post(route`changes/${rule.id}/accept`).catch((error) => {
        box.replaceChildren(offer);
        throw error;
      });
      settled("The rule was added, and the call approved.");
    });
    const back = button("Back", "", () => {
      box.replaceChildren(offer);
      offer.focus();
    });
    box.replaceChildren(el("h3", "", `To always allow this, change ${rule.title}`), lineList(rule.lines ?? []), el("div", "group", add, back));
    back.focus();
  }));
  fetchRule(() => box.replaceChildren(offer));
  return box;
}
