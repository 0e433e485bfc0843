// The inbox: every thread that waits for a person.
import { get, poll } from "./api.js";
import { empty, fill, h, onChange, pill, statusOf, sync } from "./dom.js";
import { pager } from "./pager.js";
import { threadLink } from "./threads.js";
import { waitingList } from "./waiting.js";

const pageSize = 20;

// loadInbox fills a page, which may take several requests if few threads wait.
export async function loadInbox(after) {
  const threads = [];
  do {
    const page = await get("inbox", { after, limit: pageSize - threads.length });
    threads.push(...page.threads);
    after = page.next;
  } while (after && threads.length < pageSize);
  return { threads, next: after };
}

export function showCount(page) {
  const n = page.threads.reduce((sum, t) => sum + (t.waiting || 1), 0);
  const badge = document.getElementById("badge");
  badge.hidden = !n;
  fill(badge, n, page.next && "+");
}

function group(thread) {
  const about = h("span", { class: "about" });
  const list = waitingList();
  const el = h("section", { class: "group" }, h("h2", null, h("a", { href: threadLink(thread.id) }, thread.id), about), list);
  const describe = onChange((graph, status) => fill(about, h("span", { class: "muted" }, graph), pill(status)));
  el.update = (t) => {
    describe(t.graph, statusOf(t));
    list.update(t);
  };
  el.inUse = () => {
    list.update({ id: thread.id, waiting: 0 });
    return list.inUse();
  };
  return el;
}

export function inboxView(_, signal) {
  const pages = pager();
  const groups = h("div", { class: "groups" });
  const nothing = h("div", { class: "sheet", hidden: true },
    empty("inbox", "Nothing is waiting", "Approvals and questions appear here when a run pauses for a person."));
  poll(signal, 1000, async () => {
    const after = pages.after();
    const page = await loadInbox(after);
    if (after !== pages.after()) return;
    if (after && !page.threads.length) return pages.reset();
    if (!after) showCount(page);
    // Newcomers go last, so that they move nothing under the pointer.
    const shown = [...groups.children].map((el) => el.dataset.key);
    const place = (t) => (shown.includes(t.id) ? shown.indexOf(t.id) : shown.length);
    sync(groups, page.threads.sort((a, b) => place(a) - place(b)), (t) => t.id, group);
    pages.show(page);
    nothing.hidden = groups.children.length > 0;
  });
  return h("div", { class: "page narrow" }, h("h1", null, "Inbox"), groups, nothing, pages.el);
}
