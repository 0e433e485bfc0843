// Where a run's time and money went.
import { linkWith } from "./address.js";
import { get } from "./api.js";
import { count, duration, empty, h, instant, muted, nodePath } from "./dom.js";
import { taskName, took } from "./tasks.js";
import { costOf, spendText, tokensOf } from "./turns.js";

const most = 500;

function totalsView(turns) {
  const byNode = [...Map.groupBy(turns, nodePath)];
  const row = (name, own) => h("tr", null, h("td", null, name), [own.length, tokensOf(own), costOf(own)].map((n) => h("td", null, n.toLocaleString("en"))));
  return h("table", { class: "totals" }, h("thead", null, h("tr", null, ["Node", "Turns", "Tokens", "Cost"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", null, byNode.map(([name, own]) => row(name, own)), byNode.length > 1 && row("All", turns)));
}

export async function waterfall({ thread, inner, checkpoint, run, base, until }) {
  const [page, { turns: all = [] }] = await Promise.all([get("tasks", { thread, in: inner, checkpoint, limit: most }), get("turns", { thread, run })]);
  const under = (t) => base.every((node, i) => t.path?.[i] === node);
  const turns = (all ?? []).filter((t) => under(t) && !(instant(t.ended) > until)).map((t) => ({ ...t, path: t.path?.slice(base.length) }));
  const spans = [
    ...page.tasks.filter((t) => t.started && t.ended).reverse().map((t) => ({ ...t, name: taskName(t), kind: t.status })),
    ...turns.slice(-most).map((t) => ({ ...t, name: `${t.author}: turn ${t.turn}`, kind: t.error ? "failed" : "model", spend: spendText([t]), model: true })),
  ].sort((a, b) => instant(a.started) - instant(b.started));
  if (!spans.length) return empty("clock", "No times yet", "A task's time is recorded when it ends.");
  const from = Date.parse(spans[0].started);
  const whole = Math.max(1, ...spans.map((s) => Date.parse(s.ended) - from));
  const row = (s) => {
    const bar = h("span", { class: `bar ${s.kind}` });
    bar.style.left = `${(100 * (Date.parse(s.started) - from)) / whole}%`;
    bar.style.width = `${(100 * took(s)) / whole}%`;
    return h("a", { class: `span${s.model ? " of-model" : ""}`, href: linkWith({ tab: "Tasks", node: [...(s.path ?? []), s.node] }) },
      h("span", { class: "name" }, s.name), h("span", { class: "track" }, bar), h("span", { class: "muted" }, duration(took(s)), s.spend && ` · ${s.spend}`));
  };
  return [muted(`${duration(whole)} from the first start to the last end. A task's time includes its pauses and retries.`,
    page.next && ` Only the newest ${count(most, "task")} are shown.`), turns.length > 0 && totalsView(turns), h("div", { class: "spans" }, spans.map(row))];
}
