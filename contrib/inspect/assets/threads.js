// The list of threads.
import { address, amend, go, link, linkWith } from "./address.js";
import { get, poll, session } from "./api.js";
import { button, empty, fill, h, onChange, pill, statusOf, sync, when } from "./dom.js";
import { pager } from "./pager.js";
import { startDialog } from "./start.js";

const pageSize = 50;
const statuses = ["", "running", "paused", "crashed", "failed", "stopped", "done"];

function threadRow() {
  const el = h("tr");
  const [name, status, graph, updated] = [0, 1, 2, 3].map(() => el.appendChild(h("td")));
  el.update = onChange((t) => {
    if (!name.firstChild) fill(name, h("a", { href: link("thread", { id: t.id }) }, t.id));
    fill(status, pill(statusOf(t)));
    fill(graph, t.graph);
    fill(updated, when(t.updated));
  });
  return el;
}

function asked() {
  const { params } = address();
  const filter = Object.fromEntries(["status", "search", "prefix", "graph", "label"].map((name) => [name, params.get(name) ?? ""]));
  return { filter, order: params.get("order") ?? "updated", page: Math.max(1, Math.floor(Number(params.get("page"))) || 1) };
}

export function threadsView(_, signal) {
  const choices = statuses.map((status) =>
    h("button", { value: status, onclick: () => go({ status, page: null }) }, status || "all", h("span", { class: "tally" })));
  const text = (name, placeholder, event) => h("input", { type: "search", name, placeholder, "aria-label": placeholder,
    [event]: (e) => amend({ [name]: e.target.value.trim(), page: null }) });
  const select = (name, label, options) => h("select", { name, "aria-label": label, onchange: (e) => go({ [name]: e.target.value, page: null }) },
    options.map(([value, words]) => h("option", { value }, words)));
  const controls = {
    search: text("search", "Search IDs", "oninput"),
    label: text("label", "Label: name=value", "onchange"),
    graph: select("graph", "Graph", [["", "Any graph"]]),
    order: select("order", "Order", [["updated", "Last updated"], ["created", "Last created"], ["id", "By ID"]]),
  };
  const [rows, nothing, actions] = [h("tbody"), h("div"), h("div", { class: "actions" })];
  const table = h("table", { hidden: true },
    h("thead", null, h("tr", null, ["Thread", "Status", "Graph", "Updated"].map((name) => h("th", { scope: "col" }, name)))), rows);
  const pages = pager();
  const names = new Set([""]);
  let graphs;

  function drawControls({ filter, order }, page) {
    for (const name of [filter.graph, ...graphs.map((g) => g.name), ...page.threads.map((t) => t.graph ?? "")]) {
      if (!names.has(name)) controls.graph.append(h("option", { value: name }, name));
      names.add(name);
    }
    for (const [name, value] of Object.entries({ ...filter, order })) {
      if (controls[name] && controls[name] !== document.activeElement) controls[name].value = value;
    }
    const total = Object.values(page.counts).reduce((a, b) => a + b, 0);
    for (const b of choices) {
      b.ariaPressed = b.value === filter.status;
      fill(b.lastChild, (b.value ? page.counts[b.value] ?? 0 : total).toLocaleString("en"));
    }
  }

  async function loadGraphs() {
    ({ graphs } = await get("graphs"));
    if (graphs.length && !session.user.read_only) fill(actions, button("start", "Start a run", () => startDialog(graphs, { prefix: session.user.prefix }), "primary", "play"));
  }

  poll(signal, 2000, async () => {
    const query = asked();
    const { filter, order, page: number } = query;
    const [page] = await Promise.all([get("threads", { ...filter, order, offset: (number - 1) * pageSize, limit: pageSize }), graphs ?? loadGraphs()]);
    if (JSON.stringify(query) !== JSON.stringify(asked()) || signal.aborted) return;
    drawControls(query, page);
    sync(rows, page.threads, (t) => t.id, threadRow);
    pages.show({ back: number > 1 && linkWith({ page: number - 1 }), label: `Page ${number}`, next: page.next && linkWith({ page: number + 1 }) });
    table.hidden = !page.threads.length;
    fill(nothing, table.hidden && (number > 1 || Object.values(filter).some(Boolean)
      ? empty("dot", "No thread matches", "Try another status, or a shorter part of the ID.")
      : empty("dot", "No threads yet", "A run appears here as soon as it starts on a thread.")));
  });

  return h("div", { class: "page" }, h("div", { class: "toolbar title" }, h("h1", null, "Threads"), actions),
    h("div", { class: "segments", role: "group", "aria-label": "Status" }, choices), h("div", { class: "filters" }, Object.values(controls)),
    h("div", { class: "sheet" }, table, nothing), pages.el);
}
