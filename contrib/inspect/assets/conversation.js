// A thread's conversations, with replies as they arrive.
import { get, refresh, session } from "./api.js";
import { button, count, empty, fill, h, instant, onChange, sync } from "./dom.js";
import { messageView, transcript } from "./messages.js";
import { messageBox } from "./start.js";

const batch = 100;

function arriving() {
  const [author, reasoning, text] = [h("b"), h("p", { class: "text muted" }), h("p", { class: "text" })];
  const el = h("article", { class: "message assistant arriving" }, h("header", null, author, h("span", null, "writing…")), reasoning, text);
  el.update = onChange((reply) => {
    fill(author, reply.author, reply.call_id && " (inside a call)");
    fill(reasoning, reply.reasoning);
    fill(text, reply.text);
  });
  return el;
}

export function conversation(thread, inner) {
  let last = batch;
  let loaded;
  let stored = new Set(); // the IDs of the messages and turns that have been read
  const [list, live, box] = [h("div", { class: "messages" }), h("div", { class: "messages" }), h("div")];
  const scroller = h("div", { class: "scroll" }, list, live);
  const el = h("div", { class: "conversation" }, scroller, box);

  // A reader at the end stays there as more arrives. One who has scrolled up is left alone.
  function keepingEnd(draw) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    draw();
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  function showEarlier() {
    last += batch;
    refresh();
  }

  function rowsOf(view, { base, until }) {
    const turns = new Set(view.turns);
    const rows = [];
    const add = (item) => rows.push({ key: JSON.stringify(item), make: () => messageView(thread, item) });
    const heading = (text) => rows.push({ key: text, make: () => h("h2", null, text) });
    for (const chat of view.chats) {
      if (view.chats.length > 1) heading(chat.channel);
      if (chat.earlier) rows.push({ key: `${chat.channel} ${chat.earlier}`, make: () => button("earlier", `Show earlier (${count(chat.earlier, "message")})`, showEarlier, "link") });
      transcript(chat.messages, turns).forEach(add);
    }
    const here = (t) => t.run === view.run && base.every((node, i) => t.path?.[i] === node) && !(instant(t.ended) > until);
    const others = view.chats.some((chat) => chat.earlier) ? [] : transcript([], turns).unplaced(here);
    if (others.length && view.chats.length) heading("Other model calls in this run");
    others.forEach(add);
    if (!rows.length) rows.push({ key: "none", make: () => empty("dot", "No conversation", "Messages and model calls appear here.") });
    // Two messages may be alike in everything.
    const seen = new Map();
    return rows.map((row) => ({ ...row, key: `${seen.set(row.key, (seen.get(row.key) ?? 0) + 1).get(row.key)} ${row.key}` }));
  }

  el.showLive = (replies) => keepingEnd(() =>
    sync(live, [...replies.values()].filter((r) => !stored.has(r.message_id)), (r) => r.message_id, arriving));

  const drawBox = onChange((channel) => fill(box, channel && !session.user.read_only && messageBox(thread, channel)));

  el.update = async ({ checkpoint, version, channel, base, until }) => {
    drawBox(channel);
    const key = JSON.stringify([checkpoint, version, last]);
    if (key === loaded || !checkpoint) return;
    const view = await get("conversation", { thread, in: inner, checkpoint, last });
    stored = new Set(view.turns.filter((t) => !t.error).map((t) => t.message_id));
    keepingEnd(() => sync(list, rowsOf(view, { base, until }), (row) => row.key, (row) => row.make()));
    loaded = key;
  };
  return el;
}
