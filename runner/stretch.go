package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A run that has been cut off by suspectAfter deaths in a row, with no task finishing
// between, may be their cause, or may only have been beside it. From then on it runs
// with no other suspect beside it, so only the guilty go on to the crash limit.
const (
	suspectAfter = 2
	suspectTurn  = 5 * time.Second // it doubles with each death
)

// resume goes on with the ledger's run.
func (v *visit) resume(ctx context.Context) error {
	crashes := v.ledger.Crashes
	if crashes >= v.r.crashLimit {
		return v.setAside(ctx)
	}
	if !v.mayRun() {
		return nil
	}
	s := &stretch{visit: v, held: &thread.Held{Thread: v.thread, KeepBreakpoints: true}, cleared: func() {}}
	if crashes >= suspectAfter {
		s.cleared = v.r.workers.isolate(suspectTurn << min(crashes-suspectAfter, 6))
		if s.cleared == nil {
			v.retry = time.Now().Add(200 * time.Millisecond)
			return nil
		}
		defer s.cleared()
	}
	return s.run(ctx, nil)
}

// setAside fails the ledger's run for its crashes, and names the nodes that it was at.
func (v *visit) setAside(ctx context.Context) error {
	summary, err := graph.Stored(v.r.store, v.thread.Info.ID).Summary(ctx)
	if err != nil {
		return err
	}
	nodes := slices.Compact(slices.Sorted(slices.Values(summary.Next)))
	why := fmt.Errorf("its process died %d times in a row", v.ledger.Crashes)
	if cause := v.r.workers.troubleWith(v.thread.Info.ID); cause != nil {
		why = fmt.Errorf("its work could not be stored, %d times in a row (%w)", v.ledger.Crashes, cause)
	}
	v.fail(fmt.Errorf("%w at %q, before any task finished: %w; mend the cause, and then submit a Resume", ErrCrashing, nodes[:min(len(nodes), 10)], why))
	return nil
}

// start begins the run of one of the queue's orders.
func (v *visit) start(ctx context.Context, at int) error {
	if !v.mayRun() {
		return nil
	}
	o := v.queue[at]
	req, err := v.request(ctx, o.Number)
	if err != nil {
		return err
	}
	v.queue = slices.Delete(v.queue, at, at+1)
	s := &stretch{visit: v, order: o, held: &thread.Held{Thread: v.thread, KeepBreakpoints: req.KeepBreakpoints}, cleared: func() {}}
	return s.run(ctx, &req)
}

// fail ends the ledger's run with an error that is not the graph's, and so its thread's too.
func (v *visit) fail(err error) {
	failure := graph.FailureOf(err)
	failure.Status = checkpoint.Failed
	if v.owned() && !v.thread.Root.Last.Finished() {
		v.thread.Conclude(checkpoint.Failed, &record.Note{Error: failure.Message, Codes: append([]string{failure.Code}, failure.Codes...)})
	}
	v.setStatus(Failed, failure)
}

// A stretch is one call of the graph: a run from where it starts or goes on, to where it
// next stops working.
type stretch struct {
	*visit
	order   order // that it starts; zero if it goes on with the ledger's run
	held    *thread.Held
	cleared func() // ends its turn as a suspect

	// mu guards the visit's ledger while the graph runs, since orders are taken on another
	// goroutine meanwhile. Only that one touches the queue.
	mu sync.Mutex
}

// run does the stretch. req is nil if it goes on with the ledger's run.
func (s *stretch) run(ctx context.Context, req *storedRequest) error {
	t := s.thread
	// What the visit has done so far must not be taken back along with a refusal.
	if t.Session().Pending() {
		s.saveLedger()
		if err := s.events.flush(); err != nil {
			return err
		}
	}
	before := s.ledger
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	call, outcome := s.prepare(running, req)
	if outcome == nil {
		outcome = s.follow(running, cancel, call)
	}
	if err := t.Session().Err(); err != nil || errors.Is(outcome, checkpoint.ErrLeaseLost) {
		return errors.Join(err, outcome)
	}
	if !s.held.Accepted {
		return s.refused(ctx, before, req, outcome)
	}
	s.conclude(running, outcome)
	return nil
}

