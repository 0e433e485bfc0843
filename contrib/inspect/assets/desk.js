// A list of cards in which nothing moves under the pointer. New cards go last, and a
// card stays, at no less than its height, until it is dismissed.
import { link } from "./address.js";
import { get, post, refresh } from "./api.js";
import { card } from "./card.js";
import { resumeButton } from "./controls.js";
import { block, button, count, dialog, fill, h, muted, nodePath, onChange, sentence } from "./dom.js";
import { valueView } from "./value.js";

// A card that has just appeared or moved takes no click for this many milliseconds.
const settling = 700;
const idsPerRequest = 100;

// Desks outlast their views, so that Back finds cards and typing as they were left.
const desks = new Map();
export const clearDesks = () => desks.clear();

export function deskFor(key, options = {}) {
  if (!desks.has(key)) desks.set(key, desk(options));
  return desks.get(key);
}

// noticesOf lists what a thread needs a person for, other than its questions. A question's
// card says itself that its thread needs a resume.
function noticesOf(t, hasCard) {
  if (t.problem) return [{ kind: "Unreadable", text: sentence(t.problem) }];
  if (t.breakpoints && t.status === "paused") {
    return [{ kind: "Breakpoint", action: "Continue", text: t.breakpoints.map((b) => `Paused ${b.after ? "after" : "before"} ${nodePath(b)}.`).join(" ") }];
  }
  return t.stalled && !hasCard ? [{ kind: "Needs a resume", action: "Resume", text: "This thread has work to do, but nothing is running it." }] : [];
}

function hold(c) {
  c.classList.add("moving");
  clearTimeout(c.timer);
  c.timer = setTimeout(() => c.classList.remove("moving"), settling);
}

function noticeCard(threadID, notice, { heading, dismiss }) {
  const controls = h("div", { class: "actions" });
  const el = h("article", { class: "card notice", tabindex: "-1" },
    h("header", null, h("span", { class: "kind" }, notice.kind), h("span", { class: "muted" }, heading)), h("p", null, notice.text), controls);
  el.show = onChange((checkpoint) => {
    hold(el); // A loop may be back at the same breakpoint before a second tap lands.
    el.classList.toggle("settled", checkpoint === null);
    if (checkpoint !== null) fill(controls, notice.action && resumeButton({ id: threadID, checkpoint }, notice.action));
    else fill(controls, h("span", { class: "words muted" }, "It no longer waits for this."), button("dismiss", "Dismiss", dismiss));
  });
  return el;
}

