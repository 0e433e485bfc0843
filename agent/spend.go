package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"math/big"
	"slices"
	"sort"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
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

// A reservation is the most that one model call can cost, charged before it starts.
type reservation struct {
	price         *Price
	input, output int // output is 0 if nothing limits it
	receipt       budget.Receipt
	short         error // the cap for which output was lowered

	lock   string // held until the call has been settled
	unlock func()
	capped bool
}

// underWay lists the locks of the calls that hold part of a cap.
func underWay() graph.Entry[[]string] { return graph.RunEntry[[]string]("agent/calls under way") }

func strike(tx *graph.Tx, lock string) (others []string) {
	all, _ := underWay().Get(tx)
	if others = slices.DeleteFunc(all, func(l string) bool { return l == lock }); len(others) == 0 {
		underWay().Delete(tx)
	} else if len(others) < len(all) {
		underWay().Put(tx, others)
	}
	return others
}

// reserve charges an upper bound. Calls mostly cost far less than theirs, so one
// that does not fit first waits for those under way to give back the difference.
func reserve(ctx context.Context, price *Price, input, maxTokens int) (*reservation, error) {
	r := &reservation{price: price, input: input, output: maxTokens, lock: "agent/" + rand.Text()}
	var err error
	if r.unlock, err = graph.Lock(ctx, r.lock); err != nil {
		return nil, err
	}
	for other := ""; ctx.Err() == nil; {
		err = budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) (err error) {
			other, err = r.charge(tx, l, other)
			return err
		})
		if err == nil && other == "" {
			return r, nil
		}
		if err != nil {
			break
		}
		// The lock of a call that died with its process is free.
		if unlock, err := graph.Lock(ctx, other); err == nil {
			unlock()
		}
	}
	r.unlock()
	return nil, cmp.Or(err, ctx.Err())
}

// charge either makes the reservation, or returns the lock of a call to wait for.
func (r *reservation) charge(tx *graph.Tx, l *budget.Ledger, ended string) (waitFor string, err error) {
	left := l.Usage().Left
	_, tokensCapped := left[budget.Tokens]
	_, costCapped := left[budget.Cost]
	if costCapped && r.price == nil {
		return "", misuse(errors.New("there is a cap on cost, but it has no Price; for a free model, give a Price of zero"))
	}
	bound := func(output int) budget.Amounts {
		return r.price.amounts(Usage{InputTokens: r.input, OutputTokens: output})
	}
	if r.capped = tokensCapped || costCapped; !r.capped {
		r.receipt, err = l.Charge(bound(r.output))
		return "", err
	}
	others := strike(tx, ended)
	r.output = cmp.Or(r.output, cappedMaxTokens)
	if r.receipt, err = l.Charge(bound(r.output)); errors.Is(err, budget.ErrExhausted) {
		if len(others) > 0 {
			return others[0], nil
		}
		fits := sort.Search(r.output, func(n int) bool {
			next := bound(n + 1)
			return tokensCapped && next[budget.Tokens] > left[budget.Tokens] || costCapped && next[budget.Cost] > left[budget.Cost]
		})
		r.short, r.output = err, max(fits, min(r.output, leastMaxTokens))
		r.receipt, err = l.Charge(bound(r.output))
	}
	if err == nil {
		underWay().Put(tx, append(others, r.lock))
	}
	return "", err
}

// used returns what to count for a call. What the provider did not report, or
// reported only in part before a failure, stays at its bound.
func (r *reservation) used(reply Reply, failure error) Usage {
	u := reply.Usage
	refusal, _ := errors.AsType[*ModelError](failure)
	if u == (Usage{}) && (refusal != nil && refusal.Status != 0 || errors.Is(failure, ErrInvalidRequest)) {
		return u
	}
	if u.InputTokens <= 0 {
		u.InputTokens, u.CachedTokens = r.input, 0
	}
	if failure != nil {
		u.OutputTokens = max(u.OutputTokens, r.output, 0)
	} else if u.OutputTokens <= 0 {
		u.OutputTokens = cmp.Or(r.output, messageSize(&reply.Message))
	}
	u.CachedTokens = min(max(u.CachedTokens, 0), u.InputTokens)
	return u
}

// settle replaces the bound with what was used, in one transaction with record.
func (r *reservation) settle(ctx context.Context, used Usage, record func(*graph.Tx)) error {
	return budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) error {
		if record(tx); r.capped {
			strike(tx, r.lock)
		}
		return l.Settle(&r.receipt, r.price.amounts(used))
	})
}
