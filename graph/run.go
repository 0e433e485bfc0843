package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// A request is one call of Invoke, Stream, Resume or Accept.
type request struct {
	thread  *StoredThread // nil if nothing is stored
	resume  bool
	idle    bool // store the input, and run nothing
	input   state.Update
	answers []Answer
	yield   func(Event, error) bool
}

// A run is what one call shares among all its tasks, at every depth. Its plain
// fields are set before any task starts, and are then only read.
type run struct {
	root       frame
	cancel     context.CancelCauseFunc // nil if nothing but the caller can end it
	thread     *thread.Thread          // nil if nothing is stored
	identity   identity
	caller     context.Context // as the call was given it
	safeguards record.SafeguardList
	paused     bool // the root's loop has ended in a pause

	unstored atomic.Pointer[thread.Thread] // see records
	serials  atomic.Int32                  // the last given to a task, for events
	locks    keyLocks
	sends    sendGate
}

// An identity is what sets a stored run apart from every other.
type identity struct {
	thread            string
	run, branch, salt int64
}

func (id *identity) secret() int64 { return salt.Secret(id.salt) }

// errPaused tells a frame's caller that every unfinished task is waiting.
var errPaused = errors.New("paused")

// execute is the one way into the run loop.
func (g *Graph) execute(ctx context.Context, req *request) (state.Snapshot, error) {
	if req.thread == nil {
		if caller := callerOf(ctx); caller != nil {
			return callGraph(ctx, caller, g, req)
		}
	}
	r := newRun(g, req)
	r.caller = ctx
	if req.thread != nil || r.root.listening || g.prog.observed {
		ctx, r.cancel = context.WithCancelCause(ctx)
		defer r.cancel(nil)
		r.root.hall.abort = r.cancel
	}
	err := g.err
	switch {
	case err != nil:
	case req.thread != nil:
		err = r.onThread(ctx, req)
	default:
		err = r.inMemory(ctx, req.input)
	}
	return r.root.end(ctx, err)
}

func newRun(g *Graph, req *request) *run {
	r := &run{safeguards: overlay(g.ownGuards, g.givenGuards)}
	r.root = frame{run: r, g: g, kind: rootFrame, recorder: unrecorded{}, progress: newProgress(g.prog, g.prog.Layout.Empty())}
	if req.thread != nil || req.yield != nil || len(g.observers) > 0 || g.prog.observed {
		r.root.hall = &hall{yield: req.yield}
	}
	if req.thread != nil {
		r.identity.thread = req.thread.id
	}
	r.root.configure(&g.limits)
	return r
}

// records returns where the run keeps its tasks' work and its journal. Most runs
// with no thread never need that, so theirs is made on first use.
func (r *run) records() *thread.Thread {
	if r.thread != nil {
		return r.thread
	}
	if r.unstored.Load() == nil {
		r.unstored.CompareAndSwap(nil, thread.Unstored())
	}
	return r.unstored.Load()
}

func (r *run) inMemory(ctx context.Context, input state.Update) error {
	if err := r.root.begin(nil, input); err != nil {
		return err
	}
	return markCancelled(ctx, r.root.drive(ctx, r.root.loop))
}

// markCancelled marks the error of a run whose context has ended, so that it counts
// as a stop. A panic is a failure all the same.
func markCancelled(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || isPanic(err) || OutcomeOf(err).Status == checkpoint.Paused {
		return err
	}
	return cancelled{err, codeOf(ctx.Err())}
}

// onThread holds the thread, stores the call's input or answers, and runs. An error
// before the run begins is a refusal, which leaves the thread as it was. An error
// from the store outranks any other.
func (r *run) onThread(ctx context.Context, req *request) error {
	if err := req.thread.checkWhole(); err != nil {
		return req.thread.fail(err)
	}
	host := heldIn(r.root.g.settings)
	refusal := r.accept(ctx, req, host)
	for tries := 0; errors.Is(refusal, checkpoint.ErrExists) && host == nil; tries++ {
		if tries > len(req.answers) {
			return req.thread.fail(fmt.Errorf("%w: a question has been answered, but its reply is missing; Fork to have it asked afresh", checkpoint.ErrFormat))
		}
		// An answer reached the inbox first, so the thread is read again with it.
		r.root.progress = newProgress(r.root.g.prog, r.root.g.prog.Layout.Empty())
		refusal = r.accept(ctx, req, nil)
	}
	if refusal != nil {
		return req.thread.fail(refusal)
	}
	t := r.thread
	if host == nil {
		defer t.Abandon() //nolint:errcheck // It matters only after a panic.
	} else {
		host.Accepted = true
	}
	t.Session().OnAbort(r.cancel)

	outcome := ErrStopped
	if !req.idle {
		outcome = markCancelled(ctx, r.root.drive(ctx, r.loop))
	}
	lost := context.Cause(ctx)
	if !errors.Is(lost, checkpoint.ErrLeaseLost) || t.Root.Last.Finished() {
		lost = nil
		r.conclude(outcome)
	}
	failure := t.Session().Err()
	if host == nil {
		failure = t.Close()
	}
	if lost != nil || failure != nil {
		return req.thread.fail(cmp.Or(lost, failure))
	}
	if req.idle {
		return nil
	}
	return outcome
}

func heldIn(settings []any) (host *thread.Held) {
	for _, s := range settings {
		if held, ok := s.(*thread.Held); ok {
			host = held
		}
	}
	return host
}

