// The chosen checkpoint's changes and state, and the thread's record and budget.
import { get, post, refresh, session } from "./api.js";
import { accountView } from "./budget.js";
import { arrows, count, dialog, fill, h, icon, toast, when } from "./dom.js";
import { titleOf } from "./timeline.js";
import { isTree, jsonEditor, valueView } from "./value.js";
import { nodePath } from "./waiting.js";

const nothing = (text) => h("p", { class: "muted" }, text);
const block = (name, aside, ...body) => h("section", { class: "channel" }, h("header", null, h("h3", null, name), aside), body);
const removed = (v, options) => h("div", { class: "removed" }, h("span", { class: "sign", role: "img", "aria-label": "Before" }, "−"), valueView(v, options));
const added = (v, options) => h("div", { class: "added" }, h("span", { class: "sign", role: "img", "aria-label": "After" }, "+"), valueView(v, options));

function changeView(c, change) {
  const { channel, op, value } = change;
  const old = Object.hasOwn(c.before, channel) ? c.before[channel] : undefined;
  const label = (text) => h("span", { class: "muted" }, text);
  if (op === "append") {
    const first = Array.isArray(value) && c.values[channel].length - value.length;
    return block(channel, label("appended"), added(value, { first }));
  }
  if (op === "splice") {
    const first = change.at ?? 0;
    return block(channel, label(`changed at item ${first}`),
      change.drop > 0 && Array.isArray(old) && removed(old.slice(first, first + change.drop), { first }), value.length > 0 && added(value, { first }));
  }
  if (op === "set") return block(channel, label("set"), old !== undefined && removed(old), added(value));
  const replaced = isTree(old) ? Object.entries(old).filter(([key]) => Object.hasOwn(value, key)) : [];
  if (op === "put") return block(channel, label("merged"), replaced.length > 0 && removed(Object.fromEntries(replaced)), added(value));
  return block(channel, label("keys removed"), removed(replaced.length ? Object.fromEntries(replaced) : value));
}

function recordView(r) {
  const { action, args, reason } = r.decision ?? {};
  const verdict = r.expired ? "expired" : { accept: "accepted", edit: "edited", reject: "rejected" }[action] ?? "answered";
  const asked = r.call ? r.call.args ?? {} : r.prompt;
  return block(r.call?.name ?? r.question, h("span", { class: `pill ${verdict}` }, verdict),
    h("p", { class: "muted" }, r.by && `${r.by} · `, nodePath(r), " · ", when(r.at)),
    action === "edit" ? [removed(asked), added(args)] : valueView(asked),
    reason && h("blockquote", null, reason), !r.call && !r.expired && added(r.value));
}

function accountsView(usage) {
  const [run, ...nodes] = usage.accounts;
  return [accountView(run) || nothing("This run has counted nothing against a budget."),
    nodes.map((a) => block(a.path.join(" › "), h("span", { class: "muted" }, "node"), accountView(a)))];
}

export function panel(id, choose) {
  let tab = "Changes";
  let drawn, thread;
  const heading = h("header");
  const body = h("div", { class: "tab-body", role: "tabpanel" });
  const tabs = h("div", { class: "tabs", role: "tablist" }, ["Changes", "State", "Decisions", "Budget"].map((name) =>
    h("button", { role: "tab", value: name, onclick: () => select(name) }, name)));
  arrows(tabs, "ArrowLeft", "ArrowRight");

  function select(name) {
    tab = body.ariaLabel = name;
    for (const b of tabs.children) [b.ariaSelected, b.tabIndex] = [b.value === tab, b.value === tab ? 0 : -1];
    refresh();
  }
  select(tab);

  const forkWarning = () => h("p", { class: "muted" }, "The thread goes back to this step, and later steps stay in its history. ",
    thread.waiting > 0 && `It drops ${count(thread.waiting, "pending question")}. `, "What was spent stays spent. Nothing runs until you resume.");

  function fork(c) {
    const head = thread.checkpoint;
    dialog(`Fork from step ${c.step}`, "Fork", forkWarning(), async () => {
      await post("fork", id, { head, checkpoint: c.id });
      toast("Forked. Resume to run from here.");
      choose(0);
    });
  }

  function edit(c, channel, current) {
    const head = thread.checkpoint;
    const latest = c.id === head;
    const [field, read] = jsonEditor("New value, as JSON", current ?? null);
    dialog(`Edit ${channel}`, latest ? "Save" : "Fork and save", [field, !latest && forkWarning()], async () => {
      const update = [{ channel, value: read(), replace: true }];
      await (latest ? post("edit", id, { head, update }) : post("fork", id, { head, checkpoint: c.id, update }));
      toast("The state was edited.");
      choose(0);
    });
  }

  function stateView(c, topology) {
    const values = new Map(Object.entries(c.values));
    const channels = [...new Set([...(topology?.channels ?? []), ...values.keys()])];
    const editable = (name) => !session.user.read_only && topology?.channels?.includes(name);
    return channels.length ? channels.map((name) => block(name,
      editable(name) && h("button", { class: "link", "data-edit": name, "aria-label": `Edit ${name}`, onclick: () => edit(c, name, values.get(name)) }, "Edit"),
      values.has(name) ? valueView(values.get(name)) : nothing("Not written yet"))) : nothing("The state is empty.");
  }

  async function auditView() {
    const page = await get("audit", { thread: id });
    const more = (before) => before && h("button", { class: "link", onclick: async (e) => {
      const older = await get("audit", { thread: id, before });
      e.target.replaceWith(h("div", { class: "tab-body more" }, older.records.map(recordView), more(older.next) || null));
    } }, "Show older decisions");
    return page.records.length ? [page.records.map(recordView), more(page.next) || null] : nothing("No one has decided anything on this thread.");
  }

  const views = {
    Changes: (c) => c.changes?.map((change) => changeView(c, change)) ?? nothing("The state did not change here."),
    State: stateView,
    Decisions: auditView,
    Budget: async (c) => accountsView(await get("budget", { thread: id, run: c.run })),
  };

  async function update(t, c, topology) {
    thread = t;
    if (heading.dataset.checkpoint !== String(c.id)) {
      heading.dataset.checkpoint = c.id;
      fill(heading, h("h2", null, c.kind === "step" && h("span", { class: "muted" }, `Step ${c.step.toLocaleString("en")} · `), titleOf(c)),
        !session.user.read_only && h("button", { "data-act": "fork", onclick: () => fork(c) }, icon("fork"), "Fork"));
    }
    const name = tab;
    const live = { Decisions: [t.updated, t.waiting], Budget: [c.run, t.updated, t.checkpoint, t.leased && Date.now()] }[name];
    const key = JSON.stringify([name, live ?? c.id]);
    if (key === drawn) return;
    const content = await views[name](c, topology);
    if (name === tab) fill(body, content);
    drawn = name === tab && key;
  }
  return { el: h("section", { class: "panel", "aria-label": "Checkpoint" }, heading, tabs, body), update };
}
