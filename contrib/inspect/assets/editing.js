// The dialogs that change a thread: edit, fork, and mend or skip a task.
import { go } from "./address.js";
import { get, post } from "./api.js";
import { count, dialog, fill, h, muted, toast } from "./dom.js";
import { routesText, taskName } from "./tasks.js";
import { jsonEditor, valueView } from "./value.js";

// pinned returns a func that posts a change on top of the checkpoint that the person has seen.
// If the thread has moved on, it shows how it now stands, and a second try is on top of that.
function pinned(at, head, channel) {
  const news = h("div", { class: "cards" });
  const send = async (route, body) => {
    try {
      await post(route, at, { ...body, head });
    } catch (err) {
      if (err.code !== "stale") throw err;
      const now = await get("checkpoint", at);
      head = now.id;
      fill(news, h("p", { class: "note" }, `It is now at step ${now.step}`, channel ? `, where ${channel} is:` : "."),
        channel && valueView(Object.hasOwn(now.values, channel) ? now.values[channel] : null));
      throw new Error("the thread has moved on, so nothing was changed; look at it as it is now, and then try again");
    }
  };
  return [news, send];
}

const forkWarning = (thread) => muted("The thread goes back to this step, and later steps stay in its history. ",
  thread.waiting > 0 && `It drops ${count(thread.waiting, "pending question")}. `, "What was spent stays spent. Nothing runs until you resume.");

export function forkDialog(at, thread, c) {
  const [news, send] = pinned(at, thread.checkpoint);
  dialog(`Fork from step ${c.step}`, "Fork", [forkWarning(thread), news], async () => {
    await send("fork", { checkpoint: c.id });
    toast("Forked. Resume to run from here.");
    go({ checkpoint: null });
  });
}

// routing finds the step that scheduled what follows c, past any edits and forks since.
async function routing(at, c) {
  while (["edit", "fork"].includes(c.kind) && c.parent) c = await get("checkpoint", { ...at, checkpoint: c.parent, brief: 1 }).catch(() => ({}));
  const tasks = c.kind === "input" ? [] : c.tasks ?? [];
  return { routes: [...(c.routes ?? []), ...tasks.flatMap((t) => t.routes ?? [])], node: c.ran?.length === 1 && c.ran[0] };
}

// routeChoice asks what becomes of routes that were chosen from the old value.
function routeChoice({ routes, node }) {
  const option = (value, ...words) => h("label", { class: "tick" }, h("input", { type: "radio", name: "route", value, required: true }), h("span", null, words));
  const el = routes.length > 0 && h("fieldset", null, h("legend", null, "What follows was chosen before this edit"),
    node && option("again", "Route again from ", h("code", null, node), " with the new value"),
    option("keep", "Keep the route to ", h("code", null, routesText(routes))),
    !node && muted("To route again, edit at an earlier step, or start a run with other input."));
  return { el, read: () => (el && el.querySelector(":checked").value === "again" ? node : undefined) };
}

export async function editDialog(at, thread, c, channel, current) {
  const latest = c.id === thread.checkpoint;
  const [news, send] = pinned(at, thread.checkpoint, channel);
  const [field, read] = jsonEditor("New value, as JSON", current ?? null);
  const choice = routeChoice(await routing(at, c));
  dialog(`Edit ${channel}`, latest ? "Save" : "Fork and save", [field, choice.el, !latest && forkWarning(thread), news], async () => {
    const change = { update: [{ channel, value: read(), replace: true }], as: choice.read() };
    await (latest ? send("edit", change) : send("fork", { ...change, checkpoint: c.id }));
    toast("The state was edited.");
    go({ checkpoint: null });
  });
}

// A task's ID pins these two, since it is refused once that task has finished.
export function mendDialog(thread, task) {
  const [field, read] = jsonEditor("What its Send sets, as JSON", task.args);
  dialog(`Mend ${taskName(task)}`, "Save", [field, muted("Nothing runs until you retry.")],
    () => post("resend", { thread, in: task.in }, { task: task.id, update: read() }));
}

export function skipDialog(thread, task) {
  dialog(`Skip ${taskName(task)}`, "Skip it", muted("It counts as finished, with no writes, and its edges fire as usual. Nothing runs until you resume."),
    () => post("skip", { thread, in: task.in }, { task: task.id }));
}
