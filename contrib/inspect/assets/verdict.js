// Words for a stored decision, and for what came of it.
import { exactly, h, pill, sentence } from "./dom.js";

const outcomes = {
  done: ["done", "The call ran."],
  failed: ["failed", "The call failed:"],
  rejected: ["", "The call did not run."],
  denied: ["failed", "The call did not run, as the policy denies it:"],
  invalid: ["failed", "The call did not run, as its arguments were refused:"],
  over_budget: ["failed", "The call did not run, as it is over budget:"],
  unknown: ["failed", "The call was cut off, and may have had its effect."],
  held: ["failed", "The call has not run. It waits for a higher cap."],
  following: ["", "The call waits for the result of an identical one."],
  running: ["running", "The call has started, and has no result yet."],
  suspended: ["waiting", "The call has started, and is suspended."],
};
const endings = ["done", "failed", "rejected", "denied", "invalid", "over_budget", "unknown"];

export const hasEnded = (record) => endings.includes(record.outcome?.status);

export function verdictPill(record) {
  const verdict = record.expired ? "expired" : { accept: "accepted", edit: "edited", reject: "rejected" }[record.decision?.action] ?? "answered";
  // An acceptance is green only once its call has run.
  const tone = record.call && verdict !== "rejected" ? outcomes[record.outcome?.status]?.[0] ?? "" : verdict;
  return pill(tone, verdict);
}

export const whoAndWhen = (record) => h("span", { class: "who" }, record.by && ["by ", h("b", null, record.by), ", "], exactly(record.at));

export function outcomeOf(record) {
  if (!record.call) return null;
  const { status, error } = record.outcome ?? {};
  const [tone, words] = outcomes[status] ?? ["", "The call has not started."];
  return h("span", { class: `outcome ${tone}` }, words, words.endsWith(":") && ` ${sentence(error ?? "no reason was given")}`);
}
