package graph

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/state"
)

// An EventKind says what an [Event] reports.
type EventKind string

const (
	StepStart EventKind = "step_start" // with Nodes
	TaskStart EventKind = "task_start" // once per attempt
	Custom    EventKind = "custom"     // with Data, from [Emit]
	TaskEnd   EventKind = "task_end"   // with Finished and Update, or with Err
	TaskPause EventKind = "task_pause" // in place of TaskEnd; with Interrupts, unless it is a subgraph
	StepEnd   EventKind = "step_end"   // with Nodes and Values, once the step is stored
	RunEnd    EventKind = "run_end"    // with Values, and with Err unless the run is done
)

// An Event is one thing that happened in a run. Treat what it holds as read-only.
type Event struct {
	Kind   EventKind
	Thread string   // "" if the run has none
	Path   []string // the subgraph nodes around it, outermost first
	Step   int      // of the graph at Path, from 1

	Node    string
	Task    int // tells a call's tasks apart, such as several Sends to one node
	Parent  int // the Task of the subgraph around it, or 0
	Attempt int // from 1

	Nodes  []string       // a name for each task of the step
	Values state.Snapshot // the state of the graph at Path

	// Finished means that the task's Update is stored, and that it will not run
	// again. Err is then nil, unless the task took its error route.
	Finished bool
	Update   state.Update
	Err      error

	Interrupts []Interrupt

	Data any
	// Provisional marks what is not stored. If this attempt does not finish, the
	// next one may emit it again, or something else.
	Provisional bool
}

// Emit sends data, such as a token or a note of progress, to whoever streams or
// observes the run. With no listener, or outside a node, it does nothing.
func Emit(ctx context.Context, data any) {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok && a.frame.listening {
		// The lock keeps the event ahead of its task's end, after which it is dropped.
		_ = a.with(func(*attemptState) error {
			a.emit(Event{Kind: Custom, Data: data, Provisional: true})
			return nil
		})
	}
}

// An emitter hands events to listeners one at a time, on the goroutine that made
// them. So nothing is buffered, and the run is never ahead of what was shown.
type emitter struct {
	mu     sync.Mutex
	thread string
	yield  func(Event, error) bool
	left   bool // the loop wants no more
	broke  bool // a listener did not return
	value  any  // what it panicked with; nil for runtime.Goexit
	serial atomic.Int32
}

var errListener = errors.New("the run's listener has gone")

func (f *frame) emit(ctx context.Context, e Event) {
	em := &f.run.events
	if e.Thread, e.Path = em.thread, f.path; f.owner != nil {
		e.Parent = int(f.owner.serial)
	}
	em.mu.Lock()
	defer em.mu.Unlock()
	if em.broke {
		return
	}
	em.broke = true
	defer func() {
		if em.broke {
			em.value = recover()
			f.run.abort(errListener)
		}
	}()
	for _, observe := range f.observers {
		observe(ctx, e)
	}
	if em.yield != nil && !em.left {
		var err error
		if e.Kind == RunEnd {
			err = e.Err
		}
		if em.left = !em.yield(e, err); em.left {
			f.run.abort(errListener)
		}
	}
	em.broke = false
}

// raise repeats a listener's panic on the caller's goroutine, now that the run
// has wound down.
func (em *emitter) raise() {
	if em.value != nil {
		panic(em.value)
	}
	if em.broke {
		runtime.Goexit()
	}
}

func (r *run) abort(cause error) {
	if r.cancel != nil {
		r.cancel(cause)
	}
}

func (a *attempt) event(e Event) Event {
	e.Step, e.Task, e.Attempt = int(a.step), int(a.serial), int(a.number)
	if a.node.index != startIndex {
		e.Node = a.node.name
	}
	return e
}

func (a *attempt) emit(e Event) { a.frame.emit(a.Context, a.event(e)) }

func nodeNames(tasks []task) []string {
	names := make([]string, len(tasks))
	for i := range tasks {
		names[i] = tasks[i].node.name
	}
	return names
}

func (f *frame) announce(ctx context.Context) {
	count := int32(len(f.tasks))
	f.announced, f.serial = nodeNames(f.tasks), f.run.events.serial.Add(count)-count+1
	f.emit(ctx, Event{Kind: StepStart, Step: f.step + 1, Nodes: f.announced})
}

// conclude reports how the commit of a superstep went.
func (f *frame) conclude(ctx context.Context, err error) {
	if e := f.loneEnd; e != nil {
		if f.loneEnd = nil; err != nil {
			e.Finished, e.Update, e.Err = false, nil, err
		}
		f.emit(ctx, *e)
	}
	if err == nil {
		f.emit(ctx, Event{Kind: StepEnd, Step: f.step, Nodes: f.announced, Values: state.Snapshot(f.state)})
	}
}

func (r *run) end(ctx context.Context, values state.Snapshot, err error) {
	e := Event{Kind: RunEnd, Step: r.root.step, Values: values, Err: err}
	if paused, ok := errors.AsType[*Paused](err); ok {
		e.Interrupts = paused.Interrupts
	}
	r.root.emit(ctx, e)
}
