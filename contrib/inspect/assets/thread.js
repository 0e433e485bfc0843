// One thread: its timeline, its graph, and a panel for the chosen checkpoint.
import { get, poll, refresh } from "./api.js";
import { canvas } from "./canvas.js";
import { empty, fill, h, icon, onChange, pill, sentence, statusOf, when } from "./dom.js";
import { marksOf } from "./marks.js";
import { panel } from "./panel.js";
import { timeline } from "./timeline.js";
import { nodePath, resumeButton, waitingList } from "./waiting.js";

// extend adds the trail since a checkpoint to the trail up to it.
function extend(old, more) {
  const ran = new Map(more.since ? old.ran : []);
  for (const [node, n] of Object.entries(more.ran)) ran.set(node, (ran.get(node) ?? 0) + n);
  const hops = new Map([...(more.since ? old.hops : []), ...more.hops].map((hop) => [JSON.stringify(hop), hop]));
  return { ran, hops: [...hops.values()] };
}

export function threadView(params, signal) {
  const id = params.get("id") ?? "";
  let chosen = Number(params.get("checkpoint")) || 0; // 0 follows the latest
  let shape, shown, trail;

  function choose(checkpoint) {
    chosen = checkpoint;
    history.replaceState(null, "", "#thread?" + new URLSearchParams(chosen ? { id, checkpoint } : { id }));
    refresh();
  }

  const [about, actions, failures, past] = [h("span", { class: "about" }), h("div", { class: "actions" }), h("div", { class: "cards" }), h("div", { class: "past" })];
  const steps = timeline(id, choose);
  const drawing = canvas(signal);
  const waiting = waitingList();
  const details = panel(id, choose);
  const el = h("div", { class: "thread" },
    h("header", null, h("a", { class: "icon-button", href: "#threads", "aria-label": "All threads" }, icon("back")), h("h1", null, id), about, actions),
    h("aside", { class: "side" }, h("section", { class: "attention", "aria-label": "Waiting for a person" }, failures, waiting), details.el),
    h("section", { class: "stage", "aria-label": "Graph" }, drawing.el, past), steps.el);

  const drawHeader = onChange((status, graph, step, updated, resume) => {
    fill(about, pill(status), h("span", { class: "muted" }, graph && `${graph} · `, `step ${step.toLocaleString("en")} · `, when(updated)));
    fill(actions, resume && resumeButton(resume, status === "failed" ? "Retry" : "Resume"));
  });
  const drawFailures = onChange((tasks) => fill(failures, tasks.map((t) =>
    h("article", { class: "card failure" }, h("header", null, h("span", { class: "kind" }, "Failed"), h("span", { class: "muted" }, nodePath(t))), h("pre", null, t.error)))));
  const drawPast = onChange((step) => fill(past, step !== false &&
    [`As of step ${step.toLocaleString("en")}`, h("button", { class: "link", onclick: () => choose(0) }, "Back to latest")]));

  async function load() {
    const thread = await get("thread", { thread: id });
    if (!shape) {
      shape = await get("graph", { thread: id });
      drawing.draw(shape);
    }
    const status = statusOf(thread);
    const failed = status === "failed" ? (thread.tasks ?? []).filter((t) => t.error).slice(0, 5) : [];
    if (thread.error && !failed.length) failed.push({ error: thread.error });
    drawHeader(status, thread.graph, thread.step, thread.updated,
      shape.resumable && ["stopped", "failed", "crashed"].includes(status) && { id, checkpoint: thread.checkpoint });
    drawFailures(failed);
    waiting.update(thread);

    const checkpoint = chosen || thread.checkpoint;
    const latest = checkpoint === thread.checkpoint;
    await steps.update(thread, checkpoint);
    if (shown?.id !== checkpoint) {
      const [next, more] = await Promise.all([get("checkpoint", { thread: id, checkpoint }), get("trail", { thread: id, checkpoint, since: shown?.id })]);
      [shown, trail] = [next, extend(trail, more)];
    }
    drawPast(!latest && shown.step);
    if (shape.topology) drawing.mark(marksOf(shape.topology, trail, shown, latest && thread));
    await details.update(thread, shown, shape.topology);
  }

  poll(signal, 500, () => load().catch((err) => {
    if (err.code === "not_found" && chosen) return choose(0); // it was pruned
    if (!["not_found", "forbidden", "bad_request"].includes(err.code) || shape) throw err;
    el.hidden = true;
    fill(missing, empty("cross", "This thread cannot be shown", sentence(err.message)));
  }).then(() => {
    if (!shape) return;
    el.hidden = false;
    fill(missing);
  }));
  const missing = h("div");
  return [el, missing];
}
