// All that one thread waits for.
import { post, session } from "./api.js";
import { card } from "./card.js";
import { decide } from "./decide.js";
import { count, fill, h, icon, onChange, sentence, single, sync, toast } from "./dom.js";

export const nodePath = (at) => [...(at.path ?? []), at.node].join(" › ");

export function resumeButton(thread, label) {
  const onclick = async (e) => {
    const button = e.currentTarget;
    button.disabled = true;
    await post("resume", thread.id, { head: thread.checkpoint }).then(() => toast("The run goes on."), (err) => toast(sentence(err.message), "bad"));
    button.disabled = false;
  };
  return !session.user.read_only && h("button", { class: "primary", "data-act": "resume", onclick: single(onclick) }, icon("play"), label);
}

function breakpointCard(thread) {
  return h("article", { class: "card" },
    h("header", null, h("span", { class: "kind" }, "Breakpoint")),
    thread.breakpoints.map((b) => h("p", null, b.after ? "Paused after " : "Paused before ", h("code", null, nodePath(b)))),
    h("div", { class: "actions" }, resumeButton(thread, "Continue")));
}

export function waitingList() {
  const [cards, rest] = [h("div", { class: "cards" }), h("div", { class: "cards" })];
  const el = h("div", { class: "cards waiting-list" }, cards, rest);

  // It takes only the calls that were on the page, and that are not being edited.
  const acceptAll = async (id) => {
    const answers = [...cards.children].map((c) => c.acceptance()).filter(Boolean);
    if (answers.length) await decide(`${count(answers.length, "call")} accepted`, id, answers).catch((err) => toast(sentence(err.message), "bad"));
  };
  const drawRest = onChange((thread, hidden, calls, problem) => fill(rest,
    problem && h("p", { class: "problem" }, sentence(problem)),
    thread.breakpoints && breakpointCard(thread),
    hidden > 0 && h("p", { class: "muted" }, `${count(hidden, "more question")} will appear as these are answered.`),
    calls > 1 && !session.user.read_only &&
      h("div", { class: "actions" }, h("button", { "data-act": "accept-all", onclick: single(() => acceptAll(thread.id)) }, icon("check"), calls === 2 ? "Accept both calls" : `Accept all ${calls} calls`))));

  el.update = (t) => {
    const questions = t.interrupts ?? [];
    sync(cards, questions, (q) => q.id, (q) => card(t.id, q));
    drawRest({ id: t.id, checkpoint: t.checkpoint, breakpoints: t.breakpoints }, t.waiting - questions.length,
      [...cards.children].filter((c) => c.acceptance()).length, t.problem);
  };
  el.inUse = () => cards.children.length > 0;
  return el;
}
