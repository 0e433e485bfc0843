package graph

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// runSubgraph is the body of a subgraph's node, in attempt a at t.
func runSubgraph(ctx context.Context, t *task, a *attempt, s state.Snapshot) (state.Update, error) {
	f, err := enterSubgraph(ctx, t, a, channel.Snapshot(s))
	switch {
	case err != nil:
	case t.inner != nil:
	case f.work != nil && f.work.Last != nil:
		err = restoreTasks(ctx, f, false)
	default:
		err = f.begin(nil, nil)
	}
	if err != nil {
		return nil, err
	}
	err = f.drive(ctx, f.loop)
	t.inner = nil
	if err != nil && !f.stored() {
		t.inner = f.progress
	} else {
		f.release(f.g.prog)
	}
	if err != nil {
		return nil, a.stoppedBy(ctx, err)
	}
	if recorder, ok := f.recorder.(*storing); ok {
		t.lender = recorder.history.(*persist.Inner)
	}
	t.exported = f.exports.Writes
	return appendLeaving(slices.Clone(t.exported), f), nil
}

// appendLeaving adds the routes by which f was left, under their names in its parent.
func appendLeaving(update state.Update, f *frame) state.Update {
	for i, route := range f.leaving.Routes {
		name := strings.TrimPrefix(f.g.prog.Topo.Name(route.To), topo.ParentPrefix)
		update = append(update, Route{to: name, send: route.Send, args: f.leaving.Args(i)})
	}
	return update
}

// enterSubgraph returns a frame for t's subgraph, with its state but not its tasks.
// a is nil if the subgraph is not going to run.
func enterSubgraph(ctx context.Context, t *task, a *attempt, seen channel.Snapshot) (*frame, error) {
	outer, sub := t.frame, t.node.sub
	f := &frame{run: outer.run, g: sub, kind: subgraphFrame, parent: outer, owner: a, path: added(outer.path, t.node.name), recorder: unrecorded{}}
	f.configure(&sub.limits)
	if t.extra().inner != nil {
		f.adopt(t.inner)
		return f, nil
	}
	f.progress = newProgress(sub.prog, seen.Enter(sub.prog.Layout).Overlay(t.Args))
	f.exports = &persist.Exports{}
	if !outer.stored() {
		return f, nil
	}
	w := outer.run.thread.Task(outer.work, t.ID).Work()
	history, err := openInner(ctx, f, w, entryOf(t, f.state))
	if err != nil {
		return nil, err
	}
	f.exports = &history.Exports
	if w.Last != nil && w.Format1 == nil {
		return f, nil
	}
	recorder := f.recorder.(*storing)
	recorder.header = &record.Header{Outer: outer.work.History(), OuterStep: t.step(), Task: t.ID, Node: t.node.name}
	for i, d := range sub.prog.Layout.Defs {
		if outer.g.prog.Layout.Index(d) >= 0 {
			recorder.header.Shared = append(recorder.header.Shared, d.Name)
		}
		if writesTo(t.Args, d) {
			recorder.args = append(recorder.args, i)
		}
	}
	if w.Format1 != nil {
		err = upgrade(f, history, recorder)
	}
	return f, err
}

func upgrade(f *frame, history *persist.Inner, recorder *storing) (err error) {
	defer catch(&err)
	if err := history.Upgrade(f.decoder(), recorder.header, recorder.args); err != nil {
		return fault{err}
	}
	standAt(f, f.work, history)
	return nil
}

func entryOf(t *task, s channel.Snapshot) persist.Entry {
	entry := persist.Entry{State: s, Parent: t.frame.g.prog.Layout}
	if !t.isEarly() {
		entry.Outer = t.frame.recorder.(*storing).history
	}
	return entry
}

func writesTo(writes state.Update, d *channel.Def) bool {
	return slices.ContainsFunc(writes, func(w state.Write) bool { to, _ := channel.Target(w); return to == d })
}

// adopt has f go on from where an earlier attempt's frame stopped.
func (f *frame) adopt(p *progress) {
	f.progress = p
	for i := range p.tasks {
		p.tasks[i].frame = f
	}
}

// eachSubgraph enters each subgraph under way in f that wanted picks, for as long as
// visit takes. No task of f may be running.
func eachSubgraph(ctx context.Context, f *frame, wanted func(*task, *thread.Work) bool, visit func(*task, *frame) error) error {
	for i := range f.tasks {
		t := &f.tasks[i]
		w := f.work.Tasks[t.ID]
		if t.node.sub == nil || t.status == finished || w == nil || w.Last == nil || wanted != nil && !wanted(t, w) {
			continue
		}
		inner, err := enterSubgraph(ctx, t, nil, t.seen())
		if err != nil {
			return err
		}
		err = visit(t, inner)
		inner.release(inner.g.prog)
		if err != nil {
			return err
		}
	}
	return nil
}

// stoppedBy notes why a graph inside a's task ended, so that neither a middleware
// nor a node can hide a pause or a stop. It returns the error to give them.
func (a *attempt) stoppedBy(ctx context.Context, err error) error {
	if _, failed := errors.AsType[*NodeError](err); failed {
		return err
	}
	return a.with(func(u *usage) error {
		switch {
		case errors.Is(err, errPaused):
			u.pause(a.scopeIn(ctx))
			return ErrWaiting
		case errors.Is(err, ErrStopped):
			u.halted = true
		case errors.Is(err, ErrStepLimit) || errors.Is(err, ErrIncompleteJoin):
			return Permanent(err)
		}
		return err
	})
}
