package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/state"
)

// A task is one node's turn in one superstep.
type task struct {
	node   *node
	args   state.Update // of a Send
	writes state.Update // once done
	hops   []hop        // once done
	extra  *taskExtra
	send   int32 // its place among the Sends, from 1; 0 for an ordinary task
	tries  int32 // attempts begun, in earlier calls too

	done    bool
	caught  bool // it failed, and takes its error route
	waiting bool // for an answer, or at a breakpoint
}

type taskExtra struct {
	fired []int32 // if it was held: see [hold.firedFrom]
	child *frame  // of a subgraph that is under way
}

func (t *task) more() *taskExtra {
	if t.extra == nil {
		t.extra = &taskExtra{}
	}
	return t.extra
}

// perform runs task i until it finishes, waits, is halted or fails for good.
// Only the last of these is an error.
func (f *frame) perform(at *site, i int, a *attempt) error {
	t := &f.tasks[i]
	if t.done || t.waiting {
		return nil
	}
	for tries := 1; ; tries++ {
		a.site, a.node, a.step, a.send = at, t.node, int32(f.step+1), t.send
		if t.tries > 0 || f.listening {
			a.site = new(*at)
			a.number, a.serial = t.tries+1, f.serial+int32(i)
		}
		update, err := a.try(t)
		s := a.end()
		if err == nil && s == nil {
			if err = f.finish(t, a, update, nil); err == nil {
				return nil
			}
		}
		if again, err := f.settle(at.Context, t, a, s, update, err, tries); !again {
			return err
		}
		a = &attempt{}
	}
}

// viewOf returns the state as t's node may read it.
func (f *frame) viewOf(t *task) state.Snapshot {
	seen := f.state
	if t.args != nil {
		seen = seen.Overlay(t.args)
	}
	return state.Snapshot(seen.As(t.node.readable))
}

// try makes one attempt.
func (a *attempt) try(t *task) (_ state.Update, err error) {
	f, n := a.frame, a.node
	defer func() {
		if v := recover(); v != nil {
			if err = panicked(v); errors.Is(err, state.ErrUnknownChannel) {
				err = fault{err}
			}
		}
	}()
	view := f.viewOf(t)
	if n.wrapped || f.wrapped {
		return a.tryWithin(t, view)
	}
	t.tries++
	return n.body(a, view)
}

// tryWithin calls the node inside its limits, timeout and middleware.
func (a *attempt) tryWithin(t *task, view state.Snapshot) (_ state.Update, err error) {
	f, n, outer := a.frame, a.node, a.Context
	if n.concurrency > 0 || len(f.gates) > 0 {
		leave, ok := f.admit(outer, n)
		if !ok {
			return nil, ErrStopped
		}
		defer leave()
	}
	if t.tries++; f.listening {
		a.emit(Event{Kind: TaskStart})
	}
	if n.timeout > 0 {
		var cancel context.CancelFunc
		a.site = new(*a.site)
		a.Context, cancel = context.WithTimeout(outer, n.timeout)
		defer cancel()
		defer func() {
			if err != nil && a.Err() != nil && outer.Err() == nil {
				err = fmt.Errorf("timed out after %v: %w", n.timeout, withCause(a, err))
			}
		}()
	}
	body := n.body
	if n.sub != nil {
		body = func(ctx context.Context, s state.Snapshot) (state.Update, error) { return a.descend(ctx, t, s) }
	}
	for _, m := range slices.Backward(f.middleware) {
		next := body
		body = func(ctx context.Context, s state.Snapshot) (state.Update, error) { return m(ctx, s, next) }
	}
	return body(a, view)
}

// settle decides what follows an attempt that failed, or that used its context.
func (f *frame) settle(ctx context.Context, t *task, a *attempt, s *attemptState, update state.Update, err error, tries int) (again bool, _ error) {
	switch {
	case t.tries < a.number || s != nil && s.halted:
		if t.tries == a.number && f.listening {
			a.emit(Event{Kind: TaskEnd, Err: ErrStopped})
		}
		return false, nil
	case s != nil && s.fault != nil:
		if !errors.Is(err, errors.Unwrap(s.fault)) {
			err = s.fault
		} else if !isFault(err) {
			err = fault{err} // the node has said more about it
		}
	case s != nil && s.paused:
		return false, f.blame(t, f.pause(t, a, s))
	case err == nil:
		if err = f.finish(t, a, update, nil); err == nil {
			return false, nil
		}
	}
	if p, ok := errors.AsType[*Paused](err); ok {
		err = Permanent(fmt.Errorf("it returned the pause of thread %q as its own error: %s", p.Thread, err.Error()))
	}
	if ctx.Err() != nil {
		err = withCause(ctx, err)
	} else if again, err = f.rescue(t, a, err, tries); t.done {
		return false, nil
	}
	f.noteFailure(ctx, a, err)
	if !again {
		return false, f.blame(t, err)
	}
	f.run.await(ctx, receive(time.After(t.node.retry.wait(tries))))
	return f.run.halted(ctx) == nil, nil
}

// rescue applies the node's retry policy, and then its error route.
func (f *frame) rescue(t *task, a *attempt, cause error, tries int) (again bool, err error) {
	defer func() {
		if v := recover(); v != nil {
			again, err = false, fault{fmt.Errorf("while handling %q: %w", cause.Error(), panicked(v))}
		}
	}()
	n := t.node
	if again = n.retry.allows(cause, tries); again || n.errorTarget == nil || isFault(cause) {
		return again, cause
	}
	var update state.Update
	if n.errorWrites != nil {
		update = n.errorWrites(f.viewOf(t), cause)
	}
	t.caught = true
	if err = f.finish(t, a, update, cause); err != nil {
		t.caught = false
	}
	return false, err
}

// blame names t in err, unless a node inside it is named already.
func (f *frame) blame(t *task, err error) error {
	if err == nil {
		return nil
	}
	named, ok := errors.AsType[*NodeError](err)
	if !ok || t.node.sub == nil || len(named.Path) <= len(f.path) {
		named = &NodeError{Path: f.path, Node: t.node.name, Attempt: int(t.tries), Err: err}
		err = named
	}
	if named.Send == 0 {
		named.Send, named.Sent = int(t.send), t.args
	}
	return err
}

// finish makes update the task's result.
func (f *frame) finish(t *task, a *attempt, update state.Update, caught error) error {
	if err := f.accept(t, update); err != nil {
		return err
	}
	if f.run.thread == nil && !f.listening {
		return nil
	}
	return f.report(t, a, caught)
}

// report stores a result and tells listeners. A lone task leaves both to its
// superstep, which commits at once.
func (f *frame) report(t *task, a *attempt, caught error) error {
	lone := len(f.tasks) == 1
	if f.run.thread != nil && !lone {
		if err := f.storeResult(t, a); err != nil {
			t.done = false
			return fault{err}
		}
	}
	if f.listening {
		if e := a.event(Event{Kind: TaskEnd, Update: t.writes, Err: caught, Finished: true}); lone {
			f.loneEnd = new(e)
		} else {
			f.emit(a.Context, e)
		}
	}
	return nil
}