// prepare queues the run's start for the graph's first commit, and returns the call to make.
func (s *stretch) prepare(ctx context.Context, req *storedRequest) (iter.Seq2[graph.Event, error], error) {
	t, l := s.thread, &s.ledger
	options := []graph.Option{graph.WithSetting(s.held), graph.WithStop(s.stop), graph.WithStop(s.r.workers.stop), graph.WithAbandon()}
	if req != nil {
		if err := s.replace(ctx, req); err != nil {
			return nil, err
		}
	}
	if req == nil || s.order.Resume {
		// The run keeps its own, over any that the runner's graph was given through With.
		for _, stored := range t.Safeguards() {
			options = append(options, graph.WithSafeguard(stored.Key, json.RawMessage(stored.Value)))
		}
	}
	if req != nil {
		for key, value := range req.Limits {
			options = append(options, graph.WithSafeguard(key, value))
		}
	}
	l.Working, l.From = true, s.reached()
	l.Run.Status, l.Run.Updated, l.Run.Interrupts, l.Run.Breakpoints = Running, time.Now().UTC(), nil, nil
	t.Queue(put(runKey(l.Run.ID), l.Run), put(ledgerKey, l))
	s.events.runEvent(RunStart, l.Run)

	ctx, err := s.contextFor(ctx, l.Run)
	if err != nil {
		return nil, err
	}
	ctx = context.WithValue(ctx, runnerKey{}, s.r)
	ctx = context.WithValue(ctx, currentKey{}, l.Run)
	on := s.graph.With(options...).Thread(t.Info.ID)
	if req == nil || s.order.Resume {
		return on.StreamResume(ctx), nil
	}
	if req.Input == nil {
		return on.Stream(ctx, nil), nil
	}
	input, err := s.graph.ParseUpdate(req.Input)
	return on.Stream(ctx, input), err
}

// replace makes a request's run the ledger's.
func (s *stretch) replace(ctx context.Context, req *storedRequest) error {
	t, l := s.thread, &s.ledger
	if err := req.checkAt(s.reached()); err != nil {
		return err
	}
	if l.Run.ID != 0 && !l.Run.Status.Ended() {
		s.setStatus(Continued, nil)
	}
	t.Queue(remove(orderKey(req.Run.ID)), remove(requestKey(req.Run.ID)))
	l.Run, l.Crashes = req.Run, 0
	l.Run.Started, l.Run.Position, l.Run.Base = time.Now().UTC(), s.events.last(), s.reached()
	if req.From != 0 && (req.From != graph.Origin || t.Root.Last != nil) {
		if err := thread.Fork(ctx, t, "", req.From, req.Run.By); err != nil {
			return err
		}
	}
	if s.order.Resume && t.Root.Last != nil {
		l.Input = t.Root.Last.Run
		return nil
	}
	l.Input = t.Steps(t.Root).NextID()
	if l.Kept > 0 {
		t.Queue(checkpoint.Op{Key: eventPrefix, End: record.Numbered(eventPrefix, l.Kept+1)})
	}
	l.Kept = l.Run.Position
	return nil
}

func (s *stretch) contextFor(ctx context.Context, run Run) (made context.Context, err error) {
	if s.r.context == nil {
		return ctx, nil
	}
	defer recoverTo(&err)
	made, err = s.r.context(ctx, run)
	if err != nil {
		return nil, contextError{graph.FailureOf(fmt.Errorf("making the run's context: %w", err))}
	}
	// The host's context may not descend from the runner's, which must still cancel it.
	made, cancel := context.WithCancelCause(made)
	context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
	return made, nil
}

func recoverTo(err *error) {
	if v := recover(); v != nil {
		*err = &graph.PanicError{Value: v, Stack: debug.Stack()}
	}
}

var errGoexit = errors.New("a node called runtime.Goexit")

// follow makes the call, and takes orders meanwhile. It returns the call's error. The call
// has a goroutine of its own, so that nothing a node does to that can end the visit.
func (s *stretch) follow(ctx context.Context, cancel context.CancelCauseFunc, call iter.Seq2[graph.Event, error]) error {
	begun, done := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		outcome := errGoexit
		defer func() { done <- outcome }()
		outcome = s.logEvents(call, sync.OnceFunc(func() { nudge(begun) }))
	}()
	var orders <-chan struct{} // Until the run's start is stored, no other commit may be made.
	for {
		select {
		case outcome := <-done:
			return outcome
		case <-begun:
			orders = s.station.orders
		case <-orders:
			if err := s.checkOrders(ctx, cancel); err != nil && ctx.Err() == nil {
				s.r.log.Warn("a thread's orders could not be read", "thread", s.thread.Info.ID, "error", err)
			}
		}
	}
}

