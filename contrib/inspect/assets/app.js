// The frame around the views, and the choice of view from the address.
import { address } from "./address.js";
import { get, parse, poll, refresh, session } from "./api.js";
import { decisionsView } from "./decisions.js";
import { clearDesks } from "./desk.js";
import { empty, fill, icon, refreshTimes, sentence, toast, visible } from "./dom.js";
import { inboxView, loadInbox, showCount } from "./inbox.js";
import { schedulesView } from "./schedules.js";
import { threadView } from "./thread.js";
import { threadsView } from "./threads.js";

const byID = (id) => document.getElementById(id);
const main = byID("main");

// A view reads its parameters from the address at each refresh. It is made afresh
// only when one of those in its identity changes.
const views = new Map([
  ["threads", { make: threadsView, title: "Threads", identity: [] }],
  ["inbox", { make: inboxView, title: "Inbox", identity: ["after"] }],
  ["decisions", { make: decisionsView, title: "Decisions", identity: ["before", "search"] }],
  ["schedules", { make: schedulesView, title: "Schedules", identity: [] }],
  ["thread", { make: threadView, section: "threads", identity: ["id", "in"] }],
]);

let leave = new AbortController();
let shown;

function route() {
  const { view: asked, params } = address();
  const name = views.has(asked) ? asked : "threads";
  const view = views.get(name);
  const identity = JSON.stringify([name, view.identity.map((p) => params.get(p))]);
  if (identity === shown) return refresh();
  leave.abort();
  leave = new AbortController();
  document.querySelector("dialog")?.close();
  document.title = `${visible(view.title ?? params.get("id"))} · superstep`;
  for (const a of document.querySelectorAll(".top nav a")) a.ariaCurrent = a.id === `to-${view.section ?? name}` ? "page" : null;
  fill(main, view.make(params, leave.signal));
  if (shown) main.focus();
  shown = identity;
  if (name !== "inbox") poll(leave.signal, 4000, async () => showCount(await loadInbox("")), { ofFrame: true });
}

// signIn starts the page afresh, unless that user is the one whom it shows.
function signIn(user) {
  if (JSON.stringify(user) === JSON.stringify(session.user)) return;
  if (shown) toast(`You are now signed in as ${user.name}.`);
  session.user = user;
  fill(byID("user"), user.name, user.read_only && " (read-only)");
  clearDesks();
  shown = undefined;
  route();
}

function setUpTheme() {
  const root = document.documentElement;
  byID("theme").append(icon("moon"));
  byID("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    localStorage.setItem("superstep-theme", root.dataset.theme);
  });
  try {
    root.dataset.theme = localStorage.getItem("superstep-theme") ?? "";
  } catch {
    // The browser blocks storage, so the system's theme applies.
  }
}

try {
  setUpTheme();
  if (!JSON.rawJSON) throw new Error("this browser is too old to show large numbers exactly; please update it");
  signIn(parse(document.body.dataset.user));
  addEventListener("hashchange", route);
  setInterval(refreshTimes, 20000);
  poll(new AbortController().signal, 3000, async () => signIn(await get("user")), { ofFrame: true, loaded: true });
} catch (err) {
  fill(main, empty("cross", "The page cannot start", sentence(err.message)));
}
