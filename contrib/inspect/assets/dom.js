// Building elements. Every string becomes a text node, never markup.

// Controls, and characters that reorder or hide text, could disguise what is
// being approved. The two joiners stay, since scripts and emoji need them.
const unseen = /(?![\n\t\u200c\u200d]|\r\n)[\p{Cc}\p{Cf}\u2028\u2029]/gu;

export const visible = (text) =>
  String(text).replace(unseen, (c) => `⟨U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);

// escapeUnseen does the same for JSON in an editor, without changing its value.
export const escapeUnseen = (json) =>
  json.replace(unseen, (c) => c.split("").map((u) => "\\u" + u.charCodeAt(0).toString(16).padStart(4, "0")).join(""));

const nodes = (children) =>
  children.flat(Infinity).filter((c) => c !== false && c != null && c !== "").map((c) => (c instanceof Node ? c : visible(c)));

function build(el, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) el.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) el.setAttribute(name, value === true ? "" : value);
  }
  el.append(...nodes(children));
  return el;
}

export const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const fill = (el, ...children) => el.replaceChildren(...nodes(children));

// sync makes el's children stand for items. It keeps the element of an item whose
// key it has seen, so that focus and typing survive a refresh.
export function sync(el, items, keyOf, make) {
  const old = new Map([...el.children].map((child) => [child.dataset.key, child]));
  const wanted = items.map((item) => {
    const key = String(keyOf(item));
    const child = old.get(key) ?? make(item);
    old.delete(key);
    child.dataset.key = key;
    child.update?.(item);
    return child;
  });
  for (const child of old.values()) child.remove();
  let at = el.firstElementChild;
  for (const child of wanted) {
    if (child === at) at = at.nextElementSibling;
    else el.insertBefore(child, at);
  }
}

// onChange returns a func that calls draw only with arguments that differ from the last.
export function onChange(draw) {
  let last;
  return (...args) => {
    const now = JSON.stringify(args);
    if (now !== last) draw(...args);
    last = now;
  };
}

export const shapes = {
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8M12 4l-8 8",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  spin: "M13.5 8A5.5 5.5 0 1 1 8 2.5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
  dot: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z",
  pencil: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  fork: "M5 2.5v11M5 10.5c0-3.5 6.5-1.5 6.5-7M9.5 5l2-2 2 2",
  back: "M10 3L5 8l5 5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  target: "M8 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM8 1.5v4M8 10.5v4M1.5 8h4M10.5 8h4",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5 5.8 5.8 0 1 0 13.5 9.5z",
  again: "M13 8a5 5 0 1 1-1.5-3.5M13 2.5V5h-2.5",
  aside: "M3 3v4a3 3 0 0 0 3 3h7M10 7l3 3-3 3",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
};

export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: shapes[name] }));

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// lazily puts off making a formatter, which loads a locale's data, until one is needed.
export function lazily(make) {
  let made;
  return () => (made ??= make());
}

function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  for (const [unit, size] of [["day", 86400], ["hour", 3600], ["minute", 60]]) {
    const n = Math.trunc(Math.abs(seconds) / size);
    if (n > 0) return seconds > 0 ? `in ${count(n, unit)}` : `${count(n, unit)} ago`;
  }
  return seconds > 5 ? "in under a minute" : "just now";
}

const stamp = lazily(() => new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric",
  hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" }));

// withExactTime gives an element's attributes the time as a tooltip, once the pointer comes.
export const withExactTime = (time) => ({ onpointerenter: (e) => (e.target.title = stamp().format(new Date(time))) });

export const when = (time) => h("time", { datetime: time, ...withExactTime(time) }, relative(time));

export const exactly = (time) => h("time", { class: "exact", datetime: time, title: time }, stamp().format(new Date(time)));

// instant is Date.parse with the digits past the millisecond, which order quick steps.
export const instant = (time) => Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);

export function duration(ms) {
  if (ms < 1) return "<1\u00a0ms";
  if (ms < 1000) return `${Math.round(ms)}\u00a0ms`;
  if (ms < 120000) return `${(ms / 1000).toFixed(1)}\u00a0s`;
  return ms < 7200000 ? `${Math.round(ms / 60000)}\u00a0min` : `${(ms / 3600000).toFixed(1)}\u00a0h`;
}

export const muted = (...text) => h("p", { class: "muted" }, text);
export const nodePath = (at) => [...(at.path ?? []), at.node].join(" › ");
export const block = (name, aside, ...body) => h("section", { class: "channel" }, h("header", null, h("h3", null, name), aside), body);

export const button = (act, label, onclick, style, shape) =>
  h("button", { type: "button", class: style, "data-act": act, onclick: single(onclick) }, shape && icon(shape), label);

// fold draws its body, which may have to be fetched, when it is first opened.
export function fold(summary, load, attributes) {
  const body = h("div", { class: "cards" });
  let loaded;
  const ontoggle = async () => {
    if (loaded) return;
    loaded = true;
    try {
      fill(body, await load());
    } catch (err) {
      loaded = false;
      fill(body, h("p", { class: "problem" }, sentence(err.message)));
    }
  };
  return h("details", { class: "fold", ontoggle, ...attributes }, h("summary", null, summary), body);
}

export function refreshTimes() {
  for (const el of document.querySelectorAll("time:not(.exact)")) el.textContent = relative(el.dateTime);
}

// A running thread that no one holds has lost its runner.
export function statusOf(thread) {
  if (thread.sleeping) return "sleeping";
  return thread.status === "running" && !thread.leased ? "crashed" : thread.status;
}

export const pill = (status, label = status) => h("span", { class: `pill ${status}` }, h("span", null, label));

export const empty = (shape, title, text) => h("div", { class: "empty" }, icon(shape), h("strong", null, title), h("p", null, text));

export function toast(text, kind = "") {
  const el = h("p", { class: `toast ${kind}` }, text);
  const all = document.getElementById("toasts");
  all.replaceChildren(el);
  setTimeout(() => el.remove(), kind ? 9000 : 4000);
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

// single ignores the second half of a double click.
const single = (onclick) => (e) => e.detail < 2 && onclick(e);

// arrows moves between the buttons of a list by keyboard, and presses them.
export function arrows(list, previous, next) {
  list.addEventListener("keydown", (e) => {
    const buttons = [...list.querySelectorAll("button")];
    const at = buttons.indexOf(e.target);
    const to = buttons[{ [previous]: at - 1, [next]: at + 1, Home: 0, End: buttons.length - 1 }[e.key]];
    if (!to) return;
    e.preventDefault();
    to.focus();
    to.click();
  });
}

// sendOnEnter lets Ctrl+Enter send a form from inside a text area.
export function sendOnEnter(e) {
  if (e.key === "Enter" && (e.ctrlKey || e.metaKey)) e.currentTarget.requestSubmit();
}

// dialog asks for confirmation. It stays open, with the reason, if submit fails.
export function dialog(title, action, body, submit) {
  const problem = h("p", { class: "problem", role: "alert" });
  const ok = h("button", { class: "primary" }, action);
  const onsubmit = async (e) => {
    e.preventDefault();
    if (ok.disabled) return;
    ok.disabled = true;
    try {
      await submit();
      el.close();
    } catch (err) {
      fill(problem, sentence(err.message));
    }
    ok.disabled = false;
  };
  const cancel = h("button", { type: "button", onclick: () => el.close() }, "Close");
  const el = h("dialog", { "aria-label": title, onclose: () => el.remove() },
    h("form", { onsubmit, onkeydown: sendOnEnter }, h("h2", null, title), body, problem, h("div", { class: "actions" }, cancel, ok)));
  document.body.append(el);
  el.showModal();
}
