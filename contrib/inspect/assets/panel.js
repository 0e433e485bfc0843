// The chosen checkpoint's changes, state and tasks, and the thread's record and budget.
import { go } from "./address.js";
import { get, session } from "./api.js";
import { accountView } from "./budget.js";
import { changesView } from "./changes.js";
import { recordView } from "./decisions.js";
import { arrows, block, button, fill, h, muted, onChange, sync } from "./dom.js";
import { editDialog, forkDialog } from "./editing.js";
import { taskView } from "./tasks.js";
import { titleOf } from "./timeline.js";
import { valueView } from "./value.js";

export function tabList(names, label, choose) {
  const el = h("div", { class: "tabs", role: "tablist", "aria-label": label }, names.map((name) => h("button", { role: "tab", value: name, onclick: () => choose(name) }, name)));
  arrows(el, "ArrowLeft", "ArrowRight");
  el.select = (name) => {
    for (const b of el.children) [b.ariaSelected, b.tabIndex] = [b.value === name, b.value === name ? 0 : -1];
  };
  return el;
}

// A row is kept while its key is the same, so that what is unfolded in it stays so.
const row = (key, make) => ({ key: JSON.stringify(key), make });
const text = (words) => [row(words, () => muted(words))];

function accountsView(usage) {
  const [run, ...nodes] = usage.accounts;
  return [accountView(run) || muted("This run has counted nothing against a budget."),
    nodes.map((a) => block(a.path.join(" › "), h("span", { class: "muted" }, "node"), accountView(a)))];
}

// paged returns a row for each item of a list's first page, and a button for each further one.
function paged(page, items, view, load) {
  const older = (before) => {
    const more = button("older-items", "Show older", async () => {
      const next = await load(before);
      more.replaceWith(h("div", { class: "tab-body more" }, next[items].map((item) => view(item)), next.next && older(next.next)));
    }, "link");
    return more;
  };
  const rows = page[items].map((item) => row(item, () => view(item)));
  return page.next ? [...rows, row(["older", page[items].at(-1)], () => h("div", null, older(page.next)))] : rows;
}

export function panel(at) {
  let drawn, now;
  const heading = h("header");
  const body = h("div", { class: "tab-body", role: "tabpanel" });

  async function stateRows({ c, topology }) {
    const values = new Map(Object.entries((await get("checkpoint", { ...at, checkpoint: c.id })).values ?? {}));
    const channels = [...new Set([...(topology?.channels ?? []), ...values.keys()])];
    const edit = (name) => h("button", { class: "link", "data-edit": name, "aria-label": `Edit ${name}`, onclick: () => editDialog(at, now.thread, now.c, name, values.get(name)) }, "Edit");
    const editable = (name) => !session.user.read_only && topology?.channels?.includes(name);
    return channels.length ? channels.map((name) => row([name, values.get(name), values.has(name)],
      () => block(name, editable(name) && edit(name), values.has(name) ? valueView(values.get(name)) : muted("Not written yet")))) : text("The state is empty.");
  }

  async function taskRows({ c, node }) {
    const view = (t) => taskView(at.thread, t);
    if (!node.length) {
      const own = (c.tasks ?? []).map((t) => ({ ...t, status: t.ending, in: at.in, step: c.step, checkpoint: c.id, read: t.ending === "dropped" ? 0 : c.parent }));
      const sends = own.some((t) => t.send && t.read) && (await get("checkpoint", { ...at, checkpoint: c.parent, brief: 1 }).catch(() => ({}))).sends;
      return [...own.slice(0, 200).map((t) => row(t, () => view({ ...t, args: t.read && sends?.[t.send - 1] || undefined }))), ...text("Choose a node in the graph to see all of its tasks.")];
    }
    const load = (before) => get("tasks", { ...at, checkpoint: c.id, node, before });
    const page = await load();
    const title = row(node, () => h("p", { class: "of-node" }, h("span", null, "Tasks of ", h("code", null, node.join(" › "))), button("all-nodes", "Show the step's tasks", () => go({ node: null }), "link")));
    return [title, ...(page.tasks.length ? paged(page, "tasks", view, load) : text("It has had no task in this run so far."))];
  }

  async function auditRows() {
    const load = (before) => get("audit", { thread: at.thread, before });
    const page = await load();
    return page.records.length ? paged(page, "records", (r) => recordView(r), load) : text("No one has decided anything on this thread.");
  }

  async function budgetRows({ c, thread }) {
    const usage = await get("budget", { thread: at.thread, run: c.run || thread.run });
    return [row(usage, () => h("div", { class: "tab-body more" }, accountsView(usage)))];
  }

  const tabs = new Map([
    ["Changes", ({ c }) => (c.changes ? [row(c.id, () => h("div", { class: "tab-body more" }, changesView(c)))] : text("The state did not change here."))],
    ["State", stateRows], ["Tasks", taskRows], ["Decisions", auditRows], ["Budget", budgetRows],
  ]);
  const list = tabList([...tabs.keys()], "About the checkpoint", (tab) => go({ tab }));

  const drawHeading = onChange(() => fill(heading,
    h("h2", null, now.c.kind === "step" && h("span", { class: "muted" }, `Step ${now.c.step.toLocaleString("en")} · `), titleOf(now.c),
      now.c.by && h("span", { class: "muted" }, ` by ${now.c.by}`)),
    !session.user.read_only && button("fork", "Fork", () => forkDialog(at, now.thread, now.c), null, "fork")));

  async function update(view) {
    const tab = tabs.has(view.tab) ? view.tab : "Changes";
    list.select(tab);
    const key = JSON.stringify([tab, view.c.id, view.node, !["Changes", "State"].includes(tab) && view.version]);
    const rows = key !== drawn && await tabs.get(tab)(view);
    // Edit and Fork act on now, so it changes only along with what is shown.
    now = view;
    drawHeading(view.c.id);
    if (!rows) return;
    body.ariaLabel = tab;
    sync(body, rows.map((r, i) => ({ ...r, key: `${tab} ${r.key}${rows.findIndex((o) => o.key === r.key) < i ? i : ""}` })), (r) => r.key, (r) => r.make());
    drawn = key;
  }
  return { el: h("section", { class: "panel", "aria-label": "Checkpoint" }, heading, list, body), update };
}