func (s *stretch) logEvents(call iter.Seq2[graph.Event, error], begun func()) (outcome error) {
	defer recoverTo(&outcome) // An observer's or a middleware's panic fails only its own run.
	id := s.ledger.Run.ID
	for e, err := range call {
		if e.Kind == graph.RunEnd {
			s.events.keepValues(e.Values)
			return err
		}
		s.events.accepted()
		begun() // The first event comes once the run's start is stored.
		s.events.graphEvent(id, &e)
		if e.Finished {
			s.clearSuspicion()
		}
	}
	return nil
}

func (s *stretch) clearSuspicion() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledger.Crashes > 0 {
		s.ledger.Crashes = 0
		s.thread.Queue(put(ledgerKey, s.ledger))
		s.cleared()
	}
}

// checkOrders cancels what has been asked to be. The orders that ask so are left for the
// next visit, so they still hold if this process dies.
func (s *stretch) checkOrders(ctx context.Context, cancel context.CancelCauseFunc) error {
	_, found, err := s.thread.Reader().Read(ctx, record.Under(record.Orders), record.Only(tombstoneKey))
	if err != nil {
		return err
	}
	orders, err := decodeAll[order](found[0])
	if err != nil {
		return err
	}
	s.mu.Lock()
	queued, cancelsCurrent := doomed(orders, s.ledger.Run.ID)
	s.mu.Unlock()
	if len(queued) > 0 {
		err = errors.Join(s.cancelQueued(ctx, queued), s.events.flush())
	}
	if cancelsCurrent || len(found[1]) > 0 {
		cancel(ErrCancelled)
	}
	return err
}

// conclude records how the stretch ended. running is the context that the runner gave it.
func (s *stretch) conclude(running context.Context, outcome error) {
	s.ledger.Working, s.ledger.Crashes = false, 0
	stored := s.thread.Info.Status
	paused, isPaused := errors.AsType[*graph.Paused](outcome)
	switch {
	case outcome == nil:
		s.setStatus(Done, nil)
	case stored == checkpoint.Paused && isPaused:
		run, status := &s.ledger.Run, Sleeping
		run.Interrupts, run.Breakpoints = paused.Interrupts, paused.Breakpoints
		if len(paused.Breakpoints) > 0 || slices.ContainsFunc(paused.Interrupts, func(in graph.Interrupt) bool { return in.Wait == graph.ForAnswer }) {
			status = Paused
		}
		s.setStatus(status, nil)
	case stored == checkpoint.Failed && graph.OutcomeOf(outcome).Status == checkpoint.Failed:
		s.setStatus(Failed, graph.FailureOf(outcome)) // The graph has stored why.
	case stored != checkpoint.Stopped:
		s.fail(outcome)
	case errors.Is(context.Cause(running), ErrCancelled):
		s.setStatus(Cancelled, nil)
	case running.Err() == nil && !errors.Is(outcome, graph.ErrStopped):
		s.fail(outcome) // The host's own context has ended, as it would at every other try.
	default:
		// It was drained. The pause is for a graph whose own stop is closed.
		s.retry = time.Now().Add(50 * time.Millisecond)
		s.setStatus(Running, nil)
	}
}

// refused takes back the stretch's start, and fails its run. The thread stays as it was,
// unless it was that run's already.
func (s *stretch) refused(ctx context.Context, before ledger, req *storedRequest, refusal error) error {
	if !graphRefuses(refusal) || ctx.Err() != nil {
		return refusal
	}
	s.events.takeBack()
	s.ledger = before
	if err := s.thread.Reload(ctx); err != nil {
		return err
	}
	if req == nil {
		s.fail(refusal)
		return nil
	}
	s.thread.Queue(remove(orderKey(req.Run.ID)), remove(requestKey(req.Run.ID)))
	failure := graph.FailureOf(refusal)
	failure.Status = checkpoint.Failed
	s.ledger.Run = req.Run
	s.setStatus(Failed, failure)
	s.ledger = before
	if req.Adopts { // Otherwise it would be adopted again and again.
		s.thread.SetStatus(checkpoint.Failed)
	}
	s.retry = time.Now()
	return nil
}

// graphRefuses tells a refusal that would be made again from trouble with the store.
func graphRefuses(err error) bool {
	_, byNode := errors.AsType[*graph.NodeError](err)
	_, byHost := errors.AsType[contextError](err)
	return byNode || byHost || graph.OutcomeOf(err).Code != "error" && graph.OutcomeOf(err).Status == checkpoint.Failed
}

// A contextError is from the func that was given to [WithContext].
type contextError struct{ error }

func (e contextError) Unwrap() error { return e.error }
