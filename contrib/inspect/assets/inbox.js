// The inbox: every thread that waits for a person.
import { link } from "./address.js";
import { get, poll } from "./api.js";
import { deskFor } from "./desk.js";
import { empty, fill, h } from "./dom.js";
import { pager } from "./pager.js";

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

export function inboxView(params, signal) {
  const after = params.get("after") ?? "";
  const desk = deskFor(`inbox ${after}`, { withLinks: true });
  const pages = pager();
  const nothing = h("div", { class: "sheet", hidden: true },
    empty("inbox", "Nothing is waiting", "Approvals and questions appear here when a run pauses for a person."));
  poll(signal, 1000, async () => {
    const page = await desk.update(() => loadInbox(after));
    if (!after) showCount(page);
    pages.show({ back: after && link("inbox"), backLabel: "First", next: page.next && link("inbox", { after: page.next }) });
    nothing.hidden = !desk.isEmpty();
  });
  return h("div", { class: "page narrow" }, h("h1", null, "Inbox"), desk, nothing, pages.el);
}
