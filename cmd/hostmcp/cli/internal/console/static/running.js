// What is under way: jobs, grants and servers.

import { post, route } from "./api.js";
import { byId, el, keyedList, toast } from "./dom.js";
import { guardedButton } from "./guard.js";
import { facts, projectName } from "./parts.js";
import { clock } from "./time.js";

/** @param {string} title @param {HTMLElement} about @param {HTMLElement} [action] */
const row = (title, about, action) => el("li", "", el("div", "", el("span", "literal", title), about), action);

/** @param {string} label @param {string} path @param {string} outcome */
const ending = (label, path, outcome) => guardedButton(label, "danger stop", () => post(path).then(() => toast(outcome)));

const showJobs = keyedList(byId("jobs"), (/** @type {JobRow} */ job) => job.id, (job) =>
  row(job.command || job.tool,
    facts(projectName(job.project), job.caller, job.tool, job.target, clock("since", job.started)),
    ending("Cancel", route`jobs/${job.id}/cancel`, "The job was cancelled.")));

const showGrants = keyedList(byId("grants"), (/** @type {GrantRow} */ grant) => grant.id, (grant) =>
  row(grant.summary || grant.tool,
    facts(projectName(grant.project), grant.caller, grant.tool, grant.once ? "one run" : "any number of runs", grant.by && `by ${grant.by}`, clock("until", grant.expires)),
    ending("Withdraw", route`grants/${grant.id}/revoke`, "The grant was withdrawn.")));

const showServers = keyedList(byId("servers"), (/** @type {ServerRow} */ server) => JSON.stringify(server), (server) =>
  server.outdated ? row("An older hostmcp", facts("Only its questions are shown. Restart it to see the rest.")) :
  row(server.project || "No workspace",
    facts(server.address, `process ${server.pid}`, server.log ? `records to ${server.log}` : "audit is off, so its activity is not shown")));

/** @param {Overview} overview */
export function showRunning({ jobs = [], grants = [], servers = [] }) {
  showJobs(jobs);
  showGrants(grants);
  showServers(servers);
}
