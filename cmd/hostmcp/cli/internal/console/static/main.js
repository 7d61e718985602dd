// Signs in, keeps up with the console, and switches between the views.

import { showActivity, startActivity } from "./activity.js";
import { SignedOut, get, hasCode, hasSecret, signIn, takeCode } from "./api.js";
import { byId, el, keyedList, setText } from "./dom.js";
import { startGuard } from "./guard.js";
import { startKeyboard } from "./keyboard.js";
import { showReview } from "./review.js";
import { showRunning } from "./running.js";
import { startClocks } from "./time.js";
import { showWaiting } from "./waiting.js";

const views = ["waiting", "review", "running", "activity"];
const retryMillis = 2000;

/** @type {Overview | undefined} */
let latest;
let connected = true;

const showProblems = keyedList(byId("problems"), (/** @type {string} */ text) => text, (text) => el("p", "banner", text));

function draw() {
  const view = views.find((name) => location.hash === `#${name}`) ?? "waiting";
  for (const name of views) byId(`${name}-view`).hidden = name !== view;
  for (const tab of byId("tabs").querySelectorAll("a")) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;

  const { questions = [], changes = [], jobs = [], servers = [], problems = [] } = latest ?? {};
  const count = questions.length + changes.length;
  if (connected) setStatus("good", `${servers.length} ${servers.length === 1 ? "server" : "servers"}`, count ? `(${count}) hostmcp` : "hostmcp");
  else setStatus("bad", "Disconnected", "Disconnected · hostmcp");
  byId("disconnected").hidden = connected;
  byId("main").inert = !connected;
  byId("main").hidden = byId("tabs").hidden = !latest?.ready;
  if (!latest?.ready || !connected) return;

  setText(byId("waiting-count"), String(questions.length || ""));
  setText(byId("review-count"), String(changes.length || ""));
  setText(byId("running-count"), String(jobs.length || ""));
  showProblems(problems);
  for (const show of [showWaiting, showReview, showRunning, showActivity]) show(latest);
}

/** @param {string} mood @param {string} text @param {string} title */
function setStatus(mood, text, title) {
  byId("status").className = `status ${mood}`;
  setText(byId("status"), text);
  document.title = title;
}

/** @param {string} why */
function signOut(why) {
  document.removeEventListener("visibilitychange", draw);
  removeEventListener("hashchange", draw);
  for (const id of ["main", "tabs", "problems", "disconnected", "show-keys"]) byId(id).hidden = true;
  setText(byId("signed-out-title"), why);
  byId("signed-out").hidden = false;
  setStatus("", "Signed out", "Signed out · hostmcp");
}

/** Follows the console until it no longer knows this tab. */
async function follow() {
  let code = hasCode() ? takeCode() : undefined;
  if (code === undefined && !hasSecret()) return signOut("This tab is not signed in");
  for (;;) {
    try {
      if (code !== undefined) await signIn(code);
      code = undefined;
      latest = await get(`state?seen=${(connected && latest?.version) || ""}`);
      connected = true;
    } catch (error) {
      if (error instanceof SignedOut) return signOut(code === undefined ? "This session has expired" : "This link has expired or has been used");
      connected = false;
    }
    draw();
    if (!connected) await new Promise((resolve) => setTimeout(resolve, retryMillis));
  }
}

// A new link that is pasted into this tab differs only in its fragment, and loads nothing by itself.
addEventListener("hashchange", () => hasCode() && location.reload());
addEventListener("hashchange", draw);
document.addEventListener("visibilitychange", draw);
startGuard();
startClocks();
startActivity();
startKeyboard(views, (view) => {
  if (byId("main").hidden) return;
  location.hash = view;
  draw();
});
follow();
