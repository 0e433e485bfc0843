// Messages, with their calls, results, files and sub-agents in place.
import { get, parse } from "./api.js";
import { block, button, count, duration, exactly, fold, h, muted } from "./dom.js";
import { took } from "./tasks.js";
import { spendText } from "./turns.js";
import { valueView } from "./value.js";

const images = ["image/png", "image/jpeg", "image/gif", "image/webp"];

// A file is saved and never opened, so that nothing in it runs on this page's origin.
function save(file) {
  const url = URL.createObjectURL(new Blob([Uint8Array.from(atob(file.data), (c) => c.charCodeAt(0))], { type: "application/octet-stream" }));
  h("a", { href: url, download: file.name || "file" }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}

const fileView = (file) => h("figure", { class: "file" },
  file.data && images.includes(file.media_type) && h("img", { src: `data:${file.media_type};base64,${file.data}`, alt: file.name ?? "" }),
  h("figcaption", null, file.name ?? "A file", h("span", { class: "muted" }, ` · ${file.media_type} `), file.data ? button("save", "Save", () => save(file), "link") : file.url));

function argumentsView(text) {
  try {
    return valueView(parse(text || "{}"));
  } catch {
    return valueView(text);
  }
}

const resultView = (r) => h("div", { class: `result${r.is_error ? " error" : ""}` },
  h("span", { class: "kind" }, r.is_error ? "Error" : "Result"), valueView(r.text), r.files?.map(fileView));

async function promptView(thread, turn) {
  const p = await get("prompt", { thread, run: turn.run, turn: turn.number });
  const tools = p.tools?.map((t) => block(t.name, null, t.description && muted(t.description), t.schema && valueView(t.schema)));
  return [p.system ? h("div", { class: "message system" }, h("header", null, h("b", null, "System prompt")), h("p", { class: "text" }, p.system)) : muted("No system prompt."),
    tools && fold(count(tools.length, "tool"), () => tools), p.output && fold("The answer's schema", () => valueView(p.output)),
    p.partial && muted("The first messages went with a run that was pruned."), transcript(p.messages ?? []).map((item) => messageView(thread, item))];
}

const turnView = (thread, turn) => h("div", { class: "turn" },
  turn.error && h("p", { class: "problem" }, `Attempt ${turn.attempt ?? 1} failed: ${turn.error}`),
  turn.objection && h("p", { class: "problem" }, `Sent back: ${turn.objection}`),
  fold([h("span", null, "Prompt"), h("span", { class: "muted" }, [turn.reply.model, spendText([turn]), duration(took(turn))].filter(Boolean).map((s) => ` · ${s}`))],
    () => promptView(thread, turn), { "data-act": "prompt" }));

// transcript pairs each message with its turns, and each call with its result and with
// the turns of the agents that ran inside it. It takes from turns all that it places.
export function transcript(messages, turns = new Set()) {
  const byMessage = Map.groupBy(turns, (t) => t.message_id);
  const byCall = Map.groupBy([...turns].filter((t) => t.call_id), (t) => JSON.stringify([t.run, t.call_id]));

  function itemOf(message) {
    const own = byMessage.get(message.id) ?? [];
    for (const t of own) turns.delete(t);
    const last = own.at(-1);
    return { message, turns: own, calls: (message.calls ?? []).map((call) => ({ call, inside: last ? inside(call, last) : [] })), results: [] };
  }

  // A model may use a call's ID twice. The call's key parts those, and the first one after the reply is its own.
  function inside(call, asking) {
    const later = (byCall.get(JSON.stringify([asking.run, call.id])) ?? []).filter((t) => turns.has(t) && t.number > asking.number);
    return replies(later.filter((t) => t.call_key === later[0].call_key));
  }

  const replies = (some) => some.flatMap((t) => (turns.has(t) ? itemOf({ ...byMessage.get(t.message_id).at(-1).reply.message, id: t.message_id, role: "assistant", author: t.author }) : []));

  const items = [];
  const open = new Map(); // calls, by their ID
  for (const message of messages) {
    const item = itemOf(message);
    for (const result of message.results ?? []) {
      if (open.has(result.call_id)) open.get(result.call_id).result = result;
      else item.results.push(result);
    }
    for (const c of item.calls) open.set(c.call.id, c);
    if (message.role !== "tool" || item.results.length) items.push(item);
  }
  items.unplaced = (wanted) => replies([...turns].filter(wanted));
  return items;
}

const callView = (thread, { call, result, inside }) => h("div", { class: "call", "data-call": call.id },
  h("h3", null, call.name), argumentsView(call.arguments),
  inside.length > 0 && h("div", { class: "inside" }, inside.map((item) => messageView(thread, item))), result && resultView(result));

export function messageView(thread, { message: m, turns, calls, results }) {
  return h("article", { class: `message ${["user", "assistant", "system"].includes(m.role) ? m.role : ""}`, "data-message": m.id },
    h("header", null, h("b", null, m.author ?? m.role), m.time && exactly(m.time)),
    m.files?.map(fileView), m.reasoning && fold("Reasoning", () => h("p", { class: "text muted" }, m.reasoning)),
    m.text && h("p", { class: "text" }, m.text), calls.map((c) => callView(thread, c)), results.map(resultView), turns.map((t) => turnView(thread, t)));
}
