package graphtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// ErrDiverged is the error for a run that a crash has changed.
var ErrDiverged = errors.New("the resumed run differs from a clean one")

// Crash checks that a graph survives a crash at any point. It runs the graph to
// its end once. Then, for each call to the store, it runs it twice more, crashing
// just before that call and just after it, and resumes. Each such run must end in
// the same state, and no task whose result was stored may run again. The first
// that does not is reported as [ErrDiverged].
//
// Fields tagged `graphtest:"ignore"`, such as the times of messages, may differ.
//
// build is called for each new process: at the start, after the crash and after
// each pause. So what a node keeps outside the state is lost, as it would be.
//
// Work that a crash leaves unrecorded runs again, so a fake service or model must
// answer from the request that it gets, not from a count of its calls.
func Crash(ctx context.Context, build func() (*graph.Graph, error), input state.Update, options ...Option) error {
	clean := &trial{store: &crashStore{}}
	if err := clean.run(ctx, build, input, options); err != nil {
		return fmt.Errorf("with no crash: %w", err)
	}
	for call := 1; ; call++ {
		for _, side := range []string{"before", "after"} {
			t := &trial{store: &crashStore{at: call, after: side == "after"}}
			err := t.run(ctx, build, input, options)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err == nil {
				err = t.compare(clean)
			}
			crashed := t.store.calls >= call
			switch {
			case err != nil && crashed:
				return fmt.Errorf("%w: crashing %s store call %d, when %s: %w", ErrDiverged, side, call, t.when, err)
			case err != nil:
				return fmt.Errorf("%w, even with no crash: %w", ErrDiverged, err)
			case !crashed && call > clean.store.calls: // parallel tasks may share commits, so counts vary
				return nil
			}
		}
	}
}

// A trial is one run, with at most one crash.
type trial struct {
	store    *crashStore
	state    state.Snapshot
	finished map[string]int // results reported as stored, by node
	when     string         // how far it had got at the crash
}

func (t *trial) run(ctx context.Context, build func() (*graph.Graph, error), input state.Update, options []Option) (err error) {
	h, last := newHarness(options), "no node had finished"
	t.store.inner, t.finished = checkpoint.NewMemory(), map[string]int{}
	watch := graph.WithObserver(func(_ context.Context, e graph.Event) {
		if name := fullName(e.Path, e.Node); e.Finished && e.Checkpoint != 0 { // A called graph may store nothing.
			t.finished[name]++
			last = fmt.Sprintf("%q was the last node to finish", name)
		}
	})
	process := func(m move) (state.Snapshot, error) {
		g, err := build()
		if err != nil {
			return state.Snapshot{}, err
		}
		thread, err := h.thread(g, t.store, watch)
		if err != nil {
			return state.Snapshot{}, err
		}
		if err := t.store.restart(ctx); err != nil {
			return state.Snapshot{}, err
		}
		return m.make(ctx, thread)
	}
	t.state, err = h.play(input, func(m move) (state.Snapshot, error) {
		before := t.latestRun(ctx)
		out, err := process(m)
		if !t.store.down {
			return out, err
		}
		t.when = last
		if m.invoke && t.latestRun(ctx) == before { // the input was never stored
			return process(m)
		}
		return process(move{})
	})
	return err
}

// latestRun returns the thread's latest run, or 0 if it has none.
func (t *trial) latestRun(ctx context.Context) int64 {
	summary, err := graph.Stored(t.store.inner, threadID).Summary(ctx)
	if err != nil {
		return 0
	}
	return summary.Run
}

func (t *trial) compare(clean *trial) error {
	if diff := diffValues(maps.Collect(clean.state.All()), maps.Collect(t.state.All())); diff != "" {
		return fmt.Errorf("the final state is not the same (-clean +resumed):\n%s", diff)
	}
	for _, node := range slices.Sorted(maps.Keys(t.finished)) {
		if got, want := t.finished[node], clean.finished[node]; got > want {
			return fmt.Errorf("node %q finished %d times, and in a clean run %d", node, got, want)
		}
	}
	return nil
}
