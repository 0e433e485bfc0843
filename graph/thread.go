package graph

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// A Thread is a graph's runs under one ID, kept in its checkpointer. Each
// superstep is stored, so a run can pause, fail or crash and then go on, in any
// process. One call runs a thread at a time; another gets [checkpoint.ErrBusy].
//
// A Thread is only a handle: it is cheap, and safe for concurrent use.
type Thread struct {
	StoredThread
	g      *Graph
	called *Graph // see [Thread.InCall]
}

// Thread returns the thread of that ID, which need not exist yet.
func (g *Graph) Thread(id string) *Thread {
	return &Thread{StoredThread: StoredThread{store: g.store, id: id, lease: g.lease, busyWait: g.busyWait}, g: g}
}

// Graph returns the graph that the thread runs.
func (t *Thread) Graph() *Graph { return t.g }

// With returns a cheap copy of t with more options. See [Graph.With].
func (t *Thread) With(options ...Option) *Thread {
	c := t.g.With(options...).Thread(t.id)
	c.inside, c.formerNames, c.called = t.inside, t.formerNames, t.called
	return c
}

// In is [StoredThread.In] for a subgraph, whose state can then also be read as Go
// values and, while it is under way, changed.
func (t *Thread) In(path ...string) *Thread { return t.InCall(t.called, path...) }

// InCall is [Thread.In] for a graph that a node has called, which is g. It also serves
// for a subgraph inside that graph.
func (t *Thread) InCall(g *Graph, path ...string) *Thread {
	c := &Thread{*t.StoredThread.In(path...), t.g, g}
	c.formerNames = map[string][]string{}
	addFormerNames(c.formerNames, t.g)
	addFormerNames(c.formerNames, g)
	return c
}

// Invoke merges the input into the thread's state, and runs from Start. If the
// run pauses, the error is a [*Paused]. With any error it returns the state so far.
//
// If the last run has not finished it fails with [ErrUnfinished]; see [WithAbandon].
func (t *Thread) Invoke(ctx context.Context, input state.Update) (state.Snapshot, error) {
	return t.g.execute(ctx, &request{thread: &t.StoredThread, input: input})
}

// Accept stores the input as [Thread.Invoke] does, and runs no node. The thread is then
// stopped, and a Resume in any process runs it.
func (t *Thread) Accept(ctx context.Context, input state.Update) error {
	_, err := t.g.execute(ctx, &request{thread: &t.StoredThread, input: input, idle: true})
	return err
}

// Resume records any answers and goes on with the thread's run: after a pause, a
// failure, a crash or a limit. A task runs again only if it had not finished, and
// a waiting one only if it has an answer. On a finished thread it runs nothing.
func (t *Thread) Resume(ctx context.Context, answers ...Answer) (state.Snapshot, error) {
	return t.g.execute(ctx, &request{thread: &t.StoredThread, resume: true, answers: answers})
}

// Stream is [Thread.Invoke] with events. See [Graph.Stream].
func (t *Thread) Stream(ctx context.Context, input state.Update) iter.Seq2[Event, error] {
	return t.g.stream(ctx, request{thread: &t.StoredThread, input: input})
}

// StreamResume is [Thread.Resume] with events. See [Graph.Stream].
func (t *Thread) StreamResume(ctx context.Context, answers ...Answer) iter.Seq2[Event, error] {
	return t.g.stream(ctx, request{thread: &t.StoredThread, resume: true, answers: answers})
}

// A State is a thread's [Summary] with its values.
type State struct {
	Summary
	// Values are Committed plus the writes of tasks that have finished since, and the
	// drafts of those that have not.
	Values state.Snapshot `json:"values"`
	// Committed is the latest checkpoint, which is what unfinished tasks will see.
	Committed state.Snapshot `json:"committed"`
}

// State returns the thread as it now stands.
func (t *Thread) State(ctx context.Context) (State, error) {
	for {
		h, at, err := t.locate(ctx)
		if err != nil {
			return State{}, t.fail(err)
		}
		s, err := t.stateOf(ctx, h, at)
		if !t.overtaken(ctx, h, err) {
			return s, t.fail(err)
		}
	}
}

