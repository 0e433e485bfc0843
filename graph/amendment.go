package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// An amendment is one change from outside to a graph that is not running. If any part
// of it fails, its caller drops all that it has queued.
type amendment struct {
	ctx context.Context
	*frame
	changeTerms
}

func (a *amendment) storing() *storing { return a.recorder.(*storing) }

// edit writes to the state, and leaves the frontier as it is.
func (a *amendment) edit(update state.Update) error {
	f := a.frame
	if len(f.work.Tasks) > 0 {
		if err := restoreTasks(a.ctx, f, false); err != nil {
			return err
		}
	}
	editor := &task{}
	editor.reset(f, &node{name: Start, nodeConfig: &nodeConfig{}, writable: f.g.prog.Layout})
	editor.ID = record.Sum(a.storing().steps.NextID(), "edit")
	if err := editor.inject(update, 0); err != nil {
		return err
	}
	writes := editor.result.Writes
	if err := checkEdit(a.ctx, f, writes); err != nil {
		return err
	}
	for inner := f; inner.kind == subgraphFrame; inner = inner.parent {
		var shared persist.Exports
		shared.Add(inner.parent.g.prog.Layout, writes)
		if err := checkEarly(inner.parent, shared.Writes); err != nil {
			return err
		}
	}
	if err := checkDrafts(a.ctx, f, writes); err != nil {
		return err
	}
	if err := a.store([]task{*editor}, f.work.Last.Frontier); err != nil {
		return err
	}
	if f.exports != nil {
		f.exports.Add(f.parent.g.prog.Layout, writes)
	}
	f.run.thread.WakeUnder(f.work)
	return a.rebase(f, writes)
}

// store appends a checkpoint that merges the editors' writes, and has the given frontier.
func (a *amendment) store(editors []task, frontier record.Frontier) error {
	f, s := a.frame, a.storing()
	scheduled := f.tasks
	f.tasks = editors
	defer func() { f.tasks = scheduled }()
	next, c, err := f.merge(record.Edit)
	if err != nil {
		return err
	}
	c.Step, c.Epoch, c.Frontier, c.By = f.step, f.epoch, frontier, a.by
	s.history.Append(c, next, s.written)
	f.state = next
	return nil
}

// checkEdit refuses writes that unfinished work would be merged over, or that would
// change what an early task has acted on. It leaves every subgraph under way decoded,
// which rebase depends on.
func checkEdit(ctx context.Context, f *frame, writes state.Update) error {
	refuse := func(pending state.Update) error {
		for _, w := range pending {
			d, replace := channel.Target(w)
			if d != nil && (replace || !d.Adds) && writesTo(writes, d) {
				return fmt.Errorf("%w: the unfinished superstep has written channel %q, and would merge that over the edit; edit it once the step has finished, or Fork first to run the step again",
					ErrConflict, d.Name)
			}
		}
		return nil
	}
	for i := range f.tasks {
		if t := &f.tasks[i]; t.status == finished {
			if err := refuse(t.result.Writes); err != nil {
				return err
			}
		}
	}
	if err := checkEarly(f, writes); err != nil {
		return err
	}
	return eachSubgraph(ctx, f, nil, func(_ *task, inner *frame) error {
		if err := restoreTasks(ctx, inner, false); err != nil {
			return err
		}
		if err := refuse(inner.exports.Writes); err != nil {
			return err
		}
		return checkEdit(ctx, inner, writes)
	})
}

func checkEarly(f *frame, writes state.Update) error {
	for id, w := range f.work.Tasks {
		if w.Early == nil || w.Result == nil && w.Last == nil || slices.ContainsFunc(f.tasks, func(t task) bool { return t.ID == id }) {
			continue
		}
		for _, write := range writes {
			if d, _ := channel.Target(write); w.Early.ReadsAll || slices.Contains(w.Early.Reads, d.Name) {
				return fmt.Errorf("%w: node %q has run ahead, and has read channel %q; edit it once that node's step has finished, or Fork first to run the node again",
					ErrConflict, w.Early.Node, d.Name)
			}
		}
	}
	return nil
}

// rebase has the subgraphs under way in f see an edit of its state.
func (a *amendment) rebase(f *frame, writes state.Update) error {
	return eachSubgraph(a.ctx, f, nil, func(t *task, inner *frame) (err error) {
		defer catch(&err)
		history := inner.recorder.(*storing).history.(*persist.Inner)
		refold := func(d *channel.Def) bool { return writesTo(writes, d) && !writesTo(t.Args, d) }
		if err := history.Rebase(refold, a.by); err != nil {
			return err
		}
		inner.state = history.State()
		if err := restoreTasks(a.ctx, inner, false); err != nil {
			return err
		}
		return a.rebase(inner, writes)
	})
}

func (a *amendment) taskByID(id string) (*task, error) {
	if err := restoreTasks(a.ctx, a.frame, false); err != nil {
		return nil, err
	}
	for i := range a.tasks {
		if t := &a.tasks[i]; hasID(t, id) && t.status != finished {
			return t, nil
		}
	}
	return nil, fmt.Errorf("%w: no unfinished task has the ID %.40q; for one in a subgraph, go through In", ErrInvalid, id)
}

