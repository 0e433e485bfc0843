package graph

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// A frame is one graph in progress: the run's own, or an instance of a subgraph.
type frame struct {
	*scratch
	run   *run
	g     *Graph
	owner *attempt // of the subgraph's task; nil for the root
	path  []string

	state channel.Snapshot // as of the last superstep boundary
	visit int64            // names that boundary, for the keys of the tasks after it
	step  int              // supersteps finished
	out   state.Update     // a subgraph's writes to the channels that it shares

	stepped   bool // a superstep led to this boundary
	outside   bool // the update in hand comes from the caller, who may go on to change it
	paused    bool
	listening bool
	wrapped   bool // so is every node: see [node.wrapped]
	limit     int
	*layers
	recorded atomic.Pointer[record.Work] // see work
	attempts []attempt                   // a slab of unused ones
	first    site                        // saves an allocation in the first call of loop
}

// layers are the options that a subgraph inherits, and may add to.
type layers struct {
	stepLimit  int
	middleware []Middleware
	observers  []func(context.Context, Event)
	gates      []chan struct{} // innermost first
	workers    int             // the lowest of the gates' sizes
}

// scratch is the memory that a frame hands on to the next run of its program.
type scratch struct {
	frontier
	merger    channel.Merger
	merged    channel.Snapshot // the state after this superstep, if isMerged
	loneEnd   *Event           // held back until the superstep has committed
	announced []string         // the names of its tasks, if anyone listens
	serial    int32            // of the superstep's first task

	isMerged bool
}

var noLayers layers

func (f *frame) init(r *run, g *Graph, owner *attempt) {
	f.run, f.g, f.owner, f.state, f.layers = r, g, owner, g.prog.layout.Empty(), &noLayers
	if f.scratch, _ = g.prog.scratch.Get().(*scratch); f.scratch == nil {
		f.scratch = &scratch{frontier: frontier{prog: g.prog}}
	}
	if owner != nil {
		f.path, f.layers = added(owner.frame.path, owner.node.name), owner.frame.layers
	}
	if f.limit = g.stepLimit; f.limit == 0 {
		f.limit = max(len(g.prog.nodes)-1+100, f.stepLimit)
	}
	if g.stepLimit+g.concurrency+len(g.middleware)+len(g.observers) > 0 {
		f.addLayer()
	}
	f.listening = r.events.yield != nil || len(f.observers) > 0
	f.wrapped = f.listening || len(f.middleware)+len(f.gates) > 0
}

func (f *frame) addLayer() {
	l := *f.layers
	l.stepLimit = max(l.stepLimit, f.g.stepLimit)
	l.middleware, l.observers = added(l.middleware, f.g.middleware...), added(l.observers, f.g.observers...)
	if n := f.g.concurrency; n > 0 {
		l.gates = append([]chan struct{}{f.run.gate(f.g, n)}, l.gates...)
		if l.workers == 0 || n < l.workers {
			l.workers = n
		}
	}
	f.layers = &l
}

// release pools the frame's scratch, emptied so that it keeps no value alive.
func (f *frame) release() {
	s := f.scratch
	s.reset()
	for _, tasks := range [...][]task{s.tasks[:cap(s.tasks)], s.ran[:cap(s.ran)]} {
		for i := 0; i < len(tasks) && tasks[i].node != nil; i++ {
			hops := tasks[i].hops
			clear(hops[:cap(hops)])
			tasks[i] = task{hops: hops[:0]}
		}
	}
	s.merger.Release()
	s.merged, s.isMerged, s.loneEnd, f.scratch = channel.Snapshot{}, false, nil, nil
	f.g.prog.scratch.Put(s)
}

// work returns what the frame's tasks have recorded. The caller holds run.mu.
func (f *frame) work() *record.Work {
	w := f.recorded.Load()
	if w == nil {
		if w = (&record.Work{Key: record.Pending}); f.owner != nil {
			w = f.owner.work()
		}
		f.recorded.Store(w)
	}
	return w
}

// begin applies the input as a superstep in which only Start ran.
func (f *frame) begin(input state.Update) error {
	t := f.schedule(&f.prog.nodes[startIndex])
	if err := f.inject(t, input); err != nil {
		return err
	}
	return f.advance(record.Input)
}

// inject finishes a task with an update from the caller, without running its node.
func (f *frame) inject(t *task, update state.Update) error {
	f.outside = true
	err := f.accept(t, update)
	f.outside = false
	return f.blame(t, err)
}

