package graph

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// Progress is a part of what a task has done so far.
type Progress struct {
	Writes state.Update
	// Closing follows Writes if the task is never going to finish, to leave the state
	// in order.
	Closing state.Update
}

// Draft stores a part of what an unfinished task has written, so that a long one can be
// watched. A task's drafts keep the order in which their keys were first used, and a
// later one with the same key replaces the earlier.
//
// No node sees a draft. [Thread.State] shows it, and so does the state that comes with a
// pause or failure on a thread, along with all that the subgraphs around the task have
// written. If the node returns an update, that takes their place. If it never does, because
// of [OnError], [Thread.Update], [Thread.Skip], [Exit] or [WithAbandon], those writes are merged.
func Draft(ctx context.Context, key string, p Progress) error {
	return Journal(ctx, func(tx *Tx) error {
		tx.Draft(key, p)
		return nil
	})
}

// Draft is the func [Draft], as a part of the transaction.
func (tx *Tx) Draft(key string, p Progress) {
	if !tx.check(entryKey{name: key, kind: taskEntry}) {
		return
	}
	draft := &thread.Draft{Draft: record.Draft{Key: tx.scope.entries + key}}
	var writes, closing state.Update
	writes, draft.Writes, tx.err = vetDraft(tx.attempt, "draft "+draft.Key, p.Writes)
	if tx.err == nil {
		closing, draft.Closing, tx.err = vetDraft(tx.attempt, "closing "+draft.Key, p.Closing)
	}
	switch {
	case tx.err != nil:
	case tx.attempt.frame.stored():
		draft.Decoded = writes
		tx.change.Drafts = append(tx.change.Drafts, draft)
	case hasErrorRoute(tx.attempt):
		tx.held = append(tx.held, heldDraft{draft.Key, append(writes, closing...)})
	}
}

func vetDraft(a *attempt, place string, update state.Update) (writes state.Update, stored []record.Value, err error) {
	defer catch(&err)
	for i, w := range update {
		if w == nil {
			continue
		}
		d, _ := channel.Target(w)
		switch {
		case d == nil:
			return nil, nil, fault{fmt.Errorf("%w: a draft takes writes, not routes", ErrInvalid)}
		case a.node.writable.Index(d) < 0:
			return nil, nil, fault{a.node.writable.Missing(d)}
		case a.frame.stored() || hasErrorRoute(a):
			w, err = vet(a.frame, w, originOf(a, fmt.Sprint(place, " ", i)))
			if err != nil {
				return nil, nil, err
			}
			writes = append(writes, w)
		}
	}
	if a.frame.stored() {
		stored, err = persist.EncodeWrites(writes)
	}
	return writes, stored, err
}

// A purpose says which of an unfinished superstep's writes are wanted.
type purpose int

const (
	draftsOnly purpose = iota
	reading            // those of finished tasks too
	abandoning         // and what closes each draft
)

// writtenSoFar returns, in merge order, what the tasks of a stored frame have written
// since its checkpoint. It reads their records, so the frame need not have the tasks.
func writtenSoFar(ctx context.Context, f *frame, why purpose) (writes state.Update, _ error) {
	w := f.work
	if len(w.Tasks) == 0 || why == draftsOnly && !w.HasDrafts() {
		return nil, nil
	}
	d := f.decoder()
	for i := range w.Last.Tasks {
		stored := &w.Last.Tasks[i]
		own := w.Tasks[stored.ID]
		switch {
		case own == nil || own.Result != nil && why == draftsOnly:
		case own.Result != nil:
			writes = append(writes, d.Writes(own.Result.Writes)...)
		default:
			t := &task{frame: f, Task: persist.Task{ID: stored.ID}}
			t.node = f.g.prog.node(d.Renamed(stored.Node))
			drafts, err := draftsOf(ctx, t, own, d, why)
			if err != nil {
				return nil, err
			}
			writes = append(writes, drafts...)
		}
	}
	if why == abandoning {
		for _, early := range w.FinishedEarly() {
			writes = append(writes, d.Writes(early.Result.Writes)...)
		}
	}
	return writes, d.Err()
}

