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
	entries := b.proposals(key, calls)
	b.index = make(map[string]int, len(entries))
	for i, e := range entries {
		b.index[e.Key] = i
	}
	var usage budget.Usage
	// One transaction for the batch, so that its first calls get what budget is left.
	err := b.transact(ctx, func(k *book) error {
		for i, proposal := range entries {
			recorded, err := k.propose(proposal)
			if err != nil {
				return err
			}
			entries[i] = recorded
		}
		usage = k.ledger.Usage()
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
// their first step in turn, so that questions and refunds come in order. Each
// goroutine owns its own index of entries and of the errors returned.
func (b *batch) driveAll(ctx context.Context, entries []*entry, usage budget.Usage) []error {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
		line   queue
		errs   = make([]error, len(entries))
		places = make(chan struct{}, cmp.Or(b.Concurrency, len(entries)))
	)
	for i, e := range entries {
		if e.Status.Ended() {
			continue
		}
		report, blocked := line.join(b.InOrder != nil && b.InOrder(e.lent()))
		places <- struct{}{}
		// Calls under way are left to finish, since cutting them off would leave
		// their outcomes unknown.
		if failed.Load() {
			break
		}
		turn := make(chan struct{})
		passTurn := sync.OnceFunc(func() { close(turn) })
		wg.Go(func() {
			errs[i] = errExited // stands if drive never returns
			defer func() {
				v := recover()
				if v != nil {
					errs[i] = &graph.PanicError{Value: v, Stack: debug.Stack()}
				}
				if severityOf(errs[i]) == severityFailed {
					failed.Store(true)
				}
				report(errs[i])
				passTurn()
				<-places
			}()
			entries[i], errs[i] = b.drive(ctx, e, usage, blocked, passTurn)
		})
		<-turn
	}
	wg.Wait()
	return errs
}

// A queue lines up the calls that [Gate.InOrder] picks. Only driveAll's own goroutine joins it.
type queue struct {
	last chan error // gets what stopped the latest to join, or nil once it has ended
}

// join waits until the call in front has gone as far as it can. It returns a func to
// report on this call, and what keeps that or any earlier one from ending.
func (q *queue) join(inOrder bool) (report func(error), blocked error) {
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

// A severity ranks what can stop a call, to choose the error that stops the node.
type severity int

const (
	severityNone severity = iota
	severityAtCap
	severityWaiting
	severityFailed
)

func severityOf(err error) severity {
	switch {
	case err == nil:
		return severityNone
	case errors.Is(err, graph.ErrWaiting):
		return severityWaiting
	case errors.Is(err, budget.ErrExhausted):
		return severityAtCap
	}
	return severityFailed
}

// worst returns the first of the most severe errors. There is at least one entry.
func worst(errs []error) error {
	return slices.MaxFunc(errs, func(a, b error) int { return cmp.Compare(severityOf(a), severityOf(b)) })
}

// drive steps a call until it ends, or has to wait for a resume. It calls passTurn
// before anything that may take long. If blocked is not nil, it is why the call
// cannot start yet.
func (b *batch) drive(ctx context.Context, own *entry, usage budget.Usage, blocked error, passTurn func()) (*entry, error) {
	// target is the call that must move for own to end: own itself, or its leader.
	target := own
	refresh := func(k *book) (err error) {
		own = k.get(own.Key)
		target, err = k.resolve(own)
		if err == nil && target.Status == Proposed {
			usage = k.ledger.Usage()
		}
		return err
	}
	// Reading waits for the writes of other calls, so the first step goes by what the
	// proposal saw, where it can. Each step checks the status before it changes it.
	fresh := own.Status == Ready || own.Status == Proposed && !b.refunded.Load()
	for !own.Status.Ended() {
		var err error
		if !fresh {
			err = b.transact(ctx, refresh)
		}
		fresh = false
		switch {
		case err != nil, own.Status.Ended():
		case own.Status == Held:
			err = own.Err()
		case target.Status == Proposed:
			err = b.approve(ctx, own, target, usage, passTurn)
		case blocked != nil:
			err = blocked
		default:
			err = b.execute(ctx, own, target, passTurn)
		}
		if err != nil {
			return own, err
		}
	}
	return own, nil
}
