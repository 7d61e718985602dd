// The scripts and config changes that wait to be read.

import { get, post, route } from "./api.js";
import { byId, el } from "./dom.js";
import { guardedButton } from "./guard.js";
import { Inbox } from "./inbox.js";
import { facts, lastName, lineList, projectName, quoted } from "./parts.js";

/** @type {Inbox<ChangeRow>} */
const inbox = new Inbox(byId("review-view"), {
  summary: (change) => [el("strong", "", lastName(change.title)), facts(projectName(change.project), change.kind)],
  open,
  gone: (change) => [
    el("h2", "", "This is no longer what you were reading"),
    el("p", "literal", change.title),
    el("p", "", "It was edited again, removed or accepted elsewhere. Read any new version from its start."),
  ],
});

/** @param {Overview} overview */
export function showReview({ changes = [] }) {
  inbox.update(changes, ["Nothing to review", "A running server’s new or changed scripts and config edits appear here. None applies until you accept it."]);
}

/** @param {ChangeRow} row @param {(outcome: string) => void} settled */
async function open(row, settled) {
  /** @type {ChangeView} */
  const change = await get(route`changes/${row.id}`);
  const [label, outcome, hint] = change.kind === "config"
    ? ["Trust this config", "Trusted.", "Until you do, the server keeps its old rules."]
    : ["Accept this change", "Accepted.", "The agent can run an approved script on the host."];
  const accept = guardedButton(label, "primary approve", async () => {
    await post(route`changes/${change.id}/accept`);
    settled(outcome);
  });
  return el("article", "change",
    el("header", "", el("h2", "", lastName(change.title)), facts(change.project)),
    change.lines && el("section", "", lineList(change.lines)),
    el("footer", "", change.problem
      ? el("p", "caution", "This cannot be accepted:", quoted(change.problem))
      : el("div", "group", accept, el("span", "hint", hint))));
}
