package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
	"github.com/superstep/superstep/state"
)

// A request is one call of Invoke, Stream or Resume.
type request struct {
	thread  *StoredThread // nil if nothing is stored
	resume  bool
	input   state.Update
	answers []Answer
	yield   func(Event, error) bool
}

// A run is what one call shares among its tasks and subgraphs.
type run struct {
	root   frame
	thread *openThread // nil if nothing is stored
	cancel context.CancelCauseFunc
	events emitter

	mu     sync.Mutex // guards the tree of record.Work, and shared
	shared *shared
}

// shared is the part of a run that most runs never use.
type shared struct {
	nonce   string // stands in for a thread's ID
	gates   map[any]chan struct{}
	locks   map[string]*keyLock
	journal journal
}

// lock takes r.mu.
func (r *run) lock() *shared {
	r.mu.Lock()
	if r.shared == nil {
		r.shared = &shared{}
	}
	return r.shared
}

// errPaused tells a frame's caller that every unfinished task is waiting.
var errPaused = errors.New("paused")

// execute is the one way into the run loop.
func (g *Graph) execute(ctx context.Context, req *request) (state.Snapshot, error) {
	r := g.newRun(req.yield)
	if req.thread != nil || r.root.listening {
		ctx, r.cancel = context.WithCancelCause(ctx)
		defer r.cancel(nil)
	}
	if req.thread != nil {
		r.events.thread = req.thread.id
	}
	err := g.err
	switch {
	case err != nil:
	case req.thread != nil:
		err = r.onThread(ctx, req)
	default:
		if err = r.root.begin(req.input); err == nil {
			err = r.drive(ctx)
		}
	}
	if err != nil && isFault(err) {
		err = pastFault{err}
	}
	values := state.Snapshot(r.root.partial())
	if r.root.listening {
		r.end(ctx, values, err)
	}
	r.root.release()
	r.events.raise()
	return values, err
}

func (g *Graph) newRun(yield func(Event, error) bool) *run {
	r := &run{}
	r.events.yield = yield
	r.root.init(r, g, nil)
	return r
}

func (r *run) onThread(ctx context.Context, req *request) error {
	return r.hold(ctx, req.thread, !req.resume, func() (refusal, outcome error) {
		if req.resume {
			refusal = r.resume(req.answers)
		} else {
			refusal = r.start(req.input)
		}
		if refusal != nil {
			return refusal, nil
		}
		outcome = r.drive(ctx)
		r.conclude(r.status(ctx, outcome), outcome)
		return nil, outcome
	})
}

// conclude records how the call ended.
func (r *run) conclude(status checkpoint.Status, err error) {
	r.record(&r.root, func(w *record.Work) []checkpoint.Op {
		if status == checkpoint.Failed && err != nil {
			return []checkpoint.Op{w.SetNote(&record.Note{Error: err.Error()})}
		} else if w.Note != nil {
			return []checkpoint.Op{w.SetNote(nil)}
		}
		return nil
	})
	for id, taken := range r.thread.taken {
		if !taken { // every task that saw the answer refused it
			r.queue(record.Delete(record.Only(record.Replies + id)))
		}
	}
	r.thread.setStatus(status)
}

func (r *run) status(ctx context.Context, err error) checkpoint.Status {
	switch {
	case r.thread.last.Finished():
		return checkpoint.Done
	case r.root.paused:
		return checkpoint.Paused
	case ctx.Err() != nil || wasStopped(err):
		return checkpoint.Stopped
	}
	return checkpoint.Failed
}

// drive runs the root's loop inside the run middleware.
func (r *run) drive(ctx context.Context) error {
	if len(r.root.g.runMiddleware) > 0 {
		return r.driveWrapped(ctx)
	}
	return r.loop(ctx)
}

func (r *run) loop(ctx context.Context) error {
	err := r.root.loop(ctx)
	if r.root.paused = errors.Is(err, errPaused); r.root.paused {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.thread.survey().paused(r.thread.id)
	}
	return err
}

func (r *run) driveWrapped(ctx context.Context) error {
	var once sync.Once
	result := fmt.Errorf("%w: a run middleware did not call next", ErrInvalid)
	next := func(ctx context.Context) error {
		once.Do(func() { result = r.loop(ctx) })
		return result
	}
	for _, m := range slices.Backward(r.root.g.runMiddleware) {
		inner := next
		next = func(ctx context.Context) error { return m(ctx, inner) }
	}
	a := &attempt{site: &site{Context: ctx, frame: &r.root}, node: &r.root.prog.nodes[startIndex], step: int32(r.root.step)}
	defer a.end()
	err := next(a)
	return cmp.Or(err, result) // an unfinished run never looks like a success
}

// queue adds ops to the thread's next commit, if there is a thread.
func (r *run) queue(ops ...checkpoint.Op) session.Ticket {
	if r.thread == nil {
		return 0
	}
	return r.thread.Queue("", ops...)
}

func (r *run) wait(t session.Ticket) error {
	if r.thread == nil {
		return nil
	}
	return r.thread.Wait(t)
}

// record changes a tree of work, and queues the same change for the store.
func (r *run) record(of interface{ work() *record.Work }, change func(*record.Work) []checkpoint.Op) session.Ticket {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queue(change(of.work())...)
}

// halted returns why no more work should start, or nil.
func (r *run) halted(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return withCause(ctx, err)
	}
	for _, stop := range r.root.g.stops {
		select {
		case <-stop:
			return ErrStopped
		default:
		}
	}
	return nil
}

// await blocks until op can proceed or the run halts, and reports whether op did.
func (r *run) await(ctx context.Context, op reflect.SelectCase) bool {
	cases := []reflect.SelectCase{op, receive(ctx.Done())}
	for _, stop := range r.root.g.stops {
		cases = append(cases, receive(stop))
	}
	chosen, _, _ := reflect.Select(cases)
	return chosen == 0
}

func receive[T any](c <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
}

// withCause makes err, which came once ctx was done, tell both how and why.
func withCause(ctx context.Context, err error) error {
	for _, reason := range []error{ctx.Err(), context.Cause(ctx)} {
		if !errors.Is(err, reason) {
			err = fmt.Errorf("%w: %w", err, reason)
		}
	}
	return err
}
