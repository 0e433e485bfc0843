package graph

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// ErrMovedOn refuses a change that was made with [IfAt].
var ErrMovedOn = NewError("moved_on", "the thread has moved on")

// A ChangeOption sets the terms of an edit, update or fork.
type ChangeOption func(*changeTerms)

type changeTerms struct {
	by string
	at int64
}

// By records who makes the change, in its checkpoint.
func By(name string) ChangeOption { return func(t *changeTerms) { t.by = name } }

// IfAt refuses the change with [ErrMovedOn] unless the latest checkpoint has that ID.
// It is checked while the thread is held. Under In, the ID is that graph's.
func IfAt(checkpoint int64) ChangeOption { return func(t *changeTerms) { t.at = checkpoint } }

// prepareChange finds the handle's graph in the open thread, and checks the terms.
func (s *StoredThread) prepareChange(ctx context.Context, t *thread.Thread, options []ChangeOption) (terms changeTerms, at *location, err error) {
	for _, option := range options {
		if option != nil {
			option(&terms)
		}
	}
	at, err = s.locateIn(ctx, t.Reader(), t.Head)
	if err == nil && terms.at != 0 && terms.at != at.last.ID {
		err = fmt.Errorf("%w: its latest checkpoint is %d, not %d; look at it again", ErrMovedOn, at.last.ID, terms.at)
	}
	return terms, at, err
}

// amend changes the handle's graph without running it.
func (t *Thread) amend(ctx context.Context, options []ChangeOption, change func(*amendment) error) error {
	if t.g.err != nil {
		return t.g.err
	}
	return t.change(ctx, t.g.cache, func(open *thread.Thread) (err error) {
		terms, at, err := t.prepareChange(ctx, open, options)
		if err != nil {
			return err
		}
		if !underWay(at) {
			return fmt.Errorf("%w: that graph has finished, and its writes have gone on; Fork from one of its checkpoints first", ErrInvalid)
		}
		f, err := t.reach(ctx, open, at)
		if err != nil {
			return err
		}
		open.AddSchemas(f.g.prog.types())
		return change(&amendment{ctx, f, terms})
	})
}

func underWay(at *location) bool {
	for w := at.work; w != nil; w = w.Parent {
		if w.Result != nil {
			return false
		}
	}
	return at.work != nil
}

// Edit writes to the thread's state, through the reducers, as a new checkpoint.
// What is scheduled, finished or asked stays so, and no router runs. On the next
// Resume, waiting tasks run again and see the new state.
//
// It refuses, with [ErrConflict], a channel that the unfinished superstep has
// written, since that older write would be merged over the edit. A reducer that
// only adds (Append, Concat, Sum or Union) loses nothing, and is allowed. So it
// refuses an edit that a [Draft] would undo, such as one of an agent's turn under way.
func (t *Thread) Edit(ctx context.Context, update state.Update, options ...ChangeOption) error {
	return t.amend(ctx, options, func(a *amendment) error { return a.edit(update) })
}

// Update acts as if a node had run and returned update, without calling it. The
// reducers apply, and its edges and routers fire. Resume then goes on from there.
//
// It never drops other work, so as must be one of these:
//
//   - a node with one unfinished task, or the ID of such a task, whose result this becomes;
//   - the only node of the last superstep, whose routing is then done again;
//   - any node, if no task is scheduled.
//
// What that task has put in a [Draft] is merged first. To change the state and nothing
// else, use [Thread.Edit].
func (t *Thread) Update(ctx context.Context, as string, update state.Update, options ...ChangeOption) error {
	return t.amend(ctx, options, func(a *amendment) error {
		own, err := a.taskFor(as)
		if err != nil {
			return err
		}
		if len(own.node.targets) > 0 && !slices.ContainsFunc(update, isRoute) {
			return fmt.Errorf("%w: node %q routes itself, so put a graph.Goto or graph.Send in the update", ErrInvalid, own.node.name)
		}
		return a.finish(own, update)
	})
}

// Skip finishes the task that has the given ID, with no writes but its drafts, and without
// running it. Its node's edges and routers fire as usual. IDs are in [Summary.Tasks].
func (t *Thread) Skip(ctx context.Context, task string, options ...ChangeOption) error {
	return t.amend(ctx, options, func(a *amendment) error {
		own, err := a.taskByID(task)
		if err != nil {
			return err
		}
		return a.finish(own, nil)
	})
}

// Resend changes the values that an unfinished Send sets, given its task's ID. Those
// that writes lacks stay as they were. The task keeps its key and its [Once] records.
func (t *Thread) Resend(ctx context.Context, task string, writes state.Update, options ...ChangeOption) error {
	return t.amend(ctx, options, func(a *amendment) error {
		own, err := a.taskByID(task)
		if err != nil {
			return err
		}
		return a.resend(own, writes)
	})
}

func isRoute(w state.Write) bool {
	if w == nil {
		return false
	}
	d, _ := channel.Target(w)
	return d == nil
}

func hasID(t *task, id string) bool { return hex.EncodeToString(t.ID[:]) == id }
