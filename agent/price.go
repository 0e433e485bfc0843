package agent

import (
	"cmp"
	"math"
	"math/big"

	"github.com/superstep/superstep/budget"
)

// A Price is what a model charges for a million tokens, in the unit of
// [budget.Cost]. If that is a millionth of a dollar, $3 is 3_000_000. The cost of
// each call is rounded up.
type Price struct {
	Input, Output int64
	// CachedInput is for input that was read from a cache. Zero stands for Input.
	CachedInput int64
}

func (p *Price) amounts(u Usage) budget.Amounts {
	amounts := budget.Amounts{budget.Tokens: 0}
	for _, tokens := range []int{u.InputTokens, u.OutputTokens} {
		amounts[budget.Tokens] += min(int64(tokens), math.MaxInt64/2)
	}
	if p == nil {
		return amounts
	}
	const million = 1_000_000
	cost := big.NewInt(million - 1)
	add := func(tokens int, price int64) {
		cost.Add(cost, new(big.Int).Mul(big.NewInt(int64(tokens)), big.NewInt(price)))
	}
	add(u.InputTokens-u.CachedTokens, p.Input)
	add(u.CachedTokens, cmp.Or(p.CachedInput, p.Input))
	add(u.OutputTokens, p.Output)
	if amounts[budget.Cost] = math.MaxInt64; cost.Div(cost, big.NewInt(million)).IsInt64() {
		amounts[budget.Cost] = cost.Int64()
	}
	return amounts
}

const (
	cappedMaxTokens = 8192 // the default limit under a cap, which needs some bound
	leastMaxTokens  = 16   // OpenAI refuses less
	framingTokens   = 16   // around a message, call, result or tool
	preambleTokens  = 600  // what a provider adds to explain tools or a schema
)

// messageSize bounds the tokens in m: no token is shorter than a byte.
func messageSize(m *Message) int {
	size := framingTokens + len(m.Text)
	for _, c := range m.Calls {
		size += framingTokens + len(c.ID) + len(c.Name) + len(c.Arguments)
	}
	for _, r := range m.Results {
		size += framingTokens + len(r.CallID) + len(r.Text)
	}
	for _, o := range m.Opaque {
		size += len(o.Data)
	}
	return size
}

// inputBound bounds the tokens in req, given the size of its messages.
func inputBound(req *Request, size int) int {
	size += framingTokens + len(req.System) + len(req.OutputSchema)
	for _, t := range req.Tools {
		size += framingTokens + len(t.Name) + len(t.Description) + len(t.Schema)
	}
	if len(req.Tools)+len(req.OutputSchema) > 0 {
		size += preambleTokens
	}
	return size
}