// loop is the run loop. If it returns an error, calling it again goes on with the
// tasks that did not finish.
func (f *frame) loop(ctx context.Context) error {
	at := &f.first
	if at.frame != nil {
		at = &site{}
	}
	*at = f.siteFor(ctx)
	for steps := 0; len(f.tasks) > 0; steps++ {
		if err := f.run.halted(ctx); err != nil {
			return err
		}
		if atLimit := steps == f.limit && f.limited(); atLimit || len(f.g.pauseBefore)+len(f.g.pauseAfter) > 0 {
			if err := f.boundary(atLimit); err != nil {
				return err
			}
		}
		if f.listening {
			f.announce(ctx)
		}
		if f.visit != at.lead+int64(f.step+1) { // an edit took a checkpoint's ID
			at = new(f.siteFor(ctx))
		}
		if err := f.performAll(at); err != nil {
			return err
		}
		err := f.advance(record.Step)
		if f.listening {
			f.conclude(ctx, err)
		}
		if err != nil {
			return err
		}
	}
	return f.incomplete()
}

// advance merges the tasks' writes, plans the next superstep and stores both.
func (f *frame) advance(kind record.Kind) error {
	var err error
	if !f.isMerged {
		err = f.merge()
	}
	f.isMerged = false
	if err != nil {
		return err
	}
	if f.run.thread != nil {
		err = f.commit(kind)
	} else {
		f.plan()
		f.visit++
		if f.recorded.Load() != nil {
			f.run.record(f, clearWork)
		}
	}
	if err != nil {
		return err
	}
	if f.state, f.stepped = f.merged, kind == record.Step; kind == record.Step || kind == record.Update {
		f.step++
	}
	if f.owner != nil {
		for i := range f.ran {
			f.export(f.ran[i].writes)
		}
	}
	return nil
}

// merge sets f.merged from the tasks' writes, in the tasks' order.
func (f *frame) merge() (err error) {
	f.merger.Reset()
	for i := range f.tasks {
		if d := f.merger.Add(f.prog.layout, i, f.tasks[i].writes); d != nil {
			return fault{f.conflict(d)}
		}
	}
	defer func() {
		if v := recover(); v != nil {
			d := f.merger.Folding
			err = fault{fmt.Errorf("the reducer of channel %q, on writes by %s: %w", d.Name, quoted(f.reject(d)), panicked(v))}
		}
	}()
	f.merged = f.merger.Merge(f.state)
	return nil
}

func (f *frame) conflict(d *channel.Def) error {
	nodes := f.reject(d)
	err := conflict(d, nodes)
	if f.run.thread != nil && slices.ContainsFunc(nodes, func(name string) bool { return f.prog.nodes[f.prog.index[name]].sub != nil }) {
		err = fmt.Errorf("%w; a subgraph's steps are stored, so to have it write anew, Fork from the latest checkpoint", err)
	}
	return err
}

// reject drops the results that write d, and names their nodes. Keeping them
// would wedge the thread: this way they run again, or can be replaced.
func (f *frame) reject(d *channel.Def) (nodes []string) {
	for i := range f.tasks {
		t := &f.tasks[i]
		if slices.ContainsFunc(t.writes, func(w state.Write) bool { to, _ := channel.Target(w); return to == d }) {
			nodes, t.done = append(nodes, t.node.name), false
			if f.run.thread != nil && len(f.tasks) > 1 && !f.outside {
				f.run.record(f.attemptOf(t), dropResult)
			}
		}
	}
	return nodes
}

// partial returns the state with the writes of the tasks that have finished.
func (f *frame) partial() (s channel.Snapshot) {
	if s = f.state; len(f.tasks) == 0 {
		return s
	}
	defer func() { _ = recover() }() // the superstep reports a reducer's panic when it commits
	f.merger.Reset()
	for i := range f.tasks {
		if f.tasks[i].done {
			f.merger.Add(f.prog.layout, 0, f.tasks[i].writes)
		}
	}
	return f.merger.Merge(s)
}

// export keeps those of a subgraph's writes that its parent will merge.
func (f *frame) export(writes state.Update) {
	for _, w := range writes {
		if d, _ := channel.Target(w); d != nil && f.owner.frame.g.prog.layout.Index(d) >= 0 {
			f.out = append(f.out, w)
		}
	}
}

// descend is the body of a subgraph's node.
func (a *attempt) descend(ctx context.Context, t *task, s state.Snapshot) (state.Update, error) {
	f := t.more().child
	if f == nil {
		f = &frame{}
		f.init(a.frame.run, a.node.sub, a)
		f.state = channel.Snapshot(s).Enter(f.prog.layout).Overlay(t.args)
		if err := f.enter(); err != nil {
			return nil, err
		}
		t.extra.child = f
	}
	if err := f.loop(ctx); err != nil {
		return nil, a.stoppedBy(err)
	}
	t.extra.child = nil
	f.release()
	return f.out, nil
}
