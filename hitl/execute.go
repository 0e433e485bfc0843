package hitl

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/superstep/superstep/graph"
)

// execute makes one attempt at a call, if it still needs one. The lock is held
// throughout, so a call that is found Running under it was cut off.
func (b *batch) execute(ctx context.Context, seen *entry, yield func()) error {
	identity := seen.Terms.Identity
	if identity != "" || seen.Status != Running {
		yield()
	}
	unlock, err := graph.Lock(ctx, "hitl/"+cmp.Or(identity, seen.Key))
	if err != nil {
		return err
	}
	defer unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	var e *entry
	var started, cutOff bool
	err = b.transact(ctx, func(k *book) error {
		switch e = k.get(seen.Key); {
		case e.Terms.Identity != identity:
		case e.Status == Running:
			cutOff = true
		case e.Status == Suspended:
			e.Status, started = Running, true
			k.put(e)
		case e.Status == Ready:
			if following, err := k.follow(e, true); following || err != nil {
				return err
			}
			k.start(e)
			started = true
		}
		return nil
	})
	if err == nil && cutOff {
		started, err = b.restart(ctx, e)
	}
	if err != nil || !started {
		return err
	}
	yield()
	value, failure := b.call(ctx, e)
	return b.conclude(ctx, e, value, failure)
}

func (b *batch) repeatable(e *entry) bool { return b.Repeatable != nil && b.Repeatable(e.Call) }

// restart starts a call that was cut off again, if it may run and can be paid for.
func (b *batch) restart(ctx context.Context, e *entry) (started bool, err error) {
	var d ruling
	// Once a person has been asked, the answer is theirs to give.
	if e.Doubted == e.Attempts || !b.repeatable(e) {
		if d, err = b.doubt(ctx, e); err != nil {
			return false, err
		}
	}
	err = b.transact(ctx, func(k *book) (err error) {
		if d.Action != "" {
			if k.decide(e, d); d.Action != Accept {
				return k.end(e, Unknown, fmt.Sprintf("%s; asked to run it again, %s", e.cutOff(), d.refusal()))
			}
		}
		switch started, err = k.charge(e); {
		case err != nil:
			return err
		case started:
			k.start(e)
			return nil
		case b.StopAtCap:
			return fmt.Errorf("call %q: %w", e.Name, e.Exhausted)
		}
		return k.end(e, Unknown, fmt.Sprintf("%s, and it cannot run again: %v", e.cutOff(), e.Exhausted))
	})
	return started, err
}

// call runs Do inside the middleware.
func (b *batch) call(ctx context.Context, e *entry) (value json.RawMessage, failure error) {
	defer func() {
		if v := recover(); v != nil {
			failure = &graph.PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	c := e.Call
	c.Args = slices.Clone(c.Args)
	var once sync.Once
	next := func(ctx context.Context) error {
		once.Do(func() {
			failure = errPanicked // stands if a middleware recovers from a panic
			value, failure = b.Do(ctx, c)
		})
		return failure
	}
	var chain []CallMiddleware
	for _, m := range graph.Settings[CallMiddleware](ctx) {
		if m != nil {
			chain = append(chain, m)
		}
	}
	for _, m := range slices.Backward(chain) {
		inner := next
		next = func(ctx context.Context) error { return m(ctx, e.Call, inner) }
	}
	err := next(context.WithValue(ctx, outerKey{}, outerCall{b.task.Key, e.Key, b.outer.shared || e.Terms.Identity != ""}))
	once.Do(func() { failure = cmp.Or(err, errors.New("a call middleware did not call next")) })
	return value, failure
}

var errPanicked = fmt.Errorf("%w: the call panicked", ErrUnknownOutcome)

// maxTimeouts keeps a repeatable call that always times out from looping for ever.
const maxTimeouts = 3

// conclude records how an attempt went, even if ctx has been cancelled.
func (b *batch) conclude(ctx context.Context, e *entry, value json.RawMessage, failure error) error {
	status, stop := Failed, error(nil)
	_, lost := errors.AsType[unstorable](failure)
	panicked, _ := errors.AsType[*graph.PanicError](failure)
	switch {
	case failure == nil:
		status = Done
	case errors.Is(failure, graph.ErrWaiting):
		status, stop = Suspended, failure
	case lost || panicked != nil || ctx.Err() != nil || b.Fatal != nil && b.Fatal(failure):
		status, stop = Running, fmt.Errorf("call %q: %w", e.Name, failure)
	case uncertain(failure) && (e.Attempts < maxTimeouts || !b.repeatable(e)):
		status = Running // the next step repeats it, or asks a person
	}
	err := b.transact(ctx, func(k *book) error {
		if panicked != nil {
			e.Error = text(fmt.Sprint("panic: ", panicked.Value)) // the stack is for the run's error
		} else if status != Done && status != Suspended {
			e.Error = text(failure.Error())
		}
		if e.Value = value; status.Ended() {
			return k.end(e, status, e.Error)
		}
		e.Status = status
		k.put(e)
		return nil
	})
	return cmp.Or(err, stop)
}

// uncertain reports whether a call that returned err may still have had its effect.
func uncertain(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.Is(err, ErrUnknownOutcome) || errors.Is(err, context.Canceled) ||
		errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout()
}
