package hitl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
)

// execute makes one attempt at target, which is own or its leader, if it still needs
// one, and brings target up to date. The lock is held throughout, so a call that is
// found Running under it was cut off.
func (b *batch) execute(ctx context.Context, own, target *entry, yield func()) error {
	// The policy may have changed since the call was proposed, or been another gate's.
	j, identity := b.judge(target.Call), target.Terms.Identity
	if identity != "" || target.Status != Running {
		yield()
	}
	unlock, err := graph.Lock(ctx, "hitl/"+cmp.Or(identity, target.Key))
	if err != nil {
		return err
	}
	defer unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, paused := b.paused.Load(target.Key); paused {
		return graph.ErrWaiting
	}
	var started, cutOff bool
	err = b.transact(ctx, func(k *book) (err error) {
		e := k.get(target.Key)
		switch {
		case !bytes.Equal(e.Args, target.Args):
		case e.Status == Ready:
			started, err = k.begin(own.Key, e, j)
		case e.Status != Running && e.Status != Suspended:
		case j.refusal != nil:
			err = k.end(k.get(own.Key), Unknown, fmt.Sprintf("%s, and it cannot run again: %v", e.cutOff(), j.refusal))
		case e.Status == Suspended:
			e.Status, started = Running, true
			k.put(e)
		default:
			cutOff = true
		}
		*target = *e
		return err
	})
	if err == nil && cutOff {
		started, err = b.restart(ctx, target, j)
	}
	if err != nil || !started {
		return err
	}
	yield()
	value, failure := b.call(ctx, target)
	return b.conclude(ctx, target, value, failure)
}

// begin starts a call that is Ready, unless j or an identical call stands in the way.
func (k *book) begin(own string, e *entry, j judgement) (started bool, err error) {
	unapproved := j.ask && !e.Approved
	switch {
	case own != e.Key && (unapproved || j.refusal != nil):
		return false, k.leave(k.get(own), e)
	case j.refusal != nil:
		return false, k.end(e, j.status, j.refusal.Error())
	case unapproved:
		e.Ask = true
		k.queue(e)
		k.put(e)
		return false, nil
	}
	if following, err := k.follow(e, true); following || err != nil {
		return false, err
	}
	return true, k.start(e)
}

func (b *batch) repeatable(e *entry) bool { return b.Repeatable != nil && b.Repeatable(e.Call) }

// restart starts a call that was cut off again, if it may run and can be paid for.
func (b *batch) restart(ctx context.Context, e *entry, j judgement) (started bool, err error) {
	var d ruling
	// Once a person has been asked, the answer is theirs to give.
	if e.Doubted == e.Attempts || !b.repeatable(e) || j.ask && !e.Approved {
		if d, err = b.doubt(ctx, e); err != nil {
			return false, err
		}
	}
	err = b.transact(ctx, func(k *book) (err error) {
		if d.Action != "" {
			if k.decide(e, d); d.Action != Accept {
				return k.end(e, Unknown, fmt.Sprintf("%s; asked to run it again, %s", e.cutOff(), d.refusal()))
			}
			e.Approved = true
		}
		switch started, err = k.charge(e); {
		case err != nil:
			return err
		case started:
			return k.start(e)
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
	inside := &scope{task: b.task.Key, key: e.Key, shared: b.outer.shared || e.Terms.Identity != ""}
	var once sync.Once
	next := func(ctx context.Context) error {
		once.Do(func() {
			failure = errPanicked // stands if a middleware recovers from a panic
			if value, failure = b.Do(ctx, c); inside.waiting.Load() && !uncertain(failure) {
				value, failure = nil, graph.ErrWaiting // even if Do has swallowed it
			}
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
	err := next(context.WithValue(graph.Scope(ctx, e.Key), scopeKey{}, inside))
	once.Do(func() { failure = cmp.Or(err, errors.New("a call middleware did not call next")) })
	return value, failure
}

var errPanicked = fmt.Errorf("%w: the call panicked", ErrUnknownOutcome)

// maxTimeouts keeps a repeatable call that always times out from looping for ever.
const maxTimeouts = 3

// conclude records how an attempt went, even if ctx has been cancelled.
func (b *batch) conclude(ctx context.Context, e *entry, value json.RawMessage, failure error) error {
	status, stop := Failed, error(nil)
	_, lost := errors.AsType[errUnstored](failure)
	panicked, _ := errors.AsType[*graph.PanicError](failure)
	switch {
	case failure == nil:
		status = Done
	case lost:
	case errors.Is(failure, graph.ErrWaiting):
		status, stop = Suspended, failure
		b.paused.Store(e.Key, true)
	case errors.As(failure, new(suspension)):
		status, stop = Suspended, fmt.Errorf("call %q: %w", e.Name, failure)
	case panicked != nil || ctx.Err() != nil || b.Fatal != nil && b.Fatal(failure):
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
		e.Value, e.Mends = codec.Split(value)
		e.Unstored = lost
		if status.Ended() {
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