func (t *Thread) stateOf(ctx context.Context, h *thread.Head, at *location) (State, error) {
	s := State{Summary: summaryOf(h, at)}
	if at.work == nil || at.work.Last.Finished() && at.history.Name != "" {
		var err error
		s.Committed, err = t.decodeAt(ctx, h, at, at.last)
		s.Values = s.Committed
		return s, err
	}
	f, err := t.reach(ctx, thread.View(t.store, h), at)
	if err != nil {
		return State{}, err
	}
	since, err := writtenSoFar(ctx, f, reading)
	if err != nil {
		return State{}, err
	}
	all := f.schedule(&f.g.prog.nodes[0])
	all.status, all.result = finished, persist.Result{Writes: since}
	s.Committed, s.Values = state.Snapshot(f.state), state.Snapshot(f.merger.partial(f.state, f.tasks))
	return s, nil
}

// StateAt returns the values at one of the checkpoints in [StoredThread.History], at
// the latest if id is 0, or at [Origin].
func (t *Thread) StateAt(ctx context.Context, id int64) (state.Snapshot, error) {
	h, at, err := t.locate(ctx)
	if err != nil {
		return state.Snapshot{}, t.fail(err)
	}
	c, err := at.checkpoint(ctx, id)
	if err != nil {
		return state.Snapshot{}, t.fail(err)
	}
	s, err := t.decodeAt(ctx, h, at, c)
	return s, t.fail(err)
}

func (t *Thread) decodeAt(ctx context.Context, h *thread.Head, at *location, c *record.Checkpoint) (state.Snapshot, error) {
	g, nodes, err := t.nearestGraph(at)
	if err != nil {
		return state.Snapshot{}, err
	}
	d := persist.NewDecoder(&g.prog.Program, g.migrations, nil, h.Schema)
	for _, header := range nodes {
		n := g.prog.node(d.Renamed(header.Node))
		if n == nil || n.sub == nil {
			return state.Snapshot{}, fmt.Errorf("%w: it has no subgraph %q", ErrGraphChanged, header.Node)
		}
		g, d = n.sub, d.Inside(n.index)
	}
	logs, err := at.history.Logs(ctx, c)
	if err != nil {
		return state.Snapshot{}, err
	}
	s := d.Snapshot(logs)
	return state.Snapshot(s), d.Err()
}

// nearestGraph returns the thread's own graph, or the innermost called one, with the
// subgraphs that lead from it to the location.
func (t *Thread) nearestGraph(at *location) (*Graph, []*record.Header, error) {
	for i, header := range slices.Backward(at.headers) {
		if header.Call == nil {
			continue
		}
		if t.called == nil {
			return nil, nil, fmt.Errorf("%w: node %q called that graph, so only the node knows it; give it to InCall", ErrInvalid, header.Node)
		}
		return t.called, at.headers[i+1:], t.called.err
	}
	return t.g, at.headers, nil
}

// reach returns a frame that has the state, but not the tasks, of the graph at a
// location that is under way.
func (t *Thread) reach(ctx context.Context, open *thread.Thread, at *location) (*frame, error) {
	g, subgraphs, err := t.nearestGraph(at)
	if err != nil {
		return nil, err
	}
	r := newRun(t.g, &request{})
	if err := r.attach(ctx, open); err != nil {
		return nil, err
	}
	f := &r.root
	if around := len(at.headers) - len(subgraphs); around > 0 {
		w := at.work
		for range subgraphs {
			w = w.Parent
		}
		f = &frame{run: r, g: g, kind: calledFrame, path: at.path()[:around], progress: newProgress(g.prog, g.prog.Layout.Empty())}
		f.configure(&g.limits)
		if _, err := openInner(ctx, f, w, persist.Entry{State: f.state}); err != nil {
			return nil, err
		}
	}
	for _, header := range subgraphs {
		if err := restoreTasks(ctx, f, false); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(f.tasks, func(t task) bool { return t.ID == header.Task && t.node.sub != nil })
		if i < 0 {
			return nil, fmt.Errorf("%w: subgraph %q is not among its tasks", ErrGraphChanged, header.Node)
		}
		f, err = enterSubgraph(ctx, &f.tasks[i], nil, f.tasks[i].seen())
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}
