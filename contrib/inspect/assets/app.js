// The frame around the views, and the choice of view from the address.
import { get, poll, session } from "./api.js";
import { empty, fill, icon, refreshTimes, sentence, visible } from "./dom.js";
import { inboxView, loadInbox, showCount } from "./inbox.js";
import { threadView } from "./thread.js";
import { threadsView } from "./threads.js";

const byID = (id) => document.getElementById(id);
const main = byID("main");
let leave = new AbortController();

function route() {
  leave.abort();
  leave = new AbortController();
  document.querySelector("dialog")?.close();
  const [name, query] = location.hash.slice(1).split("?");
  const params = new URLSearchParams(query);
  const inbox = name === "inbox";
  const [view, title] = inbox ? [inboxView, "Inbox"] : name === "thread" ? [threadView, params.get("id")] : [threadsView, "Threads"];
  document.title = `${visible(title)} · superstep`;
  byID("to-inbox").ariaCurrent = inbox ? "page" : null;
  byID("to-threads").ariaCurrent = inbox ? null : "page";
  fill(main, view(params, leave.signal));
  if (!inbox) poll(leave.signal, 4000, async () => showCount(await loadInbox("")));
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
  session.user = await get("user");
  fill(byID("user"), session.user.name, session.user.read_only && " (read-only)");
  addEventListener("hashchange", () => {
    route();
    main.focus();
  });
  setInterval(refreshTimes, 20000);
  route();
} catch (err) {
  fill(main, empty("cross", "The page cannot start", sentence(err.message)));
}
