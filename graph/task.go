package graph

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// A task is one node's turn in one superstep. While it is being performed it belongs
// to one worker.
type task struct {
	persist.Task
	frame  *frame
	node   *node
	status taskStatus
	tries  int32          // attempts begun, in earlier calls too
	serial int32          // tells it apart in events
	result persist.Result // once it has finished
	*taskExtra
}

// taskExtra is the part of a task that a plain one never needs.
type taskExtra struct {
	timing   record.Timing
	ending   record.Ending
	recorded bool           // its result is stored apart from its superstep's
	inner    *progress      // of a subgraph that stores nothing, for the next attempt
	lender   *persist.Inner // the history of its finished subgraph
	exported state.Update   // that subgraph's writes, which have been accepted once already
	note     string         // why it could not start earlier
	early    *early         // set if it starts before its superstep is planned
}

type taskStatus int8

const (
	ready   taskStatus = iota
	waiting            // for an answer, or for a graph inside it that is paused
	finished
)

// reset makes t a new task, which keeps only the old one's buffers.
func (t *task) reset(f *frame, n *node) {
	t.Task = persist.Task{Node: n.index}
	t.frame, t.node, t.status, t.tries, t.serial, t.taskExtra = f, n, ready, 0, 0, nil
}

// empty lets go of every value, before t's memory is pooled.
func (t *task) empty() {
	r := &t.result
	clear(r.Writes[:cap(r.Writes)])
	if cap(r.Sent) > 0 {
		clear(r.Sent[:cap(r.Sent)])
	}
	t.frame, t.node, t.Args, t.taskExtra = nil, nil, nil, nil
}

func (t *task) extra() *taskExtra {
	if t.taskExtra == nil {
		t.taskExtra = &taskExtra{}
	}
	return t.taskExtra
}

func (t *task) isEarly() bool { return t.taskExtra != nil && t.early != nil }

// finished returns what the planner needs to know of a task that has.
func (t *task) finished() plan.Finished {
	return plan.Finished{Node: t.Node, Send: t.Send != 0, Caught: t.result.Caught, Routes: t.result.Routes}
}

// step returns the number of the task's superstep, from 1.
func (t *task) step() int {
	if t.isEarly() {
		return t.early.step
	}
	return t.frame.step + 1
}

// lone reports whether the task is all that its superstep has.
func (t *task) lone() bool { return !t.isEarly() && len(t.frame.tasks) == 1 }

// seen returns the state that the task sees.
func (t *task) seen() channel.Snapshot {
	if t.isEarly() {
		return t.early.state.Overlay(t.Args)
	}
	if t.Args == nil {
		return t.frame.state
	}
	return t.frame.state.Overlay(t.Args)
}

func (t *task) view() state.Snapshot { return state.Snapshot(t.seen().As(t.node.readable)) }

// perform runs the task until it finishes, waits, is halted or fails for good. Only
// the last of these is an error. a is unused memory for its first attempt.
func (t *task) perform(at *site, a *attempt) error {
	for tries := 1; t.status == ready; tries++ {
		a.prepare(at, t)
		var again bool
		var err error
		if t.frame.plain && t.node.plain && t.Send == 0 {
			again, err = t.attempt(at.Context, a, tries)
		} else {
			again, err = t.attemptAdmitted(at.Context, a, tries)
		}
		if !again {
			return t.blame(err)
		}
		t.frame.await(at.Context, receive(time.After(t.node.retry.wait(tries))))
		if t.frame.halted(at.Context) != nil {
			return nil
		}
		a = &attempt{}
	}
	return nil
}

// attemptAdmitted makes an attempt inside the task's limits. It keeps its places
// until its result is stored, so that results cannot pile up ahead of the store.
func (t *task) attemptAdmitted(ctx context.Context, a *attempt, tries int) (again bool, _ error) {
	var room [4]chan struct{}
	places, ok := admit(ctx, t, room[:0])
	defer freePlaces(places)
	if !ok {
		return false, nil
	}
	f := t.frame
	if f.session != nil && t.node.sub == nil {
		f.session.TaskStarted()
		defer f.session.TaskEnded()
	}
	f.recorder.started(t)
	if f.listening {
		reportStart(t, a)
	}
	return t.attempt(ctx, a, tries)
}

// attempt calls the node once, and reports whether to try again.
func (t *task) attempt(ctx context.Context, a *attempt, tries int) (again bool, _ error) {
	t.tries++
	update, err := t.call(a)
	if err != nil {
		err = notNil(err)
		a.forgetFailures(err)
	}
	if used := a.end(); used != nil {
		var settled bool
		settled, err = t.honour(ctx, a, used, err)
		if settled {
			return false, err
		}
	}
	if err == nil {
		err = t.finish(a, update, 0, nil)
	}
	if err == nil {
		return false, nil
	}
	return t.fail(ctx, a, err, tries)
}

// notNil replaces an error that is a nil pointer, whose methods would panic.
func notNil(err error) error {
	if v := reflect.ValueOf(err); v.Kind() == reflect.Pointer && v.IsNil() {
		return Permanent(fmt.Errorf("it returned a nil %T, which is not a nil error; return nil itself", err))
	}
	return err
}

func (t *task) call(a *attempt) (_ state.Update, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = panicked(v)
			if errors.Is(err, state.ErrUnknownChannel) {
				err = fault{err}
			}
		}
	}()
	if t.node.plain && len(t.frame.middleware) == 0 {
		return t.node.body(a, t.view())
	}
	return t.callWrapped(a)
}

