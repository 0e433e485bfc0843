package graph

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A hall hands the events of one call of Invoke, Stream or Resume to that call's
// listeners, one at a time. Whoever makes an event waits until it has been heard, so
// the run is never ahead of what was shown.
//
// A called graph has a hall of its own, so that the loop over its Stream can Emit.
type hall struct {
	yield   func(Event, error) bool // nil under Invoke
	abort   context.CancelCauseFunc
	backlog backlog

	mu    sync.Mutex // held while a listener is called; guards all below
	slab  []string
	left  bool // the loop wants no more
	broke bool // a listener did not return
	value any  // what it panicked with; nil for runtime.Goexit
}

var errListener = errors.New("the run's listener has gone")

// An audience is those in one hall who hear a frame's events.
type audience struct {
	hall      *hall
	depth     int // of the hall's own frame, where its listeners' paths begin
	observers []func(context.Context, Event)
}

func (a audience) listens() bool { return a.hall.yield != nil || len(a.observers) > 0 }

// joinAudience adds f's listeners to those of the frames around it.
func joinAudience(outer []audience, f *frame) []audience {
	if f.hall != nil && (len(outer) > 0 || f.hall.yield != nil || len(f.g.observers) > 0 || f.g.prog.observed) {
		return added(outer, audience{f.hall, len(f.path), f.g.observers})
	}
	if len(f.g.observers) == 0 || len(outer) == 0 {
		return outer
	}
	joined := slices.Clone(outer)
	last := &joined[len(joined)-1]
	last.observers = added(last.observers, f.g.observers...)
	return joined
}

func (a audience) deliver(ctx context.Context, e *Event) {
	a.hall.mu.Lock()
	defer a.hall.mu.Unlock()
	a.deliverLocked(ctx, e)
}

func (a audience) deliverLocked(ctx context.Context, e *Event) {
	h := a.hall
	if h.broke {
		return
	}
	h.broke = true
	defer func() {
		if h.broke {
			h.value = recover()
			h.abort(errListener)
		}
	}()
	for _, observe := range a.observers {
		observe(detached{ctx}, a.copyOf(e))
	}
	if h.yield != nil && !h.left {
		var err error
		if e.Kind == RunEnd {
			err = e.Err
		}
		h.left = !h.yield(a.copyOf(e), err)
		if h.left {
			h.abort(errListener)
		}
	}
	h.broke = false
}

// copyOf returns e as one listener gets it, to do with as it likes.
func (a audience) copyOf(e *Event) Event {
	own := *e
	own.Path, own.Nodes, own.Update = nil, a.hall.copyNames(e.Nodes), slices.Clone(e.Update)
	if len(e.Path) > a.depth {
		own.Path = a.hall.copyNames(e.Path[a.depth:])
	} else {
		own.Parent = 0
	}
	if e.Interrupts != nil {
		own.Interrupts = clone.Of(e.Interrupts)
	}
	own.Data = clone.Any(e.Data)
	return own
}

// copyNames cuts its copies from a slab, since most events have a short list of names.
func (h *hall) copyNames(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	if len(h.slab) < len(names) {
		h.slab = make([]string, max(len(names), 16))
	}
	own := h.slab[:len(names):len(names)]
	h.slab = h.slab[len(names):]
	copy(own, names)
	return own
}

// raise repeats a listener's panic on the caller's goroutine, now that the run
// has wound down.
func (h *hall) raise() {
	if h.value != nil {
		panic(h.value)
	}
	if h.broke {
		runtime.Goexit()
	}
}

// place fills in where in the run e happened.
func place(f *frame, e *Event) {
	e.Thread, e.Path, e.Time = f.run.identity.thread, f.path, time.Now()
	if f.owner != nil {
		e.Parent = int(f.owner.serial)
	}
	if s, ok := f.recorder.(*storing); ok {
		e.Inner = innerID(f.work.History())
		if last := s.steps.Last(); last != nil {
			e.Checkpoint = last.ID
		}
	}
}

func emit(ctx context.Context, f *frame, e Event) {
	place(f, &e)
	for _, a := range f.audiences {
		if a.listens() {
			a.deliver(ctx, &e)
		}
	}
}

func (a *attempt) event(e Event) Event {
	e.Step, e.Task, e.Attempt = int(a.step), int(a.serial), int(a.number)
	if a.node.index != topo.Start {
		e.Node = a.node.name
	}
	return e
}

func (a *attempt) emit(e Event) { emit(a.Context, a.frame, a.event(e)) }

// announceStep numbers the superstep's tasks, and says that it begins.
func announceStep(ctx context.Context, f *frame) {
	count := int32(len(f.tasks))
	first := f.run.serials.Add(count) - count + 1
	for i := range f.tasks {
		f.tasks[i].serial = first + int32(i)
	}
	f.announced = nodeNames(f.tasks)
	emit(ctx, f, Event{Kind: StepStart, Step: f.step + 1, Nodes: f.announced, Values: state.Snapshot(f.state)})
}

func reportStart(t *task, a *attempt) {
	e := Event{Kind: TaskStart}
	if t.taskExtra != nil {
		e.Note = t.note
	}
	a.emit(e)
}

// reportResult says that t has finished. For a lone task, that waits for reportStep.
func reportResult(t *task, a *attempt, caught error) {
	e := a.event(Event{Kind: TaskEnd, Update: t.result.Writes, Err: caught, Finished: true})
	if len(e.Update) == 0 {
		e.Update = nil
	}
	if t.lone() {
		t.frame.loneEnd = e
	} else {
		emit(a.Context, t.frame, e)
	}
}

// reportPause says that t waits, or has failed to. The questions of an early task
// cannot be answered before its superstep, so that waits until then.
func reportPause(t *task, a *attempt, pending []record.Interrupt, err error) {
	e := a.event(Event{Kind: TaskPause})
	for i := range pending {
		e.Interrupts = append(e.Interrupts, interruptOf(&pending[i], t.frame.path, t.node.name))
	}
	switch {
	case err != nil:
		a.emit(Event{Kind: TaskEnd, Err: err})
	case t.isEarly():
		t.early.pause = &e
	default:
		emit(a.Context, t.frame, e)
	}
}

// reportStep says how the commit of a superstep went.
func reportStep(ctx context.Context, f *frame, err error) {
	if e := f.loneEnd; e.Kind != "" {
		f.loneEnd = Event{}
		if err != nil {
			e.Finished, e.Update, e.Err = false, nil, err
		}
		emit(ctx, f, e)
	}
	if err == nil {
		emit(ctx, f, Event{Kind: StepEnd, Step: f.step, Nodes: f.announced, Values: state.Snapshot(f.state)})
	}
}

// endEvent says how f's call ended.
func endEvent(f *frame, values state.Snapshot, err error) Event {
	e := Event{Kind: RunEnd, Step: f.step, Values: values, Err: err}
	if paused, ok := errors.AsType[*Paused](err); ok {
		e.Interrupts = paused.Interrupts
	}
	place(f, &e)
	return e
}

// announceEnd gives that to the listeners of f's own call, and no others.
func announceEnd(ctx context.Context, f *frame, e *Event) {
	if len(f.audiences) > 0 && f.audiences[len(f.audiences)-1].listens() {
		f.audiences[len(f.audiences)-1].deliver(ctx, e)
	}
}
