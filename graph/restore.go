package graph

import (
	"context"
	"slices"

	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/plan"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
)

// openRoot gives the root frame the thread's history, and its state.
func openRoot(ctx context.Context, f *frame) error {
	t := f.run.thread
	history, err := persist.OpenRoot(ctx, t, &f.g.prog.Program, f.decoder)
	if err != nil {
		return fault{err}
	}
	standAt(f, t.Root, history)
	return nil
}

// openInner gives a subgraph's or called graph's frame its history, and its state.
func openInner(ctx context.Context, f *frame, w *thread.Work, entry persist.Entry) (*persist.Inner, error) {
	history, err := persist.OpenInner(ctx, f.run.thread.Steps(w), f.decoder(), entry)
	if err != nil {
		return nil, fault{err}
	}
	standAt(f, w, history)
	return history, nil
}

func standAt(f *frame, w *thread.Work, history persist.History) {
	f.work, f.state = w, history.State()
	f.recorder = &storing{frame: f, steps: f.run.thread.Steps(w), history: history}
	if last := w.Last; last != nil {
		f.epoch, f.step, f.stepped = last.Epoch, last.Step, last.Kind == record.Step
	}
}

// restoreTasks gives a stored frame the tasks of its latest checkpoint, with what they
// have recorded. If deep is set, it also checks that every subgraph under way can be
// restored, so that a refusal comes before any node runs.
func restoreTasks(ctx context.Context, f *frame, deep bool) error {
	d, p, w := f.decoder(), f.g.prog, f.work
	stored := d.Frontier(&w.Last.Frontier, &f.waiting)
	f.leaving = stored.Leaving
	for _, node := range stored.Ran {
		f.ran = append(f.ran, task{frame: f, node: &p.nodes[node], Task: persist.Task{Node: node}})
	}
	f.tasks = slices.Grow(f.tasks, len(stored.Tasks))
	for _, scheduled := range stored.Tasks {
		t := f.schedule(&p.nodes[scheduled.Node])
		t.Task = scheduled
		restoreWork(t, d, w.Tasks[t.ID])
	}
	if deep {
		checkInside(d, p, stored.Tasks, w)
	}
	if err := d.Err(); err != nil {
		return fault{err}
	}
	for _, id := range stored.Removed {
		if w.Tasks[id] != nil { // Its questions go, and no edge of it ever fires.
			f.run.thread.Task(w, id).Finish(&record.Result{Caught: true})
		}
	}
	if len(f.tasks) == 0 && len(stored.Removed) > 0 { // What is held must still go on.
		t := f.schedule(&p.nodes[topo.Start])
		t.status, t.result = finished, persist.Result{Caught: true}
	}
	if !deep {
		return nil
	}
	return eachSubgraph(ctx, f, willRun, func(_ *task, inner *frame) error { return restoreTasks(ctx, inner, true) })
}

// willRun picks the subgraphs whose values are needed at once. Those in format 1 are
// among them, as they can be upgraded only while no task runs.
func willRun(t *task, w *thread.Work) bool { return t.status == ready || w.Format1 != nil }

// checkInside checks the nodes of the subgraphs under way, without loading their states.
func checkInside(d *persist.Decoder, p *program, tasks []persist.Task, w *thread.Work) {
	for _, t := range tasks {
		own, sub := w.Tasks[t.ID], p.nodes[t.Node].sub
		if own == nil || own.Last == nil || own.Result != nil {
			continue
		}
		if sub == nil {
			d.Refuse("node %q was a subgraph when it stopped, and no longer is", p.nodes[t.Node].name)
			continue
		}
		inside, waiting := d.Inside(t.Node), plan.New(sub.prog.Topo)
		checkInside(inside, sub.prog, inside.Frontier(&own.Last.Frontier, &waiting).Tasks, own)
	}
}

// restoreWork brings a task up to what it has recorded, if anything.
func restoreWork(t *task, d *persist.Decoder, w *thread.Work) {
	switch {
	case w == nil:
	case w.Result != nil:
		t.status, t.result = finished, d.Result(w.Result)
		t.taskExtra = &taskExtra{timing: w.Result.Timing, ending: w.Result.Ending(), recorded: true, early: t.extra().early}
	case w.Note != nil:
		t.extra().timing, t.tries = w.Note.Timing, int32(w.Note.Attempts)
		if w.Blocked() && w.Waits() {
			t.status = waiting
		}
	}
}

// restoreEarly finds what the tasks of a superstep that has just been planned did in
// an earlier call, in which they started early.
func restoreEarly(f *frame) {
	for i := range f.tasks {
		restoreIfEarly(&f.tasks[i])
	}
}

func restoreIfEarly(t *task) {
	f := t.frame
	w := f.run.thread.Recorded(f.work, t.ID)
	if w == nil || f.started[t.ID] != nil {
		return
	}
	d := f.decoder()
	restoreWork(t, d, w)
	if d.Err() != nil { // The graph has changed since, so it has to run again.
		t.status = ready
	}
}

// wakeTasks readies the waiting tasks that can now go on, and reports whether any can.
func wakeTasks(f *frame) (woken bool) {
	for i := range f.tasks {
		t := &f.tasks[i]
		if t.status == waiting && !f.work.Tasks[t.ID].Blocked() {
			t.status, woken = ready, true
		}
	}
	return woken
}
