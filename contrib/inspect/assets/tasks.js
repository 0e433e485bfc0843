// Tasks: what each read and wrote, its time, attempts and error.
import { link } from "./address.js";
import { get } from "./api.js";
import { changesView } from "./changes.js";
import { block, count, duration, exactly, fold, h, muted, nodePath, pill } from "./dom.js";
import { added, valueView } from "./value.js";

const words = { caught: "took its error route", given: "updated from outside", ready: "not finished", held: "waits for other branches" };

export const taskName = (t) => nodePath(t) + (t.send ? ` · Send ${t.send}` : "");
export const took = (t) => new Date(t.ended) - new Date(t.started);

export const innerLinks = (thread, inners = []) => inners.map((inner) =>
  h("a", { class: "link", "data-act": "inside", href: link("thread", { id: thread, in: inner.id }) },
    inner.called ? `Open the called graph ${inner.graph ?? ""}` : "Open the subgraph"));

async function readView(thread, t) {
  const { values } = await get("checkpoint", { thread, in: t.in, checkpoint: t.read });
  return valueView({ ...values, ...t.args });
}

// A write has no value of its own where its checkpoint's change is all its doing.
async function writesView(thread, t) {
  const own = t.writes.filter((w) => w.value !== undefined);
  const others = t.writes.filter((w) => w.value === undefined).map((w) => w.channel);
  const shown = own.map((w) => block(w.channel, w.replace && h("span", { class: "muted" }, "replaced"), added(w.value)));
  if (!others.length || !t.checkpoint) return [shown, others.length > 0 && muted(`The steps inside it show what it wrote to ${others.join(", ")}.`)];
  const c = await get("checkpoint", { thread, in: t.in, checkpoint: t.checkpoint, brief: 1 });
  const sharing = (c.tasks ?? []).filter((other) => other.writes?.some((w) => others.includes(w.channel))).length > 1;
  const changes = changesView(c, (c.changes ?? []).filter((change) => others.includes(change.channel)));
  return [shown, sharing && muted("Other tasks of this step wrote there too. This is the step's whole change."),
    changes.length || shown.length ? changes : muted("The state was the same afterwards.")];
}

const routeName = (r) => (r.sends ? `${count(r.sends, "Send")} to ${r.to}` : r.to.replaceAll("__", ""));
export const routesText = (routes) => routes.map(routeName).join(", ");

export function taskView(thread, t) {
  const facts = [`Step ${t.step}`, t.started && t.ended && duration(took(t)), t.attempts > 1 && count(t.attempts, "attempt")].filter(Boolean);
  const el = block(taskName(t), pill(t.status, words[t.status] ?? t.status),
    muted(facts.join(" · "), t.started && [" · ", exactly(t.started)]),
    t.error && h("pre", { class: "problem" }, t.status === "finished" && "An earlier attempt failed: ", t.error),
    t.args && valueView(t.args), t.routes && muted(`Routed to ${routesText(t.routes)}`, t.rerouted && ", until an edit routed again"),
    t.read > 0 && fold("Read", () => readView(thread, t), { "data-act": "read" }),
    t.writes && fold(`Wrote ${[...new Set(t.writes.map((w) => w.channel))].join(", ")}`, () => writesView(thread, t), { "data-act": "wrote" }),
    innerLinks(thread, t.inner));
  el.classList.add("task");
  return el;
}
