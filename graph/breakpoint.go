package graph

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// boundary decides whether the next superstep may begin. A pause after a node
// belongs to the step that was allowed, so it comes before the step limit.
func (f *frame) boundary(atLimit bool) error {
	var after []string
	if f.stepped {
		after = among(f.ran, f.g.pauseAfter)
	}
	before := among(f.tasks, f.g.pauseBefore)
	if len(before)+len(after) > 0 {
		if f.run.thread == nil {
			return fault{fmt.Errorf("%w to hold the pause at %s; %s", ErrNoThread, quoted(slices.Concat(after, before)), threadCure)}
		}
		paused := false
		f.run.record(f, func(w *record.Work) []checkpoint.Op {
			b := &record.Breaks{Before: before, After: after}
			if old := w.Breaks; old != nil && old.Passed {
				b.Before, b.After = without(before, old.Before), without(after, old.After)
			}
			if paused = len(b.After) > 0 || len(b.Before) > 0 && !atLimit; !paused {
				return nil
			}
			return []checkpoint.Op{w.SetBreaks(&record.Breaks{Before: before, After: after})}
		})
		if paused {
			return errPaused
		}
	}
	if atLimit {
		return fmt.Errorf("%w: %d supersteps have run, and next is %s; end the loop sooner, or raise the limit with graph.WithStepLimit",
			ErrStepLimit, f.limit, quoted(slices.Compact(nodeNames(f.tasks))))
	}
	return nil
}

// limited reports whether the step limit applies. The default one is there to stop
// runaway loops, and a graph with no cycle has none.
func (f *frame) limited() bool { return f.g.stepLimit > 0 || f.prog.shape().cyclic }

const threadCure = "compile with graph.WithCheckpointer, and run g.Thread(id).Invoke"

// among returns those of names that have a task.
func among(tasks []task, names []string) (found []string) {
	for _, name := range names {
		if slices.ContainsFunc(tasks, func(t task) bool { return t.node.name == name }) && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

func without(names, drop []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(drop, name) })
}

// passBreakpoints lets the run through the breakpoints that it has reported. One
// that a crash or a failure kept from being reported pauses again.
func (t *openThread) passBreakpoints() {
	if t.status != checkpoint.Paused {
		return
	}
	eachWork(t.work, func(w *record.Work) {
		if b := w.Breaks; b != nil && !b.Passed {
			t.Queue("", w.SetBreaks(&record.Breaks{Before: b.Before, After: b.After, Passed: true}))
		}
	})
}

// carryBreakpoints returns what an update or fork keeps of the boundary that it
// leaves: a thread that was paused before a node does not pause there again.
func (t *openThread) carryBreakpoints() *record.Breaks {
	if b := t.work.Breaks; b != nil && len(b.Before) > 0 && (b.Passed || t.status == checkpoint.Paused) {
		return &record.Breaks{Before: b.Before, Passed: true}
	}
	return nil
}

func eachWork(w *record.Work, visit func(*record.Work)) {
	visit(w)
	for _, inner := range w.Tasks {
		eachWork(inner, visit)
	}
}
