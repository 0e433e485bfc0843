package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// begin applies the input as a superstep in which only Start ran. kept are writes
// that have been accepted before, and go ahead of it.
func (f *frame) begin(kept, input state.Update) error {
	if err := f.g.prog.checkInput(input); err != nil {
		return err
	}
	t := f.schedule(&f.g.prog.nodes[topo.Start])
	if f.namesTasks() {
		t.ID = record.TaskID(f.epoch, 0, Start)
	}
	if err := t.inject(append(kept, input...), len(kept)); err != nil {
		return err
	}
	return f.advance(record.Input, "")
}

// loop is the run loop. Each turn of it is one superstep: start the tasks, wait for
// them, and then merge, plan and commit. If it returns an error, calling it again
// goes on with the tasks that did not finish.
func (f *frame) loop(ctx context.Context) (err error) {
	at := &site{Context: ctx, frame: f, number: 1}
	ahead := newScout(at)
	if ahead != nil {
		defer func() { err = ahead.finish(err) }()
	}
	for steps := 0; len(f.tasks) > 0; steps++ {
		if err := f.halted(ctx); err != nil {
			return err
		}
		if err := f.mayBegin(steps); err != nil {
			return err
		}
		if f.listening {
			announceStep(ctx, f)
		}
		err := performAll(at, ahead, steps)
		if err != nil && !f.exitsDespite(err) {
			return err
		}
		if err != nil {
			f.dropWaiting(ctx)
		}
		err = f.advance(record.Step, "")
		if err == nil {
			err = f.recorder.sync()
		}
		if f.listening {
			reportStep(ctx, f, err)
		}
		if err != nil {
			return err
		}
	}
	return f.checkJoins()
}

// advance ends a superstep whose tasks have all finished. It merges their writes,
// plans the next superstep, and queues both for the store. If the writes cannot be
// merged or encoded, it leaves the frame in this superstep. Any later error is a fault, after
// which the frame is not used again.
func (f *frame) advance(kind record.Kind, by string) error {
	next, c, err := f.merge(kind)
	if err != nil {
		return err
	}
	if kind != record.Input {
		f.step++
	}
	f.plan()
	if err := f.recorder.commit(f, c, next, by); err != nil {
		return fault{err}
	}
	f.state, f.stepped = next, kind == record.Step
	for i := 0; f.exports != nil && i < len(f.ran); i++ {
		f.exports.Add(f.parent.g.prog.Layout, f.ran[i].result.Writes)
	}
	return nil
}

// merge returns the state after the tasks' writes, and how a store would get there.
func (f *frame) merge(kind record.Kind) (channel.Snapshot, *record.Checkpoint, error) {
	next, err := f.merger.merge(f.state, f.tasks)
	if err != nil {
		return next, nil, f.reject(err, kind)
	}
	c, err := f.recorder.describe(kind, next)
	if err != nil {
		return next, nil, f.reject(err, kind)
	}
	return next, c, nil
}

// plan replaces the tasks, which have all finished, with the next superstep's.
func (f *frame) plan() {
	f.ran, f.tasks = f.tasks, f.ran[:0]
	f.finished = f.finished[:0]
	for i := range f.ran {
		f.finished = append(f.finished, f.ran[i].finished())
	}
	if f.g.prog.leaves {
		f.routeOut()
	}
	if len(f.leaving.Routes) > 0 {
		f.waiting.Reset()
		return
	}
	named := f.namesTasks()
	for _, ready := range f.waiting.Advance(f.finished) {
		t := f.schedule(&f.g.prog.nodes[ready.Node])
		t.Fired = ready.Fired
		if named {
			t.ID = record.TaskID(f.epoch, f.step+1, t.node.name)
		}
	}
	sends := int32(0)
	for i := range f.ran {
		sender, before := &f.ran[i], sends
		for j, route := range sender.result.Routes {
			if !route.Send {
				continue
			}
			sends++
			t := f.schedule(&f.g.prog.nodes[route.To])
			t.Send, t.Args = sends, sender.result.Args(j)
			if named {
				t.ID = record.SendID(sender.ID, int(sends-before))
			}
		}
	}
	if f.stored() {
		restoreEarly(f)
	}
}

