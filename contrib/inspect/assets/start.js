// Starting a run: a form made from a graph's inputs, or a message box for a chat.
import { link } from "./address.js";
import { post } from "./api.js";
import { dialog, fill, h, muted, sendOnEnter, sentence } from "./dom.js";
import { inputForm, typeOf } from "./form.js";

const isChat = (schema) => typeOf(schema) === "array" && ["role", "text", "calls", "results"].every((name) => schema.items?.properties?.[name]);

export const chatChannels = (inputs) => Object.entries(inputs?.properties ?? {}).filter(([, s]) => isChat(s)).map(([name]) => name);

const randomID = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (b) => b.toString(16).padStart(2, "0")).join("");
const said = (text) => (text.trim() ? [{ role: "user", text }] : undefined);

// starter returns a func that submits input. Sending the same input again, as after a
// lost reply, has the same key, and so starts no second run.
function starter() {
  let key, last;
  return async (thread, body) => {
    const now = JSON.stringify([thread, body]);
    if (now !== last) [key, last] = [randomID(), now];
    await post("start", { thread }, { ...body, key });
    last = undefined;
  };
}

function fieldsFor(inputs) {
  const [chat] = chatChannels(inputs);
  const others = Object.entries(inputs.properties ?? {}).filter(([name]) => name !== chat);
  const form = inputForm(others, inputs.required);
  if (!chat) return form;
  const message = h("textarea", { rows: 3, name: "message" });
  return {
    el: [h("label", { class: "field" }, "Message", message), others.length > 0 && h("details", { class: "fold" }, h("summary", null, "Other inputs"), form.el)],
    read: () => ({ ...form.read(), [chat]: said(message.value) }),
  };
}

// startDialog starts a run on the given thread, or else on one that the person names.
export function startDialog(graphs, { thread, prefix = "" }) {
  const id = h("input", { type: "text", name: "thread", required: true, value: thread ?? prefix + randomID() });
  const fields = h("div", { class: "cards" });
  const choice = h("select", { name: "graph", onchange: () => choose() }, graphs.map((g, i) => h("option", { value: i }, g.name || "(no name)")));
  let form;
  function choose() {
    form = fieldsFor(graphs[choice.value].inputs);
    fill(fields, form.el);
  }
  choose();
  const start = starter();
  const body = [graphs.length > 1 && h("label", { class: "field" }, "Graph", choice), !thread && h("label", { class: "field" }, "Thread", id),
    fields];
  dialog("Start a run", "Start", body, async () => {
    await start(id.value, { graph: graphs[choice.value].name, input: form.read() });
    location.hash = link("thread", { id: id.value });
  });
}

const drafts = new Map(); // by thread

export function messageBox(thread, channel) {
  const start = starter();
  const text = h("textarea", { rows: 2, "aria-label": "Message", placeholder: "Send a message", oninput: () => drafts.set(thread, text.value) });
  const send = h("button", { class: "primary", "data-act": "send" }, "Send");
  const problem = h("p", { class: "problem", role: "alert" });
  text.value = drafts.get(thread) ?? "";
  const onsubmit = async (e) => {
    e.preventDefault();
    if (!said(text.value) || send.disabled) return;
    [send.disabled, text.readOnly] = [true, true];
    try {
      await start(thread, { input: { [channel]: said(text.value) } });
      text.value = "";
      drafts.delete(thread);
      fill(problem);
    } catch (err) {
      fill(problem, sentence(err.message));
    }
    [send.disabled, text.readOnly] = [false, false];
  };
  return h("form", { class: "composer", onsubmit, onkeydown: sendOnEnter }, problem, h("div", null, text, send));
}
