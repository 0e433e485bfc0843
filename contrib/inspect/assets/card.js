// One approval or question: the controls that answer it, and then what the store says of it.
import { post, session } from "./api.js";
import { budgetView } from "./budget.js";
import { resumeButton } from "./controls.js";
import { button, fill, h, muted, nodePath, onChange, sendOnEnter, sentence, when } from "./dom.js";
import { answerForm, choicesOf } from "./form.js";
import { added, jsonEditor, valueView } from "./value.js";
import { hasEnded, outcomeOf, verdictPill, whoAndWhen } from "./verdict.js";

// After these the question is no longer open, and the next read says why.
const overtaken = ["already_answered", "expired", "not_pending"];

const promptView = (prompt) => (typeof prompt === "string" ? h("p", { class: "prompt" }, prompt) : valueView(prompt, { whole: true }));

export function card(threadID, question, { heading, dismiss, acceptAll }) {
  const { call, attempts, doubt, number } = question.approval ?? {};
  const [notes, controls, verdict] = [h("div", { class: "cards" }), h("div"), h("div", { class: "verdict", role: "status" })];
  const problem = h("p", { class: "problem", role: "alert" });
  const mark = h("span", { class: "mark" });
  const slot = h("div", { class: "slot" }, controls, verdict);
  const all = button("accept-all", "", acceptAll, "link");
  const el = h("article", { class: "card", tabindex: "-1", "data-id": question.id },
    h("header", null, h("span", { class: "kind" }, call ? (attempts ? "Unknown outcome" : `Approval ${number}`) : "Question"),
      h("span", { class: "muted" }, heading, nodePath(question), " · ", when(question.asked))),
    h("div", { class: "title" }, h("h3", null, call ? call.name : question.question), mark),
    attempts > 0 && h("p", { class: "note" }, "This call was started, and may have taken effect. Check before running it again.", doubt && ` ${sentence(doubt)}`),
    call ? valueView(call.args ?? {}, { whole: true }) : promptView(question.prompt), notes, problem, slot);

  let fate = { pending: question };
  let thread = { id: threadID };
  let sending = false; // from a click until the store has been read after it
  let inFlight = false;
  let unconfirmed = false; // the server did not reply, so only the store can say
  let refusedAsLate = false;
  let whyNotResumed;
  let touched = false; // a form was opened, so the call as shown is not what this person wants

  async function send(value) {
    [sending, inFlight] = [true, true];
    fill(problem);
    el.focus({ preventScroll: true });
    draw();
    try {
      ({ note: whyNotResumed } = await post("answer", { thread: threadID }, { answers: [{ id: question.id, value }] }));
    } catch (err) {
      unconfirmed = !err.code;
      refusedAsLate = overtaken.includes(err.code);
      if (!unconfirmed && !refusedAsLate) fill(problem, sentence(err.message));
    }
    inFlight = false;
    draw();
  }

  function form(field, label, style, read, cancel) {
    const onsubmit = (e) => {
      e.preventDefault();
      try {
        send(read());
      } catch (err) {
        fill(problem, sentence(err.message));
      }
    };
    const onkeydown = (e) => (e.key === "Escape" ? cancel?.() : sendOnEnter(e));
    return h("form", { onsubmit, onkeydown }, field,
      h("div", { class: "actions" }, h("button", { class: style, "data-act": "submit" }, label), cancel && button("cancel", "Cancel", cancel)));
  }

  function unfold(field, label, style, read) {
    touched = true;
    fill(controls, form(field, label, style, read, () => {
      fill(problem);
      fill(controls, decisions());
      el.focus();
    }));
    controls.querySelector("textarea, input").focus();
  }

  function decisions() {
    const accept = () => send({ action: "accept" });
    const edit = () => {
      const [field, read] = jsonEditor("Arguments to run it with", call.args ?? {});
      unfold(field, "Run with these", "primary", () => ({ action: "edit", args: read() }));
    };
    const reject = () => {
      const reason = h("input", { type: "text", placeholder: "Why not? The run is told." });
      unfold(h("label", { class: "field" }, "Reason", reason), "Reject call", "danger", () => ({ action: "reject", reason: reason.value }));
    };
    return h("div", { class: "actions" },
      attempts ? button("accept", "Run it again", accept, null, "again") : button("accept", "Accept", accept, "primary", "check"),
      !attempts && button("edit", "Edit", edit, null, "pencil"), button("reject", "Reject", reject, "quiet-danger", "cross"), all);
  }

  function answers() {
    const choices = choicesOf(question.schema);
    if (choices) return h("div", { class: "actions" }, choices.map(([label, v]) => button("choose", label, () => send(v), v === true && "primary")));
    const { el: field, read } = answerForm(question.schema, "Your answer");
    return form(field, "Send answer", "primary", read);
  }

  // A verdict has only the room of the controls, so that it moves nothing. Its reader may give it more.
  const showAll = button("show-all", "Show all", () => {
    slot.classList.add("opened");
    showAll.hidden = true;
  }, "link");
  const closing = (...words) => [h("div", { class: "words" }, words), h("div", { class: "closing" }, showAll, button("dismiss", "Dismiss", dismiss))];

  function recordView(record) {
    const { args, reason } = record.decision ?? {};
    const stalled = thread.stalled && !hasEnded(record);
    return [whoAndWhen(record), closing(
      h("p", null, refusedAsLate && h("b", { class: "late" }, "Your decision came too late, and was not recorded. "),
        outcomeOf(record) ?? (!stalled && `The thread is ${thread.status}.`),
        stalled && " Nothing is running this thread. ", stalled && !whyNotResumed && resumeButton(thread, "Resume", "link"),
        whyNotResumed && !hasEnded(record) && ` It cannot go on here, as ${whyNotResumed}.`),
      args !== undefined && added(args), reason && h("blockquote", null, reason), !record.call && !record.expired && added(record.value))];
  }

  function verdictView() {
    if (unconfirmed) return h("p", { class: "note" }, "The server did not reply. Checking whether your decision was recorded…");
    if (sending) return muted("Sending…");
    if (fate.record) return recordView(fate.record);
    if (!fate.pending) return closing("This question was withdrawn unanswered: its run was cancelled, forked or deleted.");
    if (fate.pending.expired) return [h("div", { class: "words" }, "The deadline has passed, so it can no longer be answered."), resumeButton(thread, "Resume")];
    return null;
  }

  const isOpen = () => Boolean(fate.pending) && !fate.pending.expired && !sending;

  const drawNotes = onChange((details, budget, deadline, refusal) => fill(notes,
    details != null && valueView(details), budgetView(budget), deadline && muted("Deadline: ", when(deadline)),
    refusal && h("p", { class: "problem", role: "alert" }, sentence(`the last answer was ${refusal}`))));
  const drawVerdict = onChange(() => {
    fill(mark, fate.record && !sending && verdictPill(fate.record));
    showAll.hidden = true;
    fill(verdict, verdictView());
    const words = verdict.querySelector(".words");
    showAll.hidden = !words || words.scrollHeight <= words.clientHeight + 1;
  });

  // The controls are hidden and not removed. So the card keeps its height, and what was
  // typed is still there if the node refuses it.
  function draw() {
    const q = fate.pending;
    if (q) drawNotes(call ? null : q.details, q.approval?.budget, q.deadline, q.refusal);
    drawVerdict(fate.record, Boolean(q), q?.expired, sending, unconfirmed, refusedAsLate, thread.stalled, thread.status, thread.checkpoint);
    controls.classList.toggle("spent", !isOpen());
    el.classList.toggle("settled", !q);
    if (isOpen()) slot.classList.remove("opened");
  }

  // The func that reading returns takes the result of a read that begins now. A read
  // that began before a decision's reply says nothing about that decision.
  el.reading = () => {
    const current = !inFlight;
    return (t, f) => {
      if (!current || inFlight) return;
      if (unconfirmed && f.pending && !f.pending.refusal) fill(problem, "Your decision was not recorded. Send it again.");
      if (f.record) fill(problem);
      if (f.pending) refusedAsLate = false;
      [thread, fate, sending, unconfirmed] = [t, f, false, false];
      draw();
    };
  };
  el.isFinal = () => !sending && (fate.record ? hasEnded(fate.record) || thread.status === "done" : !fate.pending);
  el.acceptable = () => Boolean(call) && !attempts && isOpen() && !touched && !fate.pending.refusal;
  el.offerAll = (n) => {
    all.hidden = n < 2;
    all.textContent = `Accept all ${n}…`;
  };
  Object.assign(el, { threadID, question });

  if (!session.user.read_only) fill(controls, call ? decisions() : answers());
  draw();
  return el;
}