// callWrapped calls the node inside its timeout and middleware.
func (t *task) callWrapped(a *attempt) (_ state.Update, err error) {
	n, outer := t.node, a.Context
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
		body = func(ctx context.Context, s state.Snapshot) (state.Update, error) { return runSubgraph(ctx, t, a, s) }
	}
	if len(t.frame.middleware) > 0 {
		own := body
		body = func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			return own(context.WithValue(ctx, bodyKey{}, a), s)
		}
	}
	for _, m := range slices.Backward(t.frame.middleware) {
		next := body
		body = func(ctx context.Context, s state.Snapshot) (state.Update, error) { return m(ctx, s, next) }
	}
	return body(a, t.view())
}

// honour applies what the node did through its context, which outranks what it
// returned. It reports whether that settles the task, and returns the error to go on with.
func (t *task) honour(ctx context.Context, a *attempt, used *usage, err error) (settled bool, _ error) {
	// A node that was cut short may yet come to the calls that it has left.
	if used.fault == nil && used.calls != nil && t.frame.halted(ctx) == nil && !errors.Is(a.Err(), context.DeadlineExceeded) {
		used.fault = used.calls.checkClaimed(a, err == nil && !used.paused)
	}
	switch {
	case used.fault != nil && errors.Is(err, errors.Unwrap(used.fault)):
		return false, fault{err} // The node has said more about it.
	case used.fault != nil && isPanic(err):
		return false, fault{errors.Join(used.fault, err)}
	case used.fault != nil:
		return false, used.fault
	case used.paused && unhandledPanic(err) && !errors.Is(err, ErrWaiting):
		return false, fault{err} // It is reported, and no error route takes the run past the question.
	case isPanic(err) && !used.paused:
		return false, err
	case used.halted || used.toldToHalt && errors.Is(err, ErrStopped):
		if t.frame.listening {
			a.emit(Event{Kind: TaskEnd, Err: ErrStopped})
		}
		return true, nil
	case used.paused:
		return true, t.pause(a, used)
	}
	return false, err
}

// unhandledPanic tells a panic of the node, or of a node inside it, from one that the
// node has recovered and dealt with.
func unhandledPanic(err error) bool {
	_, own := err.(*PanicError) //nolint:errorlint // The engine's own is not wrapped.
	_, inner := errors.AsType[*NodeError](err)
	return own || inner && isPanic(err)
}

// pause records that the task waits.
func (t *task) pause(a *attempt, used *usage) error {
	err := t.frame.recorder.paused(t, used)
	if err == nil {
		t.status = waiting
	}
	if t.frame.listening {
		reportPause(t, a, used.pending, err)
	}
	return err
}

// finish makes update the task's result, and stores it. A lone task leaves that to
// its superstep, which commits at once. The first writes, up to vetted, have been accepted before.
func (t *task) finish(a *attempt, update state.Update, vetted int, caught error) error {
	if err := t.accept(update, caught != nil, vetted); err != nil {
		return err
	}
	f := t.frame
	if f.plain {
		return nil
	}
	if err := f.recorder.finished(t, caught); err != nil {
		t.status = ready
		return fault{err}
	}
	if f.listening {
		reportResult(t, a, caught)
	}
	return nil
}

// fail deals with a failed attempt, by the node's retry policy and then its error route.
func (t *task) fail(ctx context.Context, a *attempt, err error, tries int) (again bool, _ error) {
	t.frame.owner.spoil("a node inside it failed")
	if p, ok := errors.AsType[*Paused](err); ok {
		err = Permanent(fmt.Errorf("it returned the pause of thread %q as its own error: %s", p.Thread, err.Error()))
	}
	cutOff := ctx.Err() != nil
	if cutOff {
		err = withCause(ctx, err)
	} else {
		again, err = t.rescue(ctx, a, err, tries)
	}
	if t.status == finished {
		return false, nil
	}
	if calls := a.usage().calls; calls != nil && !cutOff {
		calls.liftVerdicts(a.records(), err)
	}
	if cutOff && !isPanic(err) {
		t.frame.recorder.failed(t, nil)
	} else {
		t.frame.recorder.failed(t, err)
	}
	if t.frame.listening {
		a.emit(Event{Kind: TaskEnd, Err: err})
	}
	return again, err
}

func (t *task) rescue(ctx context.Context, a *attempt, cause error, tries int) (again bool, err error) {
	defer func() {
		if v := recover(); v != nil {
			again, err = false, fault{fmt.Errorf("while handling %q: %w", cause.Error(), panicked(v))}
		}
	}()
	n := t.node
	if n.retry.allows(cause, tries) {
		return true, cause
	}
	if n.errorTarget == nil || isFault(cause) {
		return false, cause
	}
	kept, err := salvage(ctx, t)
	if err != nil {
		return false, fault{fmt.Errorf("while handling %q: %w", cause.Error(), err)}
	}
	var update state.Update
	if n.errorWrites != nil {
		update = n.errorWrites(state.Snapshot(t.seen().Later(kept).As(n.readable)), cause)
	}
	return false, t.finish(a, append(kept, update...), len(kept), cause)
}

// blame names the task in err, unless a node of its subgraph is named already.
func (t *task) blame(err error) error {
	if err == nil {
		return nil
	}
	named, ok := errors.AsType[*NodeError](err)
	if !ok || t.node.sub == nil || len(named.Path) <= len(t.frame.path) {
		named = &NodeError{Path: slices.Clone(t.frame.path), Node: t.node.name, Attempt: int(t.tries), Err: err}
		err = named
	}
	if named.Send == 0 && t.Send > 0 {
		named.Send, named.Sent = int(t.Send), slices.Clone(t.Args)
	}
	return err
}
