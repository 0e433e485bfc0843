// What model calls used.

const amount = (n) => BigInt(JSON.stringify(n ?? 0));
const total = (turns, of) => turns.reduce((sum, t) => sum + amount(of(t)), 0n);

const inputOf = (turns) => total(turns, (t) => t.reply.usage?.input_tokens);
const outputOf = (turns) => total(turns, (t) => t.reply.usage?.output_tokens);
export const tokensOf = (turns) => inputOf(turns) + outputOf(turns);
export const costOf = (turns) => total(turns, (t) => t.charged?.cost);

export function spendText(turns) {
  const tokens = tokensOf(turns) ? `${inputOf(turns).toLocaleString("en")} in, ${outputOf(turns).toLocaleString("en")} out` : "tokens not reported";
  return costOf(turns) ? `${tokens} · cost ${costOf(turns).toLocaleString("en")}` : tokens;
}
