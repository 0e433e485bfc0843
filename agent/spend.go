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

const (
	cappedMaxTokens = 8192 // the default limit under a cap, which needs some bound
	leastMaxTokens  = 16   // OpenAI refuses less
)

// A reservation is the most that one model call can cost, charged before it starts.
type reservation struct {
	price         *Price
	model         ModelInfo
	input, output int // output is 0 if nothing limits it
	providerCalls int
	unbounded     error // why input is only a guess, if it is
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
		lock, held := holder(t.Ended + 1).Get(tx)
		if !held {
			continue
		}
		if lock != free {
			return lock
		}
		holder(t.Ended + 1).Delete(tx)
	}
	return ""
}

// reserve charges an upper bound for a call by a. Calls mostly cost far less than their
// bound, so one that does not fit first waits for those under way to give back the difference.
func reserve(ctx context.Context, a *Agent, input inputBound) (*reservation, error) {
	r := &reservation{
		price:         a.Price,
		model:         InfoOf(a.Model),
		output:        a.MaxTokens,
		providerCalls: a.Settings.MaxProviderCalls(),
		lock:          "agent/" + rand.Text(),
	}
	r.input = input.within(max(r.model.ContextTokens, 0), r.providerCalls)
	if r.model.ContextTokens <= 0 {
		r.unbounded = input.lacksContext(r.providerCalls)
	}
	r.model.WritesCache = r.model.WritesCache || a.Settings.Cache == CacheShort || a.Settings.Cache == CacheLong
	var err error
	r.unlock, err = graph.Lock(ctx, r.lock)
	if err != nil {
		return nil, err
	}
	if err := r.wait(ctx); err != nil {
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
	for other != "" {
		unlock, err := graph.Lock(ctx, other)
		if err != nil {
			return err
		}
		unlock()
		if err := try(); err != nil {
			return err
		}
	}
	return nil
}

// bound returns the most that the call can come to, with that limit on its output.
func (r *reservation) bound(output int) budget.Amounts {
	most := Usage{InputTokens: r.input, OutputTokens: output, ProviderCalls: r.providerCalls}
	return r.price.dearest(r.model.WritesCache).amounts(most)
}

// charge either makes the reservation, or returns the lock of a call to wait for.
func (r *reservation) charge(tx *graph.Tx, l *budget.Ledger, free string) (waitFor string, err error) {
	left := l.Usage().Left
	_, tokensCapped := left[budget.Tokens]
	_, costCapped := left[budget.Cost]
	switch {
	case costCapped && r.price == nil:
		return "", misuse(errors.New("there is a cap on cost, but it has no Price; for a free model, give a Price of zero"))
	case costCapped && r.providerCalls > 0 && r.price.ProviderCall == 0:
		return "", misuse(errors.New("there is a cap on cost, but its Price has no ProviderCall; for tools that are free, give 1"))
	case r.unbounded != nil && (tokensCapped || costCapped && r.price.dearest(true).Input > 0):
		return "", r.unbounded
	case !tokensCapped && !costCapped:
		r.receipt, err = l.Charge(r.bound(r.output))
		return "", err
	}
	stored := graph.RunEntry[tally]("agent/tally")
	calls, _ := stored.Get(tx)
	oldest := calls.oldest(tx, free)
	r.output = cmp.Or(r.output, r.model.MaxTokens, cappedMaxTokens)
	r.receipt, err = l.Charge(r.bound(r.output))
	if errors.Is(err, budget.ErrExhausted) {
		if oldest != "" {
			return oldest, nil
		}
		r.short = err
		err = r.chargeLess(l, left)
	}
	if err != nil {
		return "", err
	}
	calls.Begun++
	r.number = calls.Begun
	stored.Put(tx, calls)
	holder(r.number).Put(tx, r.lock)
	return "", nil
}

// chargeLess lowers the output to what is left, and charges that.
func (r *reservation) chargeLess(l *budget.Ledger, left budget.Amounts) (err error) {
	fits := sort.Search(r.output, func(n int) bool {
		for unit, wanted := range r.bound(n + 1) {
			if most, capped := left[unit]; capped && wanted > most {
				return true
			}
		}
		return false
	})
	r.output = max(fits, min(r.output, leastMaxTokens))
	r.receipt, err = l.Charge(r.bound(r.output))
	if err != nil {
		return fmt.Errorf("a model call must first reserve the most that its input can come to, %d tokens: %w", r.input, err)
	}
	return nil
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
		u = Usage{InputTokens: r.input, OutputTokens: u.OutputTokens, ProviderCalls: u.ProviderCalls}
	}
	if failure != nil && r.providerCalls > 0 { // what their tools added is reported last
		u.InputTokens = max(u.InputTokens, r.input)
	}
	if failure != nil {
		u.OutputTokens = max(u.OutputTokens, r.output, 0)
		u.ProviderCalls = max(u.ProviderCalls, r.providerCalls)
	} else if u.OutputTokens <= 0 {
		u.OutputTokens = cmp.Or(r.output, messageSize(&reply.Message))
	}
	within := func(n, most int) int { return min(max(n, 0), most) }
	u.CacheWriteTokens = within(u.CacheWriteTokens, u.InputTokens)
	u.LongCacheWriteTokens = within(u.LongCacheWriteTokens, u.CacheWriteTokens)
	u.CachedTokens = within(u.CachedTokens, u.InputTokens-u.CacheWriteTokens)
	u.ProviderCalls = max(u.ProviderCalls, 0)
	return u
}

// settle replaces the bound with what was used, in one transaction with record.
func (r *reservation) settle(ctx context.Context, used Usage, record func(*graph.Tx)) error {
	return budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) error {
		record(tx)
		if r.number > 0 {
			holder(r.number).Delete(tx)
		}
		return l.Settle(&r.receipt, r.price.amounts(used))
	})
}
