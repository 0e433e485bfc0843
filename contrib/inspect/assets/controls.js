// Buttons that set a thread going, or stop it.
import { post, session } from "./api.js";
import { button, dialog, muted, sentence, toast } from "./dom.js";

export function resumeButton(thread, label, style = "primary") {
  const el = button("resume", label, async () => {
    el.disabled = true;
    await post("resume", { thread: thread.id }, { head: thread.checkpoint }).catch((err) => toast(sentence(err.message), "bad"));
    el.disabled = false;
  }, style, style === "primary" && "play");
  return !session.user.read_only && el;
}

export function cancelButton(threadID, run, style) {
  const text = run.status === "queued" ? "It will not start." : "Its running nodes are cancelled. What it has stored stays.";
  const confirm = () => dialog(`Cancel run ${run.id}`, "Cancel the run", muted(text), () => post("cancel", { thread: threadID }, { run: run.id }));
  return !session.user.read_only && button("cancel-run", "Cancel run", confirm, style);
}
