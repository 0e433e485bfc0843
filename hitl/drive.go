package hitl

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// run returns the entry of each call once all have ended.
func (b *batch) run(ctx context.Context, key string, calls []Call) ([]*entry, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	entries := b.drafts(key, calls)
	var usage budget.Usage
	// One transaction for the batch, so that its first calls get what budget is left.
	err := b.transact(ctx, func(k *book) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			entries[i], err = k.propose(entries[i])
		}
		if usage = k.ledger.Usage(); err != nil {
			return err
		}
		return checkCaps(entries, usage.Left)
	})
	if err != nil {
		return nil, err
	}
	return entries, worst(b.driveAll(ctx, entries, usage))
}

// checkCaps refuses a cap that was surely meant for a call, and would not hold it.
func checkCaps(entries []*entry, capped budget.Amounts) error {
	for _, e := range entries {
		_, named := capped[e.Name]
		_, charged := e.Terms.Charge[e.Name]
		if named && !charged && !e.Status.Ended() && e.Name != budget.Tokens && e.Name != budget.Cost {
			return misuse(fmt.Sprintf("there is a cap on the unit %q, which calls to %[1]q are not charged; to cap those calls, use budget.CallsTo(%[1]q)", e.Name))
		}
	}
	return nil
}

// driveAll takes each call as far as it can go. Calls run in parallel, but take
// their first step in turn, so that questions and refunds come in order.
func (b *batch) driveAll(ctx context.Context, entries []*entry, usage budget.Usage) []error {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
		errs   = make([]error, len(entries))
		places = make(chan struct{}, len(entries))
	)
	if b.Concurrency > 0 {
		places = make(chan struct{}, b.Concurrency)
	}
	for i, e := range entries {
		if e.Status.Ended() {
			continue
		}
		// Calls under way are left to finish, since cutting them off would leave
		// their outcomes unknown.
		if places <- struct{}{}; failed.Load() {
			break
		}
		turn := make(chan struct{})
		yield := sync.OnceFunc(func() { close(turn) })
		wg.Go(func() {
			errs[i] = errExited
			defer func() {
				if v := recover(); v != nil {
					errs[i] = &graph.PanicError{Value: v, Stack: debug.Stack()}
				}
				if severity(errs[i]) == failure {
					failed.Store(true)
				}
				yield()
				<-places
			}()
			entries[i], errs[i] = b.drive(ctx, e, usage, yield)
		})
		<-turn
	}
	wg.Wait()
	return errs
}

var errExited = errors.New("a call ended its goroutine without returning")

const (
	success = iota
	atCap
	waiting
	failure
)

func severity(err error) int {
	switch {
	case err == nil:
		return success
	case errors.Is(err, graph.ErrWaiting):
		return waiting
	case errors.Is(err, budget.ErrExhausted):
		return atCap
	}
	return failure
}

// worst returns the first of the most severe errors.
func worst(errs []error) (err error) {
	for _, next := range errs {
		if severity(next) > severity(err) {
			err = next
		}
	}
	return err
}

// drive steps a call until it ends, or has to wait for a resume. It calls yield
// before anything that may take long.
func (b *batch) drive(ctx context.Context, own *entry, usage budget.Usage, yield func()) (*entry, error) {
	// Reading waits for the writes of other calls, so the first step goes by what the
	// proposal saw, where it can. Each step checks the status before it changes it.
	known := own.Status == Ready || own.Status == Proposed && !b.refunded.Load()
	for target := own; ; known = false {
		var err error
		if !known {
			err = b.transact(ctx, func(k *book) (err error) {
				own = k.get(own.Key)
				if target, err = k.resolve(own); err == nil && target.Status == Proposed {
					usage = k.ledger.Usage()
				}
				return err
			})
		}
		switch {
		case err != nil, own.Status.Ended():
		case own.Status == Held:
			err = own.Err()
		case target.Status == Proposed:
			err = b.approve(ctx, own, target, usage, yield)
		default:
			err = b.execute(ctx, own, target, yield)
		}
		if err != nil || own.Status.Ended() {
			return own, err
		}
	}
}
