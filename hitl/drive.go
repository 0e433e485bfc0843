package hitl

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// run returns the entry of each call once all have ended.
func (b *batch) run(ctx context.Context, key string, calls []Call) ([]*entry, error) {
	entries, err := b.drafts(key, calls)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	// One transaction for the batch, so that its first calls get what budget is left.
	err = b.transact(ctx, func(k *book) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			entries[i], err = k.propose(entries[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, worst(b.driveAll(ctx, entries))
}

// driveAll takes each call as far as it can go. Calls run in parallel, but take
// their first step in turn, so that questions and refunds come in order.
func (b *batch) driveAll(ctx context.Context, entries []*entry) []error {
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
			entries[i], errs[i] = b.drive(ctx, e.Key, yield)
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
func (b *batch) drive(ctx context.Context, key string, yield func()) (*entry, error) {
	for {
		var own, target *entry
		var usage budget.Usage
		err := b.transact(ctx, func(k *book) (err error) {
			own = k.get(key)
			if target, err = k.resolve(own); err == nil && target.Status == Proposed {
				usage = k.ledger.Usage()
			}
			return err
		})
		switch {
		case err != nil:
		case own.Status.Ended():
			return own, nil
		case own.Status == Held:
			err = own.Err()
		case target.Status == Proposed:
			err = b.approve(ctx, own, target, usage)
		default:
			if err = b.execute(ctx, own, target, yield); err == nil && own.Status.Ended() {
				return own, nil
			}
		}
		if err != nil {
			return nil, err
		}
	}
}