// routeOut gathers the routes by which the last superstep's tasks left the graph.
func (f *frame) routeOut() {
	for i := range f.ran {
		r := &f.ran[i].result
		for j, route := range r.Routes {
			if route.To < topo.End {
				f.leaving.AddRoute(route, r.Args(j))
			}
		}
	}
}

// exitsDespite reports whether a superstep that paused ends the run all the same.
func (f *frame) exitsDespite(err error) bool {
	exit, declared := f.g.prog.Topo.Target(Exit)
	exits := func(t task) bool {
		return t.status == finished && slices.Contains(t.result.Routes, plan.Route{To: exit})
	}
	return declared && errors.Is(err, errPaused) && slices.ContainsFunc(f.tasks, exits)
}

// dropWaiting finishes the tasks that wait, keeping their drafts.
func (f *frame) dropWaiting(ctx context.Context) {
	for i := range f.tasks {
		if t := &f.tasks[i]; t.status == waiting {
			dropTask(ctx, t)
		}
	}
}

// reject drops the results that wrote the channel which err is about, and names their
// nodes. Keeping them would wedge the thread: this way they run again, or can be replaced.
func (f *frame) reject(err error, kind record.Kind) error {
	d := channelOf(err)
	var nodes []string
	fromSubgraph := false
	for i := range f.tasks {
		t := &f.tasks[i]
		if d == nil || !writesTo(t.result.Writes, d) {
			continue
		}
		nodes = append(nodes, t.node.name)
		fromSubgraph = fromSubgraph || t.node.sub != nil
		t.status = ready
		if kind == record.Step {
			f.recorder.reopen(t)
		}
	}
	err = blameWriters(err, nodes)
	if errors.Is(err, ErrConflict) && fromSubgraph && f.stored() {
		err = fmt.Errorf("%w; a subgraph's steps are stored, so to have it write anew, Fork from the latest checkpoint", err)
	}
	return fault{err}
}

// mayBegin decides whether the next superstep may begin, after so many in this call.
// A pause after a node belongs to the step that was allowed, so it comes before the
// step limit.
func (f *frame) mayBegin(steps int) error {
	atLimit := steps == f.stepLimit && f.limited()
	if len(f.limits.pauseBefore)+len(f.limits.pauseAfter) > 0 {
		var after []string
		if f.stepped {
			after = among(f.ran, f.limits.pauseAfter)
		}
		before := among(f.tasks, f.limits.pauseBefore)
		if len(before)+len(after) > 0 {
			if err := f.recorder.breakAt(before, after, atLimit); err != nil {
				return err
			}
		}
	}
	if atLimit {
		return fmt.Errorf("%w: %d supersteps have run, and next is %s; end the loop sooner, or raise the limit with graph.WithStepLimit",
			ErrStepLimit, f.stepLimit, quoted(slices.Compact(nodeNames(f.tasks))))
	}
	return nil
}

// limited reports whether the step limit applies. The default one is there to stop
// runaway loops, and a graph with no cycle has none.
func (f *frame) limited() bool { return f.limits.hasStepLimit || f.g.prog.Topo.Cyclic() }

// checkJoins returns the error for ending here, or nil.
func (f *frame) checkJoins() error {
	shape := f.g.prog.Topo
	for _, j := range f.waiting.Joins() {
		if len(j.Missing) > 0 {
			return fmt.Errorf("%w: %q still waits for %s, but nothing is left to run; if a source may be skipped, use plain edges instead of AddJoin; to get this thread past it, Update as that node",
				ErrIncompleteJoin, shape.Name(shape.Joins[j.ID].To), quoted(shape.Names(j.Missing)))
		}
	}
	return nil
}

// among returns those of names that have a task.
func among(tasks []task, names []string) (found []string) {
	for _, name := range names {
		if slices.ContainsFunc(tasks, func(t task) bool { return t.node.name == name }) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

func nodeNames(tasks []task) []string {
	names := make([]string, len(tasks))
	for i := range tasks {
		names[i] = tasks[i].node.name
	}
	return names
}
