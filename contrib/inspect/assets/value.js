// Showing and editing JSON values.
import { parse } from "./api.js";
import { count, escapeUnseen, h } from "./dom.js";

const batch = 50;
const longText = 600;

export const isTree = (v) => v !== null && typeof v === "object" && !JSON.isRawJSON(v);

function leaf(v, whole) {
  if (typeof v !== "string") return h("span", { class: "literal" }, JSON.stringify(v));
  const el = h("span", { class: "string" }, v);
  if (whole || v.length <= longText) return el;
  const more = h("button", { type: "button", class: "link", onclick: () => part.replaceWith(el) }, `Show all ${count(v.length, "character")}`);
  const part = h("span", null, h("span", { class: "string" }, v.slice(0, longText), "…"), " ", more);
  return part;
}

function row(key, v, options, depth) {
  const name = h("span", { class: "key" }, key);
  const size = isTree(v) && Object.keys(v).length;
  if (!size) return h("div", { class: "row" }, name, leaf(v, options.whole));
  const said = typeof v.role === "string" && `${v.role}${typeof v.text === "string" ? `: ${v.text.replace(/^(.{40}).+/su, "$1…")}` : ""}`;
  const open = options.whole || (!said && depth < 2 && size <= 8);
  const el = h("details", { open }, h("summary", null, name, h("span", { class: "muted" }, said || count(size, Array.isArray(v) ? "item" : "field"))));
  const expand = () => el.children.length === 1 && el.append(tree(v, options, depth + 1));
  if (open) expand();
  el.addEventListener("toggle", expand);
  return el;
}

function tree(v, options, depth) {
  const keys = Object.keys(v);
  const el = h("div", { class: "tree" });
  const add = (from) => {
    const to = options.whole ? keys.length : from + batch;
    for (const key of keys.slice(from, to)) el.append(row(depth === 0 && options.first ? Number(key) + options.first : key, v[key], options, depth));
    if (to >= keys.length) return;
    const onclick = (e) => {
      e.target.remove();
      add(to);
    };
    el.append(h("button", { type: "button", class: "link", onclick }, `Show more (${count(keys.length - to, "other")})`));
  };
  add(0);
  return el;
}

// valueView shows a value. Large ones are folded and drawn on demand, unless
// options.whole is set: nothing that is being approved may be out of sight.
// options.first is the index of an array's first item.
export const valueView = (v, options = {}) =>
  h("div", { class: "value" }, isTree(v) && Object.keys(v).length ? tree(v, options, 0) : leaf(v, options.whole));

// jsonEditor returns a text area, and a func that reads it or says what is wrong.
export function jsonEditor(label, v) {
  const text = escapeUnseen(JSON.stringify(v, null, 2));
  const area = h("textarea", { class: "code", spellcheck: "false", rows: Math.min(16, text.split("\n").length + 2) });
  area.value = text;
  const read = () => {
    try {
      return parse(area.value.trim());
    } catch (err) {
      throw new Error(`that is not valid JSON: ${err.message}`);
    }
  };
  return [h("label", { class: "field" }, label, area), read];
}

const signed = (kind, sign, label) => (v, options) =>
  h("div", { class: kind }, h("span", { class: "sign", role: "img", "aria-label": label }, sign), valueView(v, options));

export const removed = signed("removed", "−", "Before");
export const added = signed("added", "+", "After");
