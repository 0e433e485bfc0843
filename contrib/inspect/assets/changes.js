// What a checkpoint changed. Each change applies to the result of the one before.
import { parse } from "./api.js";
import { block, h } from "./dom.js";
import { added, isTree, removed } from "./value.js";

const member = (v, key) => (isTree(v) && Object.hasOwn(v, key) ? v[key] : undefined);
const partOf = (v, path) => path.reduce(member, v);
const pick = (v, keys) => Object.fromEntries(Object.entries(isTree(v) ? v : {}).filter(([key]) => Object.hasOwn(keys, key)));

function applied(old, { op, at = 0, drop = 0, value }) {
  if (op === "set") return value;
  if (op === "append") return (old ?? value.slice(0, 0)).concat(value);
  if (op === "splice") return (old ?? []).toSpliced(at, drop, ...value);
  if (op === "put") return { ...old, ...value };
  return Object.fromEntries(Object.entries(old ?? {}).filter(([key]) => !Object.hasOwn(value, key)));
}

// changeView is given the part as it was, if that is known, how far earlier splices have shifted it, and its length.
function changeView(change, old, shift, length) {
  const { op, value, at = 0, drop = 0 } = change;
  const show = (label, ...body) => block([change.channel, ...(change.path ?? [])].join(" › "), h("span", { class: "muted" }, label), body);
  if (op === "append") return show("appended", added(value, { first: Array.isArray(value) && (old?.length ?? length) }));
  if (op === "set") return show("set", old !== undefined && removed(old), added(value));
  if (op === "splice") {
    return show(`changed at item ${at - shift}`, drop > 0 && Array.isArray(old) && removed(old.slice(at, at + drop), { first: at - shift }),
      value.length > 0 && added(value, { first: at }));
  }
  const replaced = pick(old, value);
  const any = Object.keys(replaced).length > 0;
  return op === "put" ? show("merged", any && removed(replaced), added(value)) : show("keys removed", removed(any ? replaced : value));
}

// changesView takes a brief checkpoint.
export function changesView(c, changes = c.changes ?? []) {
  const state = parse(JSON.stringify(c.before));
  const shifts = new Map();
  return changes.map((change) => {
    const path = [change.channel, ...(change.path ?? [])];
    const key = JSON.stringify(path);
    const known = Object.hasOwn(state, change.channel);
    const old = partOf(state, path);
    const shift = shifts.get(key) ?? 0;
    const view = changeView(change, old, shift, member(c.lengths, change.channel));
    if (change.op === "splice") shifts.set(key, shift + change.value.length - (change.drop ?? 0));
    const holder = partOf(state, path.slice(0, -1));
    if (known && isTree(holder)) Object.defineProperty(holder, path.at(-1), { value: applied(old, change), enumerable: true, writable: true, configurable: true });
    return view;
  });
}