// draftsOf returns what an unfinished task, whose work is own, has drafted itself or in
// its subgraph. Its node is nil if the graph no longer has that.
func draftsOf(ctx context.Context, t *task, own *thread.Work, d *persist.Decoder, why purpose) (writes state.Update, _ error) {
	for _, draft := range own.Drafts {
		if draft.Decoded == nil {
			draft.Decoded = state.Update(d.Writes(draft.Writes))
		}
		writes = append(writes, draft.Decoded.(state.Update)...)
		if why == abandoning {
			writes = append(writes, d.Writes(draft.Closing)...)
		}
	}
	if !own.Drafted || t.node == nil || t.node.sub == nil {
		return writes, nil
	}
	inner, err := enterSubgraph(ctx, t, nil, t.seen())
	if err != nil {
		return nil, err
	}
	defer inner.release(t.node.sub.prog)
	since, err := writtenSoFar(ctx, inner, max(why, reading))
	return append(writes, exportsWith(t.frame, inner.progress, since)...), err
}

// exportsWith returns what a subgraph has written for its parent, if since follows its checkpoint.
func exportsWith(parent *frame, inner *progress, since state.Update) state.Update {
	var shared persist.Exports
	shared.Add(parent.g.prog.Layout, slices.Concat(inner.exports.Writes, since))
	return shared.Writes
}

// salvage returns the writes to keep of a task whose node is not going to return an
// update: its drafts, each with what closes it. They have been vetted.
func salvage(ctx context.Context, t *task) (state.Update, error) {
	f := t.frame
	if !f.stored() {
		return salvageHeld(t), nil
	}
	d := f.decoder()
	writes, err := draftsOf(ctx, t, f.run.thread.Task(f.work, t.ID).Work(), d, abandoning)
	return writes, cmp.Or(err, d.Err())
}

// dropTask finishes a waiting task because its run is ending. Its drafts are kept where
// a reducer can take them beside its siblings' writes.
func dropTask(ctx context.Context, t *task) {
	drafts, _ := salvage(ctx, t) // The run ends all the same.
	drafts = slices.DeleteFunc(drafts, func(w state.Write) bool {
		d, _ := channel.Target(w)
		return !d.Reduces
	})
	t.status, t.result = finished, persist.Result{Writes: drafts, Caught: true}
	t.extra().ending = record.Dropped
}

// checkDrafts refuses an edit that f's drafts would undo. Its maker has seen them in the
// state, but they are merged after it.
func checkDrafts(ctx context.Context, f *frame, edit state.Update) (err error) {
	defer catch(&err)
	drafts, err := writtenSoFar(ctx, f, draftsOnly)
	if err != nil {
		return err
	}
	meant, merged := f.state.Later(slices.Concat(drafts, edit)), f.state.Later(slices.Concat(edit, drafts))
	for i, d := range f.g.prog.Layout.Defs {
		if d.Adds || !writesTo(edit, d) || !writesTo(drafts, d) {
			continue
		}
		if !survives(d, edit, d.View(meant.Cell(i)), d.View(merged.Cell(i))) {
			return fmt.Errorf("%w: an unfinished task has written channel %q, and would merge that over the edit; edit it once the step has finished, or end the task with Update",
				ErrConflict, d.Name)
		}
	}
	return nil
}

// survives reports whether the value that an edit meant d to have is still there once
// drafts are merged. They may change the order of a list, and add to one that it replaced.
func survives(d *channel.Def, edit state.Update, meant, merged any) bool {
	if reflect.DeepEqual(meant, merged) {
		return true
	}
	if !d.Reduces || d.GoType.Kind() != reflect.Slice {
		return false
	}
	rest := itemsOf(merged)
	for _, item := range itemsOf(meant) {
		at := slices.IndexFunc(rest, func(other any) bool { return reflect.DeepEqual(item, other) })
		if at < 0 {
			return false
		}
		rest[at] = rest[0]
		rest = rest[1:]
	}
	return len(rest) == 0 || slices.ContainsFunc(edit, func(w state.Write) bool {
		to, replaces := channel.Target(w)
		return to == d && replaces
	})
}

func itemsOf(list any) (items []any) {
	for _, item := range reflect.ValueOf(list).Seq2() {
		items = append(items, item.Interface())
	}
	return items
}
