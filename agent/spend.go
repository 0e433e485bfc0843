package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sort"
	"strconv"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// A reservation is the most that one model call can cost, charged before it starts.
type reservation struct {
	price         *Price
	input, output int // output is 0 if nothing limits it
	receipt       budget.Receipt
	short         error // the cap for which output was lowered

	number int    // among the run's calls under a cap, from 1; 0 with no cap
	lock   string // held until the call has been settled
	unlock func()
}

// A tally says which of the run's calls under a cap may still be under way.
type tally struct {
	Begun int `json:"begun"`
	Ended int `json:"ended"` // this call and all before it
}

// holder has the lock of the call with that number, until the call is settled.
func holder(number int) graph.Entry[string] {
	return graph.RunEntry[string]("agent/holder/" + strconv.Itoa(number))
}

// oldest returns the lock of the oldest call under way, if there is one. The
// holder of the lock named free has ended, or has died with its process.
func (t *tally) oldest(tx *graph.Tx, free string) string {
	for ; t.Ended < t.Begun; t.Ended++ {
		if lock, ok := holder(t.Ended + 1).Get(tx); ok && lock != free {
			return lock
		} else if ok {
			holder(t.Ended + 1).Delete(tx)
		}
	}
	return ""
}

// reserve charges an upper bound. Calls mostly cost far less than theirs, so one
// that does not fit first waits for those under way to give back the difference.
func reserve(ctx context.Context, price *Price, input, maxTokens int) (r *reservation, err error) {
	r = &reservation{price: price, input: input, output: maxTokens, lock: "agent/" + rand.Text()}
	if r.unlock, err = graph.Lock(ctx, r.lock); err != nil {
		return nil, err
	}
	if err = r.wait(ctx); err != nil {
		r.unlock()
		return nil, err
	}
	return r, nil
}

func (r *reservation) wait(ctx context.Context) error {
	other := ""
	try := func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) (err error) {
			other, err = r.charge(tx, l, other)
			return err
		})
	}
	if err := try(); err != nil || other == "" {
		return err
	}
	// Waiting calls queue, so that each settlement wakes only one.
	leave, err := graph.Lock(ctx, "agent/queue")
	if err != nil {
		return err
	}
	defer leave()
	for other != "" && err == nil {
		var unlock func()
		if unlock, err = graph.Lock(ctx, other); err == nil {
			unlock()
			err = try()
		}
	}
	return err
}

// charge either makes the reservation, or returns the lock of a call to wait for.
func (r *reservation) charge(tx *graph.Tx, l *budget.Ledger, free string) (waitFor string, err error) {
	left := l.Usage().Left
	_, tokensCapped := left[budget.Tokens]
	_, costCapped := left[budget.Cost]
	if costCapped && r.price == nil {
		return "", misuse(errors.New("there is a cap on cost, but it has no Price; for a free model, give a Price of zero"))
	}
	bound := func(output int) budget.Amounts {
		most := Usage{InputTokens: r.input, OutputTokens: output}
		if r.price != nil && r.price.CachedInput > r.price.Input {
			most.CachedTokens = r.input
		}
		return r.price.amounts(most)
	}
	if !tokensCapped && !costCapped {
		r.receipt, err = l.Charge(bound(r.output))
		return "", err
	}
	stored := graph.RunEntry[tally]("agent/tally")
	calls, _ := stored.Get(tx)
	oldest := calls.oldest(tx, free)
	r.output = cmp.Or(r.output, cappedMaxTokens)
	if r.receipt, err = l.Charge(bound(r.output)); errors.Is(err, budget.ErrExhausted) {
		if oldest != "" {
			return oldest, nil
		}
		fits := sort.Search(r.output, func(n int) bool {
			next := bound(n + 1)
			return tokensCapped && next[budget.Tokens] > left[budget.Tokens] || costCapped && next[budget.Cost] > left[budget.Cost]
		})
		r.short, r.output = err, max(fits, min(r.output, leastMaxTokens))
		if r.receipt, err = l.Charge(bound(r.output)); err != nil {
			err = fmt.Errorf("a model call must first reserve the most that its input can come to, %d tokens: %w", r.input, err)
		}
	}
	if err == nil {
		calls.Begun++
		r.number = calls.Begun
		stored.Put(tx, calls)
		holder(r.number).Put(tx, r.lock)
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
		if record(tx); r.number > 0 {
			holder(r.number).Delete(tx)
		}
		return l.Settle(&r.receipt, r.price.amounts(used))
	})
}
