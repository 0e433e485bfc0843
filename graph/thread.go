package graph

import (
	"context"
	"fmt"
	"iter"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// A Thread is a graph's runs under one ID, kept in its checkpointer. Each
// superstep is stored, so a run can pause, fail or crash and then go on, in any
// process. One call runs a thread at a time; another gets [checkpoint.ErrBusy].
//
// A Thread is only a handle: it is cheap, and safe for concurrent use.
type Thread struct {
	StoredThread
	g *Graph
}

// Thread returns the thread of that ID, which need not exist yet.
func (g *Graph) Thread(id string) *Thread {
	return &Thread{StoredThread{g.store, id, g.lease, g.busyWait}, g}
}

// With returns a cheap copy of t with more options. See [Graph.With].
func (t *Thread) With(options ...Option) *Thread { return t.g.With(options...).Thread(t.id) }

// Invoke merges the input into the thread's state, and runs from Start. If the
// run pauses, the error is a [*Paused]. With any error it returns the state so far.
//
// If the last run has not finished it fails with [ErrUnfinished]; see [WithAbandon].
func (t *Thread) Invoke(ctx context.Context, input state.Update) (state.Snapshot, error) {
	return t.g.execute(ctx, &request{thread: &t.StoredThread, input: input})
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
	// Values are Committed plus the writes of tasks that have finished since.
	Values state.Snapshot `json:"values"`
	// Committed is the latest checkpoint, which is what unfinished tasks will see.
	Committed state.Snapshot `json:"committed"`
}

// State returns the thread as it now stands.
func (t *Thread) State(ctx context.Context) (State, error) {
	h, info, err := t.head(ctx)
	if err != nil {
		return State{}, err
	}
	f := &t.g.newRun(nil).root
	defer f.release()
	if err := f.restore(ctx, t.store, h); t.overtaken(ctx, h.last, err) {
		return t.State(ctx)
	} else if err != nil {
		return State{}, t.fail(err)
	}
	finished, err := f.finishedWrites(h)
	if err != nil {
		return State{}, t.fail(err)
	}
	start := f.schedule(&f.prog.nodes[startIndex])
	start.writes, start.done = finished, true
	return State{h.summary(info), state.Snapshot(f.partial()), state.Snapshot(f.state)}, nil
}

// StateAt returns the values at one of the checkpoints in [StoredThread.History].
func (t *Thread) StateAt(ctx context.Context, id int64) (state.Snapshot, error) {
	h, _, err := t.head(ctx)
	if err != nil {
		return state.Snapshot{}, err
	}
	if h.last, err = t.checkpoint(ctx, id); err != nil {
		return state.Snapshot{}, t.fail(err)
	}
	f := &t.g.newRun(nil).root
	defer f.release()
	err = f.restore(ctx, t.store, h)
	return state.Snapshot(f.state), t.fail(err)
}

// finishedWrites returns, in merge order, what has finished since the checkpoint.
func (f *frame) finishedWrites(h *head) (writes state.Update, _ error) {
	d := f.decoder(h)
	for i := range h.last.Tasks {
		if w := h.work.At(&h.last.Frontier, h.last.Visit, i); w != nil && w.Result != nil {
			writes = append(writes, d.writes(w.Result.Writes, nil)...)
		}
	}
	return writes, d.err()
}

// amend changes the thread without running it.
func (t *Thread) amend(ctx context.Context, change func(*frame) error) error {
	if t.g.err != nil {
		return t.g.err
	}
	r := t.g.newRun(nil)
	defer r.root.release()
	return r.hold(ctx, &t.StoredThread, false, func() (refusal, outcome error) { return change(&r.root), nil })
}

// Edit writes to the thread's state, through the reducers, as a new checkpoint.
// What is scheduled, finished or asked stays so, and no router runs. On the next
// Resume, waiting tasks run again and see the new state.
//
// It refuses, with [ErrConflict], a channel that the unfinished superstep has
// written, since that older write would be merged over the edit. A reducer that
// only adds (Append, Concat, Sum or Union) loses nothing, and is allowed.
func (t *Thread) Edit(ctx context.Context, update state.Update) error {
	return t.amend(ctx, func(f *frame) error {
		editor := &node{name: Start, nodeConfig: &nodeConfig{}, writable: f.prog.layout}
		if err := f.inject(f.schedule(editor), update); err != nil {
			return err
		}
		if err := checkEdit(f.run.thread.work, f.tasks[0].writes); err != nil {
			return err
		}
		if err := f.advance(record.Edit); err != nil {
			return err
		}
		eachWork(f.run.thread.work, func(w *record.Work) {
			if w.Note != nil && w.Note.Waiting {
				note := *w.Note
				note.Waiting = false
				f.run.queue(w.SetNote(&note))
			}
		})
		return nil
	})
}

func checkEdit(work *record.Work, edit state.Update) error {
	replaced := map[string]bool{} // by the name of each channel that has been written
	note := func(values []record.Value) {
		for _, v := range values {
			replaced[v.Channel] = replaced[v.Channel] || v.Replace
		}
	}
	eachWork(work, func(w *record.Work) {
		if w.Result != nil {
			note(w.Result.Writes)
		}
		for _, step := range w.Steps {
			note(step.Writes)
		}
	})
	for _, w := range edit {
		d, _ := channel.Target(w)
		if replace, written := replaced[d.Name]; replace || written && !d.Adds {
			return fmt.Errorf("%w: the unfinished superstep has written channel %q, and would merge that over the edit; edit it once the step has finished, or Fork first to run the step again",
				ErrConflict, d.Name)
		}
	}
	return nil
}
