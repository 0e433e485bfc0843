package hitl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/suggest"
)

// run returns the entry of each call once all have ended.
func (b *batch) run(ctx context.Context, key string, calls []Call) ([]*entry, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	entries := b.drafts(key, calls)
	b.index = make(map[string]int, len(entries))
	for i, e := range entries {
		b.index[e.Key] = i
	}
	var usage budget.Usage
	// One transaction for the batch, so that its first calls get what budget is left.
	err := b.transact(ctx, func(k *book) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			entries[i], err = k.propose(entries[i])
		}
		if usage = k.ledger.Usage(); err != nil {
			return err
		}
		return b.checkCaps(entries, usage)
	})
	if err != nil {
		return nil, err
	}
	return entries, worst(b.driveAll(ctx, entries, usage))
}

// checkCaps refuses a cap that was surely meant for a call, and would not hold it.
func (b *batch) checkCaps(entries []*entry, usage budget.Usage) error {
	names := slices.Clone(b.Names)
	for _, e := range entries {
		if e.Status.Ended() {
			continue
		}
		names = append(names, e.Name)
		for _, unit := range slices.Sorted(maps.Keys(usage.Left)) {
			_, charged := e.Terms.Charge[unit]
			if !charged && unit != budget.Tokens && unit != budget.Cost && suggest.SameLetters(unit, e.Name) {
				return misuse(fmt.Sprintf("there is a cap on the unit %q, which calls to %q are not charged; to cap those calls, use budget.CallsTo(%[2]q)", unit, e.Name))
			}
		}
	}
	return usage.CheckTools(names...)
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
	var line queue
	for i, e := range entries {
		if e.Status.Ended() {
			continue
		}
		leave, blocked := line.join(b.InOrder != nil && b.InOrder(e.Call))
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
				leave(errs[i])
				yield()
				<-places
			}()
			entries[i], errs[i] = b.drive(ctx, e, usage, blocked, yield)
		})
		<-turn
	}
	wg.Wait()
	return errs
}

// A queue lines up the calls that [Gate.InOrder] picks.
type queue struct {
	last chan error // gets what stopped the latest to join, or nil once it has ended
}

// join waits until the call in front has gone as far as it can. It returns what
// keeps that or any earlier one from ending, and a func to report on this call.
func (q *queue) join(inOrder bool) (leave func(error), blocked error) {
	if !inOrder {
		return func(error) {}, nil
	}
	if q.last != nil {
		blocked = <-q.last
	}
	own := make(chan error, 1)
	q.last = own
	return func(err error) { own <- cmp.Or(blocked, err) }, blocked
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
// before anything that may take long. If blocked is not nil, it is why the call
// cannot start yet.
func (b *batch) drive(ctx context.Context, own *entry, usage budget.Usage, blocked error, yield func()) (*entry, error) {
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
		case blocked != nil:
			err = blocked
		default:
			err = b.execute(ctx, own, target, yield)
		}
		if err != nil || own.Status.Ended() {
			return own, err
		}
	}
}
