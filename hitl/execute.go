package hitl

import (
	"bytes"
	"cmp"
	"context"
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
func (b *batch) execute(ctx context.Context, own, target *entry, passTurn func()) error {
	// The policy may have changed since the call was proposed, or been another gate's.
	j := b.judge(target.Call)
	identity := target.Terms.Identity
	if identity != "" || target.Status != Running {
		passTurn()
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
	started, err := b.takeUp(ctx, own.Key, target, j)
	if err != nil || !started {
		return err
	}
	passTurn()
	stored, failure := b.invoke(ctx, target)
	return b.conclude(ctx, target, stored, failure)
}

// takeUp starts target if its latest status lets it, and brings it up to date.
func (b *batch) takeUp(ctx context.Context, ownKey string, target *entry, j judgement) (started bool, err error) {
	cutOff := false
	err = b.transact(ctx, func(k *book) (err error) {
		e := k.get(target.Key)
		switch {
		case !bytes.Equal(e.Args, target.Args): // it has been edited, and j is of other arguments
		case e.Status == Ready:
			started, err = k.begin(ownKey, e, j)
		case e.Status != Running && e.Status != Suspended: // another task has moved it on
		case j.refusal != nil:
			err = k.end(k.get(ownKey), Unknown, fmt.Sprintf("%s, and it cannot run again: %v", e.cutOff(), j.refusal))
		case e.Status == Suspended:
			e.Status = Running
			k.put(e)
			started = true
		default:
			cutOff = true
		}
		*target = *e
		return err
	})
	if err == nil && cutOff {
		return b.restart(ctx, target, j)
	}
	return started, err
}

// begin starts a call that is Ready, unless j or an identical call stands in the way.
func (k *book) begin(ownKey string, e *entry, j judgement) (started bool, err error) {
	unapproved := j.needsPerson && !e.Approved
	switch {
	case ownKey != e.Key && (unapproved || j.refusal != nil):
		return false, k.unfollow(k.get(ownKey), e)
	case j.refusal != nil:
		return false, k.end(e, j.status, j.refusal.Error())
	case unapproved:
		e.Ask = true
		k.clearOrAsk(e)
		k.put(e)
		return false, nil
	}
	following, err := k.follow(e, true)
	if following || err != nil {
		return false, err
	}
	return true, k.start(e)
}

func (b *batch) repeatable(e *entry) bool { return b.Repeatable != nil && b.Repeatable(e.lent()) }

// restart starts a call that was cut off again, if it may run and can be paid for.
func (b *batch) restart(ctx context.Context, e *entry, j judgement) (started bool, err error) {
	var d ruling // stays zero if nobody needs to be asked
	// Once a person has been asked, the answer is theirs to give.
	if e.Doubted == e.Attempts || !b.repeatable(e) || j.needsPerson && !e.Approved {
		d, err = b.doubt(ctx, e)
		if err != nil {
			return false, err
		}
	}
	err = b.transact(ctx, func(k *book) (err error) {
		started, err = k.startAgain(e, d)
		return err
	})
	return started, err
}

func (k *book) startAgain(e *entry, d ruling) (started bool, err error) {
	if d.Action != "" {
		k.decide(e, d)
		if d.Action != Accept {
			return false, k.end(e, Unknown, fmt.Sprintf("%s; asked to run it again, %s", e.cutOff(), d.refusal()))
		}
		e.Approved = true
	}
	fits, err := k.charge(e)
	switch {
	case err != nil:
		return false, err
	case fits:
		return true, k.start(e)
	case k.batch.StopAtCap:
		return false, fmt.Errorf("call %q: %w", e.Name, e.Exhausted)
	}
	return false, k.end(e, Unknown, fmt.Sprintf("%s, and it cannot run again: %v", e.cutOff(), e.Exhausted))
}

// invoke runs Do inside the middleware, and returns the stored form of its result.
func (b *batch) invoke(ctx context.Context, e *entry) (stored []byte, failure error) {
	defer func() {
		v := recover()
		if v != nil {
			failure = &graph.PanicError{Value: v, Stack: debug.Stack()}
		}
	}()
	inside := &scope{task: b.task.Key, key: e.Key, shared: b.outer.shared || e.Terms.Identity != ""}
	var once sync.Once // however often a middleware calls next
	next := func(ctx context.Context) error {
		once.Do(func() {
			failure = errPanicked // stands if a middleware recovers from a panic
			stored, failure = b.Do(ctx, e.lent())
			if (inside.waiting.Load() || graph.Waiting(ctx)) && !uncertain(failure) {
				stored, failure = nil, graph.ErrWaiting // even if Do has swallowed it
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
		next = func(ctx context.Context) error { return m(ctx, e.lent(), inner) }
	}
	enter := graph.Scope
	if e.Terms.Identity != "" { // The task of any duplicate may take the call up.
		enter = graph.SharedScope
	}
	err := next(context.WithValue(enter(ctx, e.Key), scopeKey{}, inside))
	once.Do(func() { failure = cmp.Or(err, errors.New("a call middleware did not call next")) })
	return stored, failure
}

var errPanicked = fmt.Errorf("%w: the call panicked", ErrUnknownOutcome)

// maxTimeouts keeps a repeatable call that always times out from looping for ever.
const maxTimeouts = 3

// conclude records how an attempt went, even if ctx has been cancelled.
func (b *batch) conclude(ctx context.Context, e *entry, stored []byte, failure error) error {
	status, stop := b.statusAfter(ctx, e, failure)
	if errors.Is(failure, graph.ErrWaiting) {
		b.paused.Store(e.Key, true)
	}
	e.Value, e.Mends = codec.Split(stored)
	_, e.Unstored = errors.AsType[encodeFailure](failure)
	panicked, _ := errors.AsType[*graph.PanicError](failure)
	switch {
	case panicked != nil:
		e.Error = validText(fmt.Sprint("panic: ", panicked.Value)) // the stack is for the run's error
	case status != Done && status != Suspended:
		e.Error = validText(failure.Error())
	}
	err := b.transact(ctx, func(k *book) error {
		if status.Ended() {
			return k.end(e, status, e.Error)
		}
		e.Status = status
		k.put(e)
		return nil
	})
	return cmp.Or(err, stop)
}

// statusAfter returns the status in which an attempt leaves e, and the error that
// stops the node, if any. A call that is left Running counts as cut off.
func (b *batch) statusAfter(ctx context.Context, e *entry, failure error) (status Status, stop error) {
	_, suspended := errors.AsType[suspension](failure)
	_, unstored := errors.AsType[encodeFailure](failure)
	_, panicked := errors.AsType[*graph.PanicError](failure)
	switch {
	case failure == nil:
		return Done, nil
	case unstored:
		return Failed, nil // its outcome is known, so it must never be repeated
	case errors.Is(failure, graph.ErrWaiting):
		return Suspended, failure
	case suspended:
		return Suspended, fmt.Errorf("call %q: %w", e.Name, failure)
	case panicked || ctx.Err() != nil || b.Fatal != nil && b.Fatal(failure):
		return Running, fmt.Errorf("call %q: %w", e.Name, failure)
	case uncertain(failure) && (e.Attempts < maxTimeouts || !b.repeatable(e)):
		return Running, nil // the next step repeats it, or asks a person
	}
	return Failed, nil
}

// uncertain reports whether a call that returned err may still have had its effect.
func uncertain(err error) bool {
	timeout, mayTimeOut := errors.AsType[timeoutError](err)
	return errors.Is(err, ErrUnknownOutcome) || errors.Is(err, context.Canceled) ||
		errors.Is(err, context.DeadlineExceeded) || mayTimeOut && timeout.Timeout()
}

type timeoutError interface {
	error
	Timeout() bool
}
