// What is left of a budget.
import { h } from "./dom.js";

// An amount past 2^53 arrives as raw JSON.
const amount = (n) => BigInt(JSON.stringify(n ?? 0));

const room = (account, unit) => amount(account.caps[unit]) - amount(account.used?.[unit]);

// A card shows only what is capped. "Used" would count the call that still waits.
export const budgetView = (usage) => meters({}, usage?.accounts ?? []);
export const accountView = (account) => meters(account.used ?? {}, [account]);

// meters shows each capped unit under the cap that has the least room, and then the rest of used.
function meters(used, accounts) {
  const units = [...new Set([...accounts.flatMap((a) => Object.keys(a.caps ?? {})), ...Object.keys(used)])];
  return units.length > 0 && h("dl", { class: "budget" }, units.map((unit) => {
    const [tightest] = accounts.filter((a) => Object.hasOwn(a.caps ?? {}, unit)).sort((a, b) => Number(room(a, unit) - room(b, unit)));
    if (!tightest) return h("div", null, h("dt", null, unit), h("dd", null, `${amount(used[unit]).toLocaleString("en")} used`));
    const [cap, left] = [amount(tightest.caps[unit]), room(tightest, unit) > 0n ? room(tightest, unit) : 0n];
    const bar = h("span");
    bar.style.width = `${cap > 0n && left > 0n ? Number((100n * left) / cap) : 0}%`;
    return h("div", { class: left * 5n <= cap && "low" }, h("dt", null, unit),
      h("dd", null, h("b", null, left.toLocaleString("en")), h("span", { class: "cap" }, ` of ${cap.toLocaleString("en")}`), " left", h("span", { class: "meter" }, bar)));
  }));
}
