// The list of threads.
import { get, poll } from "./api.js";
import { empty, fill, h, onChange, pill, statusOf, sync, when } from "./dom.js";
import { pager } from "./pager.js";

export const threadLink = (id) => "#thread?" + new URLSearchParams({ id });

function threadRow() {
  const el = h("tr");
  const [name, status, graph, updated] = [0, 1, 2, 3].map(() => el.appendChild(h("td")));
  el.update = onChange((t) => {
    if (!name.firstChild) fill(name, h("a", { href: threadLink(t.id) }, t.id));
    fill(status, pill(statusOf(t)));
    fill(graph, t.graph);
    fill(updated, when(t.updated));
  });
  return el;
}

export function threadsView(params, signal) {
  const filter = { status: params.get("status") ?? "", prefix: params.get("prefix") ?? "" };
  const pages = pager();
  const change = (to) => {
    Object.assign(filter, to);
    history.replaceState(null, "", "#threads?" + new URLSearchParams(filter));
    for (const b of choices) b.ariaPressed = b.value === filter.status;
    pages.reset();
  };
  const choices = ["", "running", "paused", "failed", "stopped", "done"].map((status) =>
    h("button", { value: status, "aria-pressed": String(status === filter.status), onclick: () => change({ status }) }, status || "all"));
  const search = h("input", { type: "search", placeholder: "ID starts with…", "aria-label": "Start of the thread's ID", value: filter.prefix,
    oninput: () => change({ prefix: search.value.trim() }) });
  const rows = h("tbody");
  const table = h("table", { hidden: true },
    h("thead", null, h("tr", null, ["Thread", "Status", "Graph", "Updated"].map((name) => h("th", { scope: "col" }, name)))), rows);
  const nothing = h("div");

  poll(signal, 2000, async () => {
    const asked = () => ({ ...filter, after: pages.after() });
    const query = asked();
    const page = await get("threads", query);
    if (JSON.stringify(query) !== JSON.stringify(asked())) return;
    sync(rows, page.threads, (t) => t.id, threadRow);
    pages.show(page);
    table.hidden = !page.threads.length;
    fill(nothing, table.hidden && (query.status || query.prefix
      ? empty("dot", "No thread matches", "Try another status, or a shorter start of the ID.")
      : empty("dot", "No threads yet", "A run appears here as soon as it starts on a thread.")));
  });

  return h("div", { class: "page" }, h("h1", null, "Threads"),
    h("div", { class: "toolbar" }, h("div", { class: "segments", role: "group", "aria-label": "Status" }, choices), search),
    h("div", { class: "sheet" }, table, nothing), pages.el);
}