function desk({ withLinks }) {
  const cards = new Map(); // of questions
  const notices = new Map();
  const list = h("div", { class: "cards" });
  const more = h("div");
  const tidy = button("dismiss-all", "Dismiss all that are settled", () => list.querySelectorAll(":scope > .settled").forEach(remove), "link");
  const el = h("div", { class: "cards desk" }, list, more, tidy);
  const sizes = new ResizeObserver(steady);

  // steady runs between layout and paint, so no click can land on a card that it has not seen.
  function steady() {
    if (!el.isConnected) return;
    for (const c of list.children) {
      if (c.matches(".settled")) continue;
      const top = c.lastChild.offsetTop; // of its controls
      if (top !== c.restingAt) hold(c);
      c.restingAt = top;
    }
  }

  function place(map, key, c) {
    map.set(key, c);
    c.forget = () => map.delete(key);
    list.append(c);
    sizes.observe(c);
  }

  // Focus goes to the next card, not to its Accept, so a second Enter approves nothing.
  function remove(c) {
    const next = c.nextElementSibling ?? c.previousElementSibling ?? document.getElementById("main");
    if (c.contains(document.activeElement)) next.focus({ preventScroll: true });
    sizes.unobserve(c);
    c.forget();
    c.remove();
    steady();
    refresh();
  }

  const acceptable = (threadID) => [...cards.values()].filter((c) => c.threadID === threadID && c.acceptable());

  // The dialog shows the very calls that it accepts, whatever comes or goes behind it.
  function acceptAll(threadID) {
    const questions = acceptable(threadID).map((c) => c.question);
    const calls = questions.map(({ approval: { call } }) => block(call.name, null, valueView(call.args ?? {}, { whole: true })));
    dialog(`Accept ${count(questions.length, "call")}`, "Accept these", [calls, muted("A call that you began to edit or reject is left out.")],
      () => post("answer", { thread: threadID }, { answers: questions.map(({ id }) => ({ id, value: { action: "accept" } })) }));
  }

  const headingOf = (id, end) => withLinks && [h("a", { class: "thread-link", href: link("thread", { id }) }, id), end];

  function addQuestions(t) {
    for (const q of (t.interrupts ?? []).filter((q) => !q.wait)) {
      const key = JSON.stringify([t.id, q.id]);
      if (cards.has(key)) continue;
      const c = card(t.id, q, { heading: headingOf(t.id, " · "), dismiss: () => remove(c), acceptAll: () => acceptAll(t.id) });
      place(cards, key, c);
    }
  }

  // A thread past the end of a full page has not been read, so its notice stays as it is.
  function updateNotices({ threads, next }) {
    const current = new Map();
    const followed = new Set([...cards.values()].filter((c) => !c.isFinal()).map((c) => c.threadID));
    for (const t of threads) {
      for (const notice of noticesOf(t, followed.has(t.id))) {
        const key = JSON.stringify([t.id, notice]);
        current.set(key, t.checkpoint);
        if (notices.has(key)) continue;
        const c = noticeCard(t.id, notice, { heading: headingOf(t.id), dismiss: () => remove(c) });
        place(notices, key, Object.assign(c, { threadID: t.id }));
      }
    }
    for (const [key, c] of notices) {
      if (current.has(key) || !next || c.threadID <= next) c.show(current.get(key) ?? null);
    }
  }

  // follow reads what has become of cards of one thread.
  async function follow(threadID, some) {
    const takers = some.map((c) => c.reading());
    const { thread, fates } = await get("questions", { thread: threadID, id: some.map((c) => c.question.id) }).catch((err) => {
      if (err.code !== "not_found") throw err;
      return { thread: { id: threadID }, fates: {} };
    });
    some.forEach((c, i) => takers[i](thread, fates[c.question.id] ?? {}));
  }

  const drawMore = onChange((n) => fill(more, n > 0 && muted(`${count(n, "more question")} will appear as these are answered.`)));

  // update takes a func that reads the threads to show, and returns what that returned.
  el.update = async (read) => {
    const takers = new Map([...cards.values()].map((c) => [c, c.reading()]));
    const result = await read();
    const listed = new Map(result.threads.flatMap((t) => (t.interrupts ?? []).map((q) => [JSON.stringify([t.id, q.id]), [t, { pending: q }]])));
    result.threads.forEach(addQuestions);
    updateNotices(result);
    const unlisted = [];
    for (const [key, c] of cards) {
      if (listed.has(key)) (takers.get(c) ?? c.reading())(...listed.get(key));
      else if (!c.isFinal()) unlisted.push(c);
    }
    for (const [threadID, all] of Map.groupBy(unlisted, (c) => c.threadID)) {
      for (let i = 0; i < all.length; i += idsPerRequest) await follow(threadID, all.slice(i, i + idsPerRequest));
    }
    for (const own of Map.groupBy(cards.values(), (c) => c.threadID).values()) {
      const open = own.filter((c) => c.acceptable());
      for (const c of own) c.offerAll(c === open[0] ? open.length : 0);
    }
    drawMore(result.threads.reduce((sum, t) => sum + t.waiting - (t.interrupts ?? []).filter((q) => !q.wait).length, 0));
    tidy.hidden = list.querySelectorAll(":scope > .settled").length < 2;
    return result;
  };
  // sitBelow tells the desk of an element whose changes of height move its cards.
  el.sitBelow = (above, signal) => {
    sizes.observe(above);
    signal.addEventListener("abort", () => sizes.unobserve(above));
  };
  el.isEmpty = () => !list.firstChild;
  tidy.hidden = true;
  return el;
}
