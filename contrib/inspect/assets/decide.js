// Sending decisions. The server takes none while their thread runs, so the page
// holds them until it is free, and says that they are not yet recorded.
import { get, post, refresh } from "./api.js";
import { sentence, toast } from "./dom.js";

export const unsent = new Set(); // of questions' IDs
export const refusals = new Map(); // a question's ID, to why its held decision failed

addEventListener("beforeunload", (e) => unsent.size && e.preventDefault());

const announce = (what, result) => toast(result.resumed ? `${what}. The run goes on.` : `${what}, but ${result.note}.`);

// An error with no code is not the API's: the server is away, and may come back.
const passing = (err) => err.code === "busy" || err.code === "closed" || !err.code;

// decide reports whether the answers were recorded at once.
export async function decide(what, thread, answers) {
  for (const { id } of answers) refusals.delete(id);
  try {
    announce(what, await post("answer", thread, { answers }));
    return true;
  } catch (err) {
    if (err.code !== "busy") throw err;
    toast("Not recorded yet: the thread is busy. Keep this page open.");
    hold(what, thread, answers);
    return false;
  }
}

async function hold(what, thread, answers) {
  for (const { id } of answers) unsent.add(id);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    try {
      // A refused post keeps one of the browser's few connections for seconds.
      if ((await get("thread", { thread })).leased) continue;
      announce(what, await post("answer", thread, { answers }));
    } catch (err) {
      if (passing(err)) continue;
      // The first answer may be this one, if only the response to it was lost.
      const why = err.code === "already_answered" ? err.message : `your decision was not recorded: ${err.message}`;
      for (const { id } of answers) refusals.set(id, why);
      toast(sentence(why), "bad");
    }
    break;
  }
  for (const { id } of answers) unsent.delete(id);
  refresh();
}
