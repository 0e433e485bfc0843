// One approval or question, and the controls that answer it.
import { refresh, session } from "./api.js";
import { budgetView } from "./budget.js";
import { decide, refusals, unsent } from "./decide.js";
import { fill, h, icon, onChange, sentence, single, when } from "./dom.js";
import { example, jsonEditor, valueView } from "./value.js";
import { nodePath, resumeButton } from "./waiting.js";

const settledCodes = ["already_answered", "expired", "not_pending"];

// A node may refuse an answer after its card has gone. What was typed comes back with it.
const drafts = new Map();

export function card(thread, question) {
  const { call, attempts, doubt, number } = question.approval ?? {};
  const [body, notes, controls] = [h("div", { class: "cards" }), h("div", { class: "cards" }), h("div")];
  const problem = h("p", { class: "problem", role: "alert" });
  const el = h("article", { class: "card", tabindex: "-1", "data-id": question.id },
    h("header", null, h("span", { class: "kind" }, call ? (attempts ? "Unknown outcome" : `Approval ${number}`) : "Question"),
      h("span", { class: "muted" }, nodePath(question), " · ", when(question.asked))),
    h("h3", null, call ? call.name : question.question), body, notes, problem, controls);

  // While held, the card outlives its question, so that typing is not snatched away.
  let held = false;
  let open = true;

  async function send(what, value) {
    [held, controls.inert] = [true, true];
    drafts.set(question.id, value);
    fill(problem);
    el.focus({ preventScroll: true });
    try {
      const recorded = await decide(what, thread, [{ id: question.id, value }]);
      [held, open] = [false, false];
      fill(controls);
      drawControls = onChange(offer);
      if (recorded) leave();
    } catch (err) {
      fill(problem, sentence(err.message));
      if (settledCodes.includes(err.code)) settle();
      else held = Boolean(controls.querySelector("form"));
    }
    controls.inert = false;
    refresh();
  }

  // Focus goes to the next card, not to its Accept: a second Enter approves nothing.
  function leave() {
    const next = el.nextElementSibling ?? el.previousElementSibling ?? document.getElementById("main");
    if (el.contains(document.activeElement)) next.focus({ preventScroll: true });
    el.remove();
  }

  function settle() {
    open = false;
    el.classList.add("settled");
    fill(controls, h("div", { class: "actions" }, button("dismiss", "Dismiss", leave)));
  }

  const button = (act, label, onclick, style, shape) => h("button", { type: "button", class: style, "data-act": act, onclick: single(onclick) }, shape && icon(shape), label);

  function form(field, submitLabel, style, submit, cancel) {
    const onsubmit = (e) => {
      e.preventDefault();
      try {
        submit();
      } catch (err) {
        fill(problem, sentence(err.message));
      }
    };
    const onkeydown = (e) => {
      if (e.key === "Escape") cancel?.();
      if (e.key === "Enter" && (e.ctrlKey || e.metaKey)) e.currentTarget.requestSubmit();
    };
    return h("form", { onsubmit, onkeydown, oninput: () => (held = true) }, field,
      h("div", { class: "actions" }, h("button", { class: style, "data-act": "submit" }, submitLabel), cancel && button("cancel", "Cancel", cancel)));
  }

  function unfold(field, submitLabel, style, submit) {
    held = true;
    fill(controls, form(field, submitLabel, style, submit, () => {
      held = false;
      fill(problem);
      fill(controls, decisions());
      el.focus();
    }));
    controls.querySelector("textarea, input").focus();
  }

  function decisions() {
    const edit = () => {
      const [field, read] = jsonEditor("Arguments to run it with", drafts.get(question.id)?.args ?? call.args ?? {});
      unfold(field, "Run with these", "primary", () => send("Edit sent", { action: "edit", args: read() }));
    };
    const reject = () => {
      const reason = h("input", { type: "text", placeholder: "Why not? The run is told." });
      unfold(h("label", { class: "field" }, "Reason", reason), "Reject call", "danger", () => send("Rejected", { action: "reject", reason: reason.value }));
    };
    return h("div", { class: "actions" },
      button("accept", attempts ? "Run it again" : "Accept", () => send("Accepted", { action: "accept" }), "primary", "check"),
      !attempts && button("edit", "Edit", edit, null, "pencil"), button("reject", "Reject", reject, "quiet-danger", "cross"));
  }

  function answers({ schema }) {
    const answer = (value) => send("Answered", value);
    const choices = schema?.type === "boolean" ? [["Yes", true], ["No", false]] : schema?.enum?.map((v) => [v, v]);
    if (choices) return h("div", { class: "actions" }, choices.map(([label, v]) => button("choose", label, () => answer(v), v === true && "primary")));
    if (schema?.type === "string" && !schema.format) {
      const text = h("textarea", { rows: 2 });
      text.value = drafts.get(question.id) ?? "";
      return form(h("label", { class: "field" }, "Your answer", text), "Send answer", "primary", () => answer(text.value));
    }
    const [field, read] = jsonEditor(`Your answer, as JSON${schema?.type ? ` (${schema.type})` : ""}`, drafts.get(question.id) ?? example(schema));
    return form(field, "Send answer", "primary", () => answer(read()));
  }

  function offer(waits, expired) {
    open = !waits && !expired;
    if (waits) fill(controls, h("p", { class: "note unsent" }, "Not recorded yet. The thread is busy; keep this page open, and your decision is sent as soon as it is free."));
    else if (expired) fill(controls, h("p", { class: "note" }, "The deadline has passed, so the run goes on without an answer."), h("div", { class: "actions" }, resumeButton({ id: thread }, "Resume")));
    else if (!session.user.read_only) fill(controls, call ? decisions() : answers(question));
  }
  let drawControls = onChange(offer);

  fill(body, attempts && h("p", { class: "note" }, "This call was started, and may have taken effect. Check before running it again.", doubt && ` ${sentence(doubt)}`),
    valueView(call ? call.args ?? {} : question.prompt, { whole: true }));
  const drawNotes = onChange((details, budget, deadline, refusal, lost) => fill(notes,
    details != null && valueView(details), budgetView(budget),
    deadline && h("p", { class: "muted" }, "Deadline: ", when(deadline)),
    refusal && h("p", { class: "problem" }, sentence(`the last answer was ${refusal}`)),
    lost && h("p", { class: "problem" }, sentence(lost))));

  el.update = (q) => {
    drawNotes(call ? null : q.details, q.approval?.budget, q.deadline, q.refusal, refusals.get(q.id));
    if (!held) drawControls(unsent.has(q.id), q.expired);
  };
  el.inUse = () => held;
  el.acceptance = () => call && !attempts && open && !held && { id: question.id, value: { action: "accept" } };
  return el;
}
