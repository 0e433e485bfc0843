// What a thread has gone wrong with or waits for, other than questions: failures, timers and its queue.
import { link } from "./address.js";
import { session } from "./api.js";
import { cancelButton } from "./controls.js";
import { button, count, exactly, fill, h, muted, nodePath, onChange, when } from "./dom.js";
import { mendDialog, skipDialog } from "./editing.js";
import { taskName } from "./tasks.js";
import { valueView } from "./value.js";

const most = 20;

const note = (style, kind, about, ...body) =>
  h("article", { class: `card ${style}` }, h("header", null, h("span", { class: "kind" }, kind), h("span", { class: "muted" }, about)), body);

// failuresOf leaves out a task that failed only because one inside it did.
function failuresOf(thread) {
  const failed = (thread.tasks ?? []).filter((t) => t.status === "failed");
  const around = new Set(failed.map((t) => t.in));
  return failed.filter((t) => !t.inner?.some((inner) => around.has(inner.id)));
}

function failureView(id, task, mendable) {
  const canChange = mendable && !session.user.read_only;
  return note("failure", "Failed", [taskName(task), task.attempts > 1 && ` · ${count(task.attempts, "attempt")}`], h("pre", null, task.error), task.args && valueView(task.args),
    h("div", { class: "actions" }, canChange && task.args && button("mend", "Mend its values", () => mendDialog(id, task), null, "pencil"),
      canChange && button("skip", "Skip", () => skipDialog(id, task)),
      task.in && h("a", { class: "button", "data-act": "inside", href: link("thread", { id, in: task.in, tab: "State" }) }, "See its state")));
}

const waitView = (w) => note("wait", w.wait === "time" ? "Timer" : "Signal", nodePath(w),
  h("p", null, w.wait === "time" ? "Sleeps" : ["Waits for ", h("code", null, w.question)], w.deadline && [" until ", exactly(w.deadline)], "."));

const queuedView = (id, run) => note("wait queued-run", "Queued", [`run ${run.id} · `, run.by && `${run.by} · `, when(run.created)],
  h("div", { class: "actions" }, cancelButton(id, run, "link")));

const capped = (items, view, noun) => [items.slice(0, most).map(view), items.length > most && muted(`And ${count(items.length - most, `more ${noun}`)}.`)];

export function attention(id) {
  const [failures, rest, retries] = [0, 1, 2].map(() => h("div", { class: "cards" }));
  const drawFailures = onChange((tasks, error, mendable) => fill(failures,
    capped(tasks, (t) => failureView(id, t, mendable), "failure"), error && !tasks.length && note("failure", "Failed", null, h("pre", null, error))));
  const drawRest = onChange((waits, queued, refused) => fill(rest,
    refused && note("failure", "Not started", `run ${refused.id}`, h("pre", null, refused.failure.message)),
    capped(waits, waitView, "wait"), capped(queued, (run) => queuedView(id, run), "queued run")));
  const drawLive = onChange((tasks, notes) => fill(retries,
    capped(tasks, (t) => note("failure retry", t.failed ? `Attempt ${t.attempt} failed` : `Attempt ${t.attempt} is running`, nodePath(t), h("pre", null, t.error)), "retry"),
    capped(notes, (n) => note("wait", "Did not run ahead", nodePath(n), h("p", null, n.note)), "note")));
  return {
    el: [failures, retries, rest],
    update(thread, runs, mendable) {
      drawFailures(thread.leased ? [] : failuresOf(thread), thread.error, mendable);
      const [newest] = runs;
      drawRest(thread.waits ?? [], runs.filter((run) => run.status === "queued").reverse(), newest?.failure && !newest.started && newest);
    },
    showLive: (live) => drawLive((live.tasks ?? []).filter((t) => t.error), live.notes.toSorted((a, b) => nodePath(a).localeCompare(nodePath(b)))),
  };
}
