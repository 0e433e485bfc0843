// A run's stream: which tasks have started, and models' replies as they arrive.
import { parse, queryOf, refresh } from "./api.js";

export function liveRun(thread, signal, onFrame) {
  let source, run, stored;
  const state = { tasks: null, notes: [], replies: new Map() };

  function close() {
    source?.close();
    [source, run, state.tasks] = [];
  }

  function onmessage(e) {
    const frame = parse(e.data);
    [state.tasks, state.notes] = [frame.tasks, frame.notes ?? []];
    for (const piece of frame.pieces ?? []) {
      const old = (!piece.fresh && state.replies.get(piece.message_id)) || { text: "", reasoning: "" };
      state.replies.set(piece.message_id, { ...piece, text: old.text + (piece.text ?? ""), reasoning: old.reasoning + (piece.reasoning ?? "") });
    }
    if (frame.stored !== stored) refresh();
    stored = frame.stored;
    onFrame();
  }

  // follow keeps a stream open for that run, or for none. A hidden tab holds no connection,
  // since a browser has few. A stream that breaks is opened again at the next call.
  state.follow = (id) => {
    if (id === run || signal.aborted) return;
    close();
    state.replies.clear();
    if (!id) return;
    run = id;
    source = Object.assign(new EventSource(`api/live?${queryOf({ thread, run })}`), { onmessage, onerror: close });
  };
  signal.addEventListener("abort", close);
  document.addEventListener("visibilitychange", close, { signal });
  return state;
}
