// What model calls used.

const amount = (n) => BigInt(JSON.stringify(n ?? 0));
const total = (turns, of) => turns.reduce((sum, t) => sum + amount(of(t)), 0n);

const inputOf = (turns) => total(turns, (t) => t.reply.usage?.input_tokens);
const outputOf = (turns) => total(turns, (t) => t.reply.usage?.output_tokens);
const reported = (turns) => inputOf(turns) + outputOf(turns);
// A turn whose model reported nothing counts as what the budget was charged for it.
export const tokensOf = (turns) => turns.reduce((sum, t) => sum + (reported([t]) || amount(t.charged?.tokens)), 0n);
export const costOf = (turns) => total(turns, (t) => t.charged?.cost);

export function spendText(turns) {
  const estimate = tokensOf(turns) ? `${tokensOf(turns).toLocaleString("en")} tokens charged, none reported` : "tokens not reported";
  const tokens = reported(turns) ? `${inputOf(turns).toLocaleString("en")} in, ${outputOf(turns).toLocaleString("en")} out` : estimate;
  return costOf(turns) ? `${tokens} · cost ${costOf(turns).toLocaleString("en")}` : tokens;
}
