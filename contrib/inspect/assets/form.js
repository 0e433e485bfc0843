// Forms made from a type's schema, in JSON Schema or in OpenAPI's words.
// A field is an element, and a func that reads it or throws an error in plain words.
import { parse } from "./api.js";
import { button, h, muted } from "./dom.js";
import { jsonEditor } from "./value.js";

const types = (schema) => [schema?.type ?? []].flat();
export const typeOf = (schema) => types(schema).find((t) => t !== "null");
const nullable = (schema) => Boolean(schema?.nullable) || types(schema).includes("null");

// blank is what a field reads when nothing has been put in it.
const blank = undefined;

const labelled = (label, control) => h("label", { class: "field" }, label, control);
const exact = (n) => BigInt(JSON.stringify(n));

function rangeOf(schema) {
  const [, unsigned, bits] = /^(u?)int(\d+)$/.exec(schema.format ?? "") ?? [];
  if (!bits) return [schema.minimum, schema.maximum].map((n) => (n == null ? null : exact(n)));
  const size = 1n << BigInt(bits);
  return unsigned ? [0n, size - 1n] : [-size / 2n, size / 2n - 1n];
}

// A number is read as text, since JavaScript would round a large one.
function numberField(schema, label) {
  const whole = typeOf(schema) === "integer";
  const input = h("input", { type: "text", inputmode: whole ? null : "decimal", placeholder: whole ? "A whole number" : "A number" });
  const read = () => {
    const text = input.value.trim().replace(/^\+/, "").replace(/^(-?)0+(?=\d)/, "$1").replace(/^(-?)\./, "$10.");
    if (!text) return blank;
    if (!whole) {
      if (!/^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) throw new Error(`“${label}” must be a number, such as 2.5`);
      return parse(text);
    }
    if (!/^-?\d+$/.test(text)) throw new Error(`“${label}” must be a whole number`);
    const [least, most] = rangeOf(schema);
    if (least != null && BigInt(text) < least) throw new Error(`“${label}” must be at least ${least.toLocaleString("en")}`);
    if (most != null && BigInt(text) > most) throw new Error(`“${label}” must be at most ${most.toLocaleString("en")}`);
    return parse(text);
  };
  return { el: labelled(label, input), read };
}

function choiceField(choices, label) {
  const select = h("select", null, h("option", { value: "" }, "Choose…"), choices.map(([text], i) => h("option", { value: i }, text)));
  return { el: labelled(label, select), read: () => (select.value === "" ? blank : choices[select.value][1]) };
}

function timeField(label) {
  const input = h("input", { type: "datetime-local" });
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return { el: labelled(`${label} (${zone})`, input), read: () => (input.value ? new Date(input.value).toISOString() : blank) };
}

function textField(label) {
  const area = h("textarea", { rows: 1 });
  return { el: labelled(label, area), read: () => (area.value.trim() ? area.value : blank) };
}

function jsonField(label) {
  const [el, read] = jsonEditor(`${label}, as JSON`, null);
  const area = el.querySelector("textarea");
  area.value = "";
  return { el, read: () => (area.value.trim() ? read() : blank) };
}

// need reads a field that must have a value, unless its type can be null.
function need(field, schema, label) {
  const value = field.read();
  if (value !== blank) return value;
  if (nullable(schema)) return null;
  throw new Error(`fill in “${label}”`);
}

// A member is a field of a struct. Leaving it out takes a tick, so that none is forgotten.
function memberField(schema, name, required) {
  const field = fieldFor(schema, name);
  if (required || nullable(schema)) return { el: field.el, read: () => need(field, schema, name), peek: field.read };
  const omit = h("input", { type: "checkbox", onchange: () => (field.el.inert = omit.checked) });
  return {
    el: h("div", { class: "member" }, field.el, h("label", { class: "tick" }, omit, "Leave empty")),
    read: () => (omit.checked ? blank : need(field, schema, name)),
    peek: () => (omit.checked ? null : field.read()),
  };
}

function structField(schema, label) {
  const members = Object.entries(schema.properties).map(([name, s]) => [name, memberField(s, name, schema.required?.includes(name))]);
  const read = () => {
    if (members.length && members.every(([, m]) => m.peek() === blank)) return blank;
    return Object.fromEntries(members.map(([name, m]) => [name, m.read()]));
  };
  return { el: h("fieldset", null, h("legend", null, label), members.map(([, m]) => m.el)), read };
}

function listField(schema, label) {
  const items = new Set();
  const rows = h("div", { class: "cards" });
  const add = () => {
    const item = fieldFor(schema.items, `${label}: item`);
    const row = h("div", { class: "member" }, item.el, button("remove-item", "Remove", () => {
      items.delete(item);
      row.remove();
    }, "link"));
    items.add(item);
    rows.append(row);
    row.querySelector("input, textarea, select")?.focus();
  };
  const read = () => {
    if (schema.maxItems && items.size > schema.maxItems) throw new Error(`“${label}” can have at most ${schema.maxItems} items`);
    if (!items.size) return blank;
    return [...items].map((item, i) => need(item, schema.items, `${label}: item ${i + 1}`));
  };
  return { el: h("fieldset", null, h("legend", null, label), rows, button("add-item", "Add an item", add, "link")), read };
}

export function choicesOf(schema) {
  if (typeOf(schema) === "boolean") return [["Yes", true], ["No", false]];
  return schema?.enum?.filter((v) => v !== null).map((v) => [v, v]);
}

function fieldFor(schema, label) {
  const type = typeOf(schema);
  if (choicesOf(schema)) return choiceField(choicesOf(schema), label);
  if (type === "integer" || type === "number") return numberField(schema, label);
  if (type === "string") return schema.format === "date-time" ? timeField(label) : textField(label);
  if (type === "array") return listField(schema, label);
  return schema?.properties ? structField(schema, label) : jsonField(label);
}

// answerForm is for a value that must be given.
export function answerForm(schema, label) {
  const field = fieldFor(schema, label);
  const read = () => {
    const value = field.read();
    if (value !== blank) return value;
    if (typeOf(schema) === "array") return [];
    throw new Error(`fill in “${label}”`);
  };
  return { el: field.el, read };
}

// inputForm is for a graph's input, in which any channel that is not required may be left out.
export function inputForm(channels, required = []) {
  const fields = channels.map(([name, schema]) => (required.includes(name)
    ? { name, ...answerForm(schema, name) } : { name, optional: true, ...fieldFor(schema, name) }));
  fields.sort((a, b) => Boolean(a.optional) - Boolean(b.optional));
  const hint = required.length ? `Only ${required.join(", ")} must be filled in.` : "An input that is left empty is not written.";
  return {
    el: h("div", { class: "cards" }, fields.map((f) => f.el), fields.some((f) => f.optional) && muted(hint)),
    read: () => Object.fromEntries(fields.map((f) => [f.name, f.read()])),
  };
}
