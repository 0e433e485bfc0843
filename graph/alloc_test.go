package graph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// The node makes two of these allocations itself: its update, and the write in it.
func TestAllocationsPerStep(t *testing.T) {
	const steps = 1000
	g := compile(t, graph.New(count).
		AddNode("again", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{count.Write(count.Get(s) + 1)}, nil
		}).
		AddEdge(graph.Start, "again").
		AddConditionalEdges("again", func(s state.Snapshot) string {
			if count.Get(s)%steps == 0 {
				return graph.End
			}
			return "again"
		}, "again", graph.End), graph.WithStepLimit(steps))
	thread := g.With(graph.WithCheckpointer(checkpoint.NewMemory())).Thread("t")
	for _, c := range []struct {
		name string
		most float64
		run  func() error
	}{
		{"Invoke", 2.2, func() error { return errorOf(g.Invoke(t.Context(), nil)) }},
		{"Stream", 6, func() (last error) {
			for _, err := range g.Stream(t.Context(), nil) {
				last = err
			}
			return last
		}},
		{"Thread", 24, func() error { return errorOf(thread.Invoke(t.Context(), nil)) }},
	} {
		if got := testing.AllocsPerRun(5, func() { check(t, c.run()) }) / steps; got > c.most {
			t.Errorf("%s makes %.1f allocations per step, want at most %v", c.name, got, c.most)
		} else {
			t.Logf("%s: %.1f", c.name, got)
		}
	}
}