// accept opens the thread, and makes the request's input or answers durable.
func (r *run) accept(ctx context.Context, req *request, host *thread.Held) (err error) {
	var t *thread.Thread
	accepted := false
	if host != nil {
		t = host.Thread
	} else {
		t, err = req.thread.open(ctx, !req.resume, r.root.g.cache)
		if err != nil {
			return err
		}
		defer func() {
			if !accepted {
				err = cmp.Or(t.Abandon(), err)
			}
		}()
	}
	if err := r.attach(ctx, t); err != nil {
		return err
	}
	if req.resume {
		err = r.resume(ctx, req.answers, host == nil || !host.KeepBreakpoints)
	} else {
		err = r.start(ctx, req.input)
	}
	if err != nil {
		return err
	}
	r.identify()
	if err := r.applySafeguards(!req.resume); err != nil {
		return err
	}
	if !t.Root.Last.Finished() && !req.idle {
		err = t.Flush()
	}
	accepted = err == nil
	return err
}

// attach puts the root frame at the thread's latest state. It leaves the tasks,
// since a run that is being abandoned need not fit the graph.
func (r *run) attach(ctx context.Context, t *thread.Thread) error {
	r.thread, t.Graph = t, cmp.Or(r.root.g.name, t.Info.Graph)
	r.identity = identity{thread: t.Info.ID, salt: salt.New(r.root.g.settings)}
	r.identify()
	return openRoot(ctx, &r.root)
}

// identify takes the run's identity from the latest checkpoint, if there is one.
func (r *run) identify() {
	if last := r.thread.Root.Last; last != nil {
		r.identity = identity{r.identity.thread, last.Run, last.Branch, last.Salt}
	}
}

// start applies new input to the thread.
func (r *run) start(ctx context.Context, input state.Update) error {
	f, t := &r.root, r.thread
	var kept state.Update
	if t.Root.Last != nil && !t.Root.Last.Finished() {
		if !f.g.abandon {
			return fmt.Errorf("%w (it is %s); Resume it first, or give graph.WithAbandon to start afresh", ErrUnfinished, t.Info.Status)
		}
		var err error
		kept, err = writtenSoFar(ctx, f, abandoning)
		if err != nil {
			return err
		}
		kept = mergeable(f.g.prog.Layout, f.state, kept)
	}
	t.AddSchemas(f.g.prog.types())
	f.step, f.epoch = 0, t.Steps(t.Root).NextID()
	return f.begin(kept, input)
}

// resume records answers, and makes the thread's unfinished tasks ready to run.
func (r *run) resume(ctx context.Context, answers []Answer, passBreakpoints bool) error {
	t := r.thread
	if t.Root.Last == nil {
		return checkpoint.ErrNotFound
	}
	if _, err := t.Inbox.Settle(ctx, storedAnswers(answers), true); err != nil {
		return err
	}
	if t.Root.Last.Finished() {
		return nil
	}
	t.Reconsider(passBreakpoints)
	t.AddSchemas(r.root.g.prog.types())
	if err := restoreTasks(ctx, &r.root, true); err != nil {
		return err
	}
	t.SetStatus(checkpoint.Running)
	return nil
}

// applySafeguards stores those that came with this call, and puts in force all that
// the run now has.
func (r *run) applySafeguards(afresh bool) error {
	g, t := r.root.g, r.thread
	var stored record.SafeguardList
	if !afresh {
		stored = t.Safeguards()
	}
	stored = overlay(stored, g.givenGuards)
	t.SetSafeguards(stored)
	r.safeguards = overlay(g.ownGuards, stored)
	limits, err := g.withStored(stored, r.root.decoder)
	if err == nil {
		r.root.configure(limits)
	}
	return err
}

// loop runs a thread's root. Before it pauses, it takes what has reached the inbox meanwhile.
func (r *run) loop(ctx context.Context) error {
	for {
		err := r.root.loop(ctx)
		if !errors.Is(err, errPaused) {
			return err
		}
		woken, err := r.thread.Inbox.Collect(ctx)
		if err != nil {
			return fault{err}
		}
		if !woken || !wakeTasks(&r.root) {
			r.paused = true
			return pausedAt(r.identity.thread, r.thread.Survey())
		}
	}
}

// conclude records how the call ended.
func (r *run) conclude(err error) {
	t := r.thread
	switch {
	case t.Root.Last.Finished():
		t.Conclude(checkpoint.Done, nil)
	case r.paused:
		t.Conclude(checkpoint.Paused, nil)
	default:
		failure := FailureOf(err)
		if failure.Status != checkpoint.Stopped {
			failure.Status = checkpoint.Failed
		}
		t.Conclude(failure.Status, noteOf(failure))
	}
}

// wrapLoop runs loop inside a graph's run middleware, whose context is a.
func wrapLoop(a *attempt, middleware []RunMiddleware, loop func(context.Context) error) error {
	var once sync.Once
	result := fmt.Errorf("%w: a run middleware did not call next", ErrInvalid)
	var next func(i int) func(context.Context) error
	next = func(i int) func(context.Context) error {
		return func(ctx context.Context) error {
			if i < len(middleware) {
				return middleware[i](ctx, next(i+1))
			}
			once.Do(func() { result = loop(ctx) })
			return result
		}
	}
	defer a.end()
	err := next(0)(a)
	if errors.Is(result, errPaused) {
		return result // No middleware can hide an inner pause.
	}
	return cmp.Or(err, result) // An unfinished run never looks like a success.
}
