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

// standingSize bounds the tokens in what every request of a loop holds besides messages.
func standingSize(system string, tools []*Tool) int {
	size := len(system)
	for _, t := range tools {
		size += framingTokens + len(t.spec.Name) + len(t.spec.Description) + len(t.spec.Schema)
	}
	return size
}

// inputBound bounds the tokens in req, the loop's next request.
func (l *loop) inputBound(req *Request) int {
	size := l.size - l.slack + framingTokens + len(req.System) - len(l.System) + len(req.OutputSchema)
	if len(req.Tools)+len(req.OutputSchema) > 0 {
		size += preambleTokens
	}
	return size
}

// learn takes in what the provider counted for t's request, with which the next one
// begins. The margin is for a model that is swapped during a pause.
func (l *loop) learn(t turn) {
	if t.InputSize == l.size && t.InputTokens > 0 && t.InputTokens < l.size { // the size differs after an edit
		l.slack = max(l.size-t.InputTokens-t.InputTokens/4, 0)
	}
}
