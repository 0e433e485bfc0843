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
