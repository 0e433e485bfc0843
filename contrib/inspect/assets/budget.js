// What is left of a budget.
import { h } from "./dom.js";

// An amount past 2^53 arrives as raw JSON.
const amount = (n) => BigInt(JSON.stringify(n ?? 0));

export function budgetView(usage) {
  const capped = Object.keys(usage?.left ?? {});
  const units = [...capped, ...Object.keys(usage?.used ?? {}).filter((unit) => !capped.includes(unit))];
  return units.length > 0 && h("dl", { class: "budget" }, units.map((unit) => {
    if (!capped.includes(unit)) return h("div", null, h("dt", null, unit), h("dd", null, `${amount(usage.used[unit]).toLocaleString("en")} used`));
    const left = amount(usage.left[unit]);
    // The cap that binds is that of the account with the least room.
    const room = (a) => amount(a.caps[unit]) - amount(a.used?.[unit]);
    const [tightest] = (usage.accounts ?? []).filter((a) => a.caps?.[unit] != null && room(a) <= left);
    const cap = tightest ? amount(tightest.caps[unit]) : left + amount(usage.used?.[unit]);
    const bar = h("span");
    bar.style.width = `${cap > 0n && left > 0n ? Number((100n * left) / cap) : 0}%`;
    return h("div", { class: left * 5n <= cap && "low" }, h("dt", null, unit),
      h("dd", null, h("b", null, left.toLocaleString("en")), h("span", { class: "cap" }, ` of ${cap.toLocaleString("en")}`), " left", h("span", { class: "meter" }, bar)));
  }));
}