// taskFor returns the task that an update as the named node, or task, stands in for.
func (a *amendment) taskFor(as string) (*task, error) {
	f, p := a.frame, a.g.prog
	index, isNode := p.Topo.Index(as)
	if !isNode && len(as) == 2*len(record.Digest{}) {
		return a.taskByID(as)
	}
	if !isNode {
		return nil, fmt.Errorf("%w: %q; %s", ErrUnknownNode, as, p.cure(as))
	}
	if err := restoreTasks(a.ctx, f, false); err != nil {
		return nil, err
	}
	var own []*task
	var scheduled []plan.Ready
	for i := range f.tasks {
		t := &f.tasks[i]
		scheduled = append(scheduled, plan.Ready{Node: t.Node, Fired: t.Fired})
		if t.Node == index && t.status != finished {
			own = append(own, t)
		}
	}
	switch {
	case len(own) == 1:
		return own[0], nil
	case len(own) > 1:
		return nil, fmt.Errorf("%w: node %q has %d unfinished tasks, and an update can stand for only one; give that task's ID", ErrInvalid, as, len(own))
	case len(f.tasks) == 0:
	case len(f.ran) != 1 || f.ran[0].Node != index:
		return nil, fmt.Errorf("%w: an update as %q would drop the tasks of %s; update as one of those, use Edit, or Fork first",
			ErrInvalid, as, quoted(slices.Compact(nodeNames(f.tasks))))
	case hasProgress(f.work):
		return nil, fmt.Errorf("%w: an update as %q would drop work that has finished since; use Edit, or Fork first", ErrInvalid, as)
	default:
		f.waiting.Unroute(index, scheduled)
		f.tasks = f.tasks[:0]
	}
	f.leaving = persist.Result{}
	t := f.schedule(&p.nodes[index])
	t.ID = record.Sum(a.storing().steps.NextID(), "update")
	return t, nil
}

func hasProgress(w *thread.Work) bool {
	for _, task := range w.Tasks {
		if task.HasProgress() {
			return true
		}
	}
	return false
}

// finish makes update a task's result, and commits the superstep if that completes it.
func (a *amendment) finish(t *task, update state.Update) error {
	f, open := a.frame, a.run.thread
	completes := !slices.ContainsFunc(f.tasks, func(other task) bool { return other.status != finished && other.ID != t.ID })
	if !completes && a.changeTerms != (changeTerms{}) { // Only a checkpoint can hold the terms.
		if err := a.restate(f.work.Last.Frontier); err != nil {
			return err
		}
	}
	t.extra().ending = record.Given
	kept, err := salvage(a.ctx, t)
	if err != nil {
		return err
	}
	if err := t.inject(append(kept, update...), len(kept)); err != nil {
		return err
	}
	open.Wake(f.work)
	if !completes {
		if _, err := a.storing().storeResult(t); err != nil {
			return err
		}
	} else if err := f.advance(record.Update, a.by); err != nil {
		return fmt.Errorf("the update as %q: %w", t.node.name, err)
	}
	if !open.Root.Last.Finished() {
		open.MarkResumable()
	}
	return nil
}

// resend stores the frontier again, with other arguments for one Send.
func (a *amendment) resend(t *task, writes state.Update) (err error) {
	defer catch(&err)
	f := a.frame
	if t.Send == 0 || t.Node == topo.Start {
		return fmt.Errorf("%w: no Send started that task of node %q; to change what it reads, use Edit", ErrInvalid, t.node.name)
	}
	if w := f.work.Tasks[t.ID]; w != nil && w.Last != nil {
		return fmt.Errorf("%w: subgraph %q has begun, and its Send's values are now its state; use Edit through In", ErrInvalid, t.node.name)
	}
	writes, err = t.vetArgs(t.Node, writes)
	if err != nil {
		return err
	}
	kept := slices.DeleteFunc(slices.Clone(t.Args), func(w state.Write) bool {
		d, _ := channel.Target(w)
		return writesTo(writes, d)
	})
	frontier := f.work.Last.Frontier
	frontier.Tasks = slices.Clone(frontier.Tasks)
	stored := &frontier.Tasks[slices.IndexFunc(frontier.Tasks, func(s record.Task) bool { return s.ID == t.ID })]
	stored.Args, err = persist.EncodeWrites(append(kept, writes...))
	if err != nil {
		return err
	}
	f.run.thread.WakeUnder(f.run.thread.Task(f.work, t.ID).Work())
	return a.restate(frontier)
}

// restate appends a checkpoint that changes no value, and has the given frontier.
func (a *amendment) restate(frontier record.Frontier) error {
	if err := checkEdit(a.ctx, a.frame, nil); err != nil {
		return err
	}
	if err := a.store(nil, frontier); err != nil {
		return err
	}
	return a.rebase(a.frame, nil)
}
