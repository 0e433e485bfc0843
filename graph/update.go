package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// Update acts as if a node had run and returned update, without calling it. The
// reducers apply, and its edges and routers fire. Resume then goes on from there.
//
// It never drops other work, so the node must be one of these:
//
//   - a node with one unfinished task, whose result this becomes;
//   - the only node of the last superstep, whose routing is then done again;
//   - any node, if no task is scheduled.
//
// To change the state and nothing else, use [Thread.Edit].
func (t *Thread) Update(ctx context.Context, as string, update state.Update) error {
	return t.amend(ctx, func(f *frame) error {
		index, ok := f.prog.index[as]
		if !ok {
			return fmt.Errorf("%w: %q; %s", ErrUnknownNode, as, f.prog.cure(as))
		}
		n := &f.prog.nodes[index]
		if len(n.gotos.names) > 0 && !slices.ContainsFunc(update, isRoute) {
			return fmt.Errorf("%w: node %q routes itself, so put a graph.Goto or graph.Send in the update", ErrInvalid, as)
		}
		drops, err := f.restoreTasks(f.run.thread.head)
		if err != nil {
			return err
		}
		own, err := f.taskFor(n)
		if err != nil {
			return err
		}
		if err := f.inject(own, update); err != nil {
			return err
		}
		if !slices.ContainsFunc(f.tasks, func(t task) bool { return !t.done }) {
			return f.commitUpdate(own)
		}
		f.run.queue(slices.Concat(drops, f.newSchemas())...)
		if err := f.storeResult(own, f.attemptOf(own)); err != nil {
			return err
		}
		f.run.thread.settled()
		return nil
	})
}

func isRoute(w state.Write) bool {
	if w == nil {
		return false
	}
	d, _ := channel.Target(w)
	return d == nil
}

// commitUpdate commits a superstep that an update has completed. If the update
// cannot be merged, it is refused and its siblings keep their results.
func (f *frame) commitUpdate(own *task) error {
	f.outside = true
	if err := f.advance(record.Update); err != nil {
		return fmt.Errorf("the update as %q: %w", own.node.name, err)
	}
	return nil
}

// taskFor returns the task that an update as n stands in for.
func (f *frame) taskFor(n *node) (*task, error) {
	var own []*task
	for i := range f.tasks {
		t := &f.tasks[i]
		if t.node.index == n.index && !t.done {
			own = append(own, t)
		}
	}
	switch {
	case len(own) == 1:
		return own[0], nil
	case len(own) > 1:
		return nil, fmt.Errorf("%w: node %q has %d unfinished tasks, and an update can stand for only one", ErrInvalid, n.name, len(own))
	case len(f.tasks) == 0:
		return f.schedule(n), nil
	case len(f.ran) != 1 || f.ran[0].node.index != n.index:
		return nil, fmt.Errorf("%w: an update as %q would drop the tasks of %s; update as one of those, use Edit, or Fork first",
			ErrInvalid, n.name, quoted(slices.Compact(nodeNames(f.tasks))))
	case hasResult(f.run.thread.work):
		return nil, fmt.Errorf("%w: an update as %q would drop work that has finished since; use Edit, or Fork first", ErrInvalid, n.name)
	}
	f.unroute(n)
	return f.schedule(n), nil
}

func hasResult(w *record.Work) (found bool) {
	eachWork(w, func(w *record.Work) { found = found || w.Result != nil || len(w.Steps) > 1 || len(w.Entries) > 0 })
	return found
}

// unroute takes back what n triggered in the last superstep, in which it ran
// alone. Nodes that others had triggered too are held, as they were before.
func (f *frontier) unroute(n *node) {
	type earlier struct {
		node  *node
		fired []int32
	}
	var triggered []earlier
	for i := range f.tasks {
		if t := &f.tasks[i]; t.extra != nil {
			triggered = append(triggered, earlier{t.node, t.extra.fired})
		}
	}
	for i := range f.held {
		triggered = append(triggered, earlier{f.held[i].node, f.held[i].firedFrom()})
		f.holding[f.held[i].node.index] = 0
	}
	f.tasks, f.held = f.tasks[:0], nil
	for _, e := range triggered {
		for _, from := range e.fired {
			if from != n.index {
				f.hold(&f.prog.nodes[e.node.index]).fire(from)
			}
		}
	}
}

// leaveBoundary adds to ops the end of the unfinished superstep, for an update or fork.
func (t *openThread) leaveBoundary(ops []checkpoint.Op) []checkpoint.Op {
	breaks := t.carryBreakpoints()
	if ops = t.work.Clear(ops); breaks != nil {
		ops = append(ops, t.work.SetBreaks(breaks))
	}
	return ops
}

// settled marks the thread as ready to resume, unless it still waits for someone.
func (t *openThread) settled() {
	if left := t.survey(); len(left.interrupts)+len(left.breakpoints) == 0 {
		t.setStatus(checkpoint.Stopped)
	}
}
