// Who decided what, on one thread or on all.
import { go, link, linkWith } from "./address.js";
import { get, poll } from "./api.js";
import { block, empty, h, muted, nodePath, sync } from "./dom.js";
import { pager } from "./pager.js";
import { added, removed, valueView } from "./value.js";
import { outcomeOf, verdictPill, whoAndWhen } from "./verdict.js";

export function recordView(r, withLink) {
  const { action, args, reason } = r.decision ?? {};
  const asked = r.call ? r.call.args ?? {} : r.prompt;
  return block(r.call?.name ?? r.question, verdictPill(r),
    muted(withLink && [h("a", { class: "thread-link", href: link("thread", { id: r.thread, tab: "Decisions" }) }, r.thread), " · "], nodePath(r), " · ", whoAndWhen(r)),
    action === "edit" ? [removed(asked), added(args)] : valueView(asked),
    reason && h("blockquote", null, reason), !r.call && !r.expired && added(r.value), r.call && h("p", null, outcomeOf(r)));
}

export function decisionsView(params, signal) {
  const [before, search] = [params.get("before"), params.get("search")];
  const list = h("div", { class: "sheet records" });
  const nothing = h("div", { class: "sheet", hidden: true }, empty("check", "No decisions", "Each answer and approval is listed here once it is stored."));
  const pages = pager();
  const input = h("input", { type: "search", placeholder: "Search thread IDs", "aria-label": "Part of the thread's ID", value: search,
    onchange: () => go({ search: input.value.trim(), before: null }) });
  poll(signal, 5000, async () => {
    const page = await get("decisions", { before, search });
    sync(list, page.records, (r) => JSON.stringify([r.thread, r.id, r.at, r.outcome]), (r) => recordView(r, true));
    nothing.hidden = page.records.length > 0;
    pages.show({ back: before && linkWith({ before: null }), backLabel: "Newest", next: page.next && linkWith({ before: page.next }) });
  });
  return h("div", { class: "page narrow" }, h("div", { class: "toolbar" }, h("h1", null, "Decisions"), input), list, nothing, pages.el);
}
