package graph

import (
	"context"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// A frame is one graph at work: the run's own, a subgraph or a called graph.
//
// Its progress belongs to the goroutine that runs its loop, which lends each task to
// one worker for the length of a superstep. All else is set before the loop starts,
// so a context that outlives its node can still read it.
type frame struct {
	run    *run
	g      *Graph
	kind   frameKind
	parent *frame   // nil at the root
	owner  *attempt // of the task around it; nil at the root, and where nothing runs
	path   []string
	label  string       // sets a called graph apart from its caller's others
	scope  *scope       // the one that a called graph was called in
	work   *thread.Work // nil until it is needed, unless the frame is stored or called

	recorder recorder
	rules
	*progress
}

type frameKind int

const (
	rootFrame frameKind = iota
	subgraphFrame
	calledFrame
)

// progress is how far a graph has got.
type progress struct {
	*scratch
	state   channel.Snapshot // as of the last superstep boundary
	epoch   int64            // see [record.Checkpoint]
	step    int              // supersteps finished
	stepped bool             // a superstep led to this boundary, and not an input or an edit

	exports  *persist.Exports // a subgraph's writes to the channels that it shares
	leaving  persist.Result   // the routes by which it has left for its parent
	attempts []attempt        // a slab of unused ones

	started map[record.Digest]*task // early, in this call, and not yet in their superstep
}

// scratch is the memory that one run of a program hands on to the next.
type scratch struct {
	waiting  plan.Frontier
	tasks    []task // ordinary tasks in merge order, and then Sends
	ran      []task // those of the superstep before
	finished []plan.Finished
	merger   merger

	announced []string // the names of the superstep's tasks, if anyone listens
	loneEnd   Event    // a lone task's, which is held back until its superstep commits
}

func newProgress(p *program, s channel.Snapshot) *progress {
	reused, _ := p.scratch.Get().(*scratch)
	if reused == nil {
		reused = &scratch{waiting: plan.New(p.Topo)}
	}
	return &progress{scratch: reused, state: s}
}

// release pools the scratch, emptied so that it keeps no value alive.
func (p *progress) release(to *program) {
	s := p.scratch
	p.scratch = nil
	s.waiting.Reset()
	s.merger.release()
	if s.announced != nil {
		s.announced, s.loneEnd = nil, Event{}
	}
	for _, tasks := range [...][]task{s.tasks[:cap(s.tasks)], s.ran[:cap(s.ran)]} {
		for i := 0; i < len(tasks) && tasks[i].node != nil; i++ {
			tasks[i].empty()
		}
	}
	s.tasks, s.ran = s.tasks[:0], s.ran[:0]
	to.scratch.Put(s)
}

// schedule adds a task, reusing the memory of an earlier one.
func (f *frame) schedule(n *node) *task {
	if len(f.tasks) == cap(f.tasks) {
		f.tasks = slices.Grow(f.tasks, 1)
	}
	f.tasks = f.tasks[:len(f.tasks)+1]
	t := &f.tasks[len(f.tasks)-1]
	t.reset(f, n)
	return t
}

// namesTasks reports whether tasks get their IDs when they are scheduled. Otherwise
// an ID is worked out if it is asked for, which most never are.
func (f *frame) namesTasks() bool { return f.stored() || f.runAhead }

func (f *frame) stored() bool {
	_, ok := f.recorder.(*storing)
	return ok
}

// key returns the key of the frame's work, which no other frame of the thread shares.
func (f *frame) key() string {
	switch {
	case f.work != nil:
		return f.work.Key
	case f.owner != nil:
		return f.owner.key()
	}
	return record.Pending
}

// records returns what the frame's tasks have recorded.
func (f *frame) records() *thread.Work {
	switch {
	case f.work != nil:
		return f.work
	case f.owner != nil:
		return f.owner.records().Work()
	}
	return f.run.records().Root
}

// decoder returns a new decoder of what the frame has stored.
func (f *frame) decoder() *persist.Decoder {
	if f.kind == subgraphFrame {
		return f.parent.decoder().Inside(f.parent.g.prog.node(f.path[len(f.path)-1]).index)
	}
	return persist.NewDecoder(&f.g.prog.Program, f.g.migrations, f.path, f.run.thread.Schema)
}

// drive runs loop inside the graph's run middleware.
func (f *frame) drive(ctx context.Context, loop func(context.Context) error) error {
	if len(f.g.runMiddleware) == 0 {
		return loop(ctx)
	}
	a := &attempt{site: &site{Context: ctx, frame: f}, node: &f.g.prog.nodes[0], step: int32(f.step)}
	return wrapLoop(a, f.g.runMiddleware, loop)
}

// soFar returns the state with the writes of the tasks that have finished, and the
// drafts of those that have not.
func (f *frame) soFar(ctx context.Context) channel.Snapshot {
	if len(f.tasks) == 0 {
		return f.state
	}
	s := f.merger.partial(f.state, f.tasks)
	if !f.stored() {
		return s
	}
	drafts, _ := writtenSoFar(context.WithoutCancel(ctx), f, draftsOnly) // The run's own error matters more.
	return s.Later(drafts)
}

// end finishes a call of Invoke, Stream or Resume that ended with err.
func (f *frame) end(ctx context.Context, err error) (state.Snapshot, error) {
	if err != nil && isFault(err) {
		err = pastFault{err}
	}
	values := state.Snapshot(f.g.prog.returned(f.soFar(ctx)))
	var last *Event
	if f.listening {
		last = new(endEvent(f, values, err))
	}
	if f.kind == rootFrame && f.run.thread != nil {
		f.run.thread.HandOver() // A listener that resumes the thread then finds it cached.
	}
	if last != nil {
		announceEnd(ctx, f, last)
	}
	if f.kind == rootFrame {
		f.release(f.g.prog)
	}
	if f.hall != nil {
		f.hall.raise()
	}
	return values, err
}
