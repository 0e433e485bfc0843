package graph

import (
	"context"
	"fmt"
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
// pause or failure, along with all that the subgraphs around the task have written. If
// the task is dropped by [WithAbandon], those writes are merged. If it finishes, its
// update takes their place. With no thread, Draft does nothing.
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
	var writes state.Update
	writes, draft.Writes, tx.err = vetDraft(tx.attempt, "draft "+draft.Key, p.Writes)
	if tx.err == nil {
		_, draft.Closing, tx.err = vetDraft(tx.attempt, "closing "+draft.Key, p.Closing)
	}
	if tx.err == nil && tx.attempt.frame.stored() {
		draft.Decoded = writes
		tx.change.Drafts = append(tx.change.Drafts, draft)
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
		case a.frame.stored():
			w, err = vet(a.frame, w, originOf(a, fmt.Sprint(place, " ", i)))
			if err != nil {
				return nil, nil, err
			}
			writes = append(writes, w)
		}
	}
	stored, err = persist.EncodeWrites(writes)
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
			drafts, err := draftsOf(ctx, f, d, stored, why)
			if err != nil {
				return nil, err
			}
			writes = append(writes, drafts...)
		}
	}
	return writes, d.Err()
}

// draftsOf returns what an unfinished task has drafted, itself or in its subgraph.
func draftsOf(ctx context.Context, f *frame, d *persist.Decoder, stored *record.Task, why purpose) (writes state.Update, _ error) {
	own := f.work.Tasks[stored.ID]
	for _, draft := range own.Drafts {
		if draft.Decoded == nil {
			draft.Decoded = state.Update(d.Writes(draft.Writes))
		}
		writes = append(writes, draft.Decoded.(state.Update)...)
		if why == abandoning {
			writes = append(writes, d.Writes(draft.Closing)...)
		}
	}
	n := f.g.prog.node(d.Renamed(stored.Node))
	if !own.Drafted || n == nil || n.sub == nil {
		return writes, nil
	}
	t := &task{frame: f, node: n, Task: persist.Task{Node: n.index, ID: stored.ID}}
	inner, err := enterSubgraph(ctx, t, nil, f.state)
	if err != nil {
		return nil, err
	}
	defer inner.release(n.sub.prog)
	since, err := writtenSoFar(ctx, inner, max(why, reading))
	var shared persist.Exports
	shared.Add(f.g.prog.Layout, slices.Concat(inner.exports.Writes, since))
	return append(writes, shared.Writes...), err
}

// dropTask finishes a waiting task because its run is ending. Its drafts are kept where
// a reducer can take them beside its siblings' writes.
func dropTask(ctx context.Context, t *task) {
	f := t.frame
	drafts, _ := draftsOf(ctx, f, f.decoder(), &record.Task{ID: t.ID, Node: t.node.name}, abandoning) // The run ends all the same.
	drafts = slices.DeleteFunc(drafts, func(w state.Write) bool {
		d, _ := channel.Target(w)
		return !d.Reduces
	})
	t.status, t.result = finished, persist.Result{Writes: drafts, Caught: true}
	t.extra().ending = record.Dropped
}
