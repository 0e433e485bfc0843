package runner_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func TestARunsEndHasOnlyOutputsInEveryProcess(t *testing.T) {
	shown, hidden := state.Value[int]("shown"), state.Value[int]("hidden")
	work := func(context.Context, state.Snapshot) (state.Update, error) {
		return state.Update{shown.Write(1), hidden.Write(2)}, nil
	}
	g, err := graph.New(shown, hidden).Outputs(shown).
		AddNode("work", work).AddEdge(graph.Start, "work").AddEdge("work", graph.End).Compile()
	if err != nil {
		t.Fatal(err)
	}
	store := checkpoint.NewMemory()
	for _, process := range []string{"the one that runs it", "a later one"} {
		r, err := runner.Start(store, []*graph.Graph{g})
		if err != nil {
			t.Fatal(err)
		}
		run, err := r.Submit(t.Context(), "t", runner.Request{Key: "once"})
		if err != nil {
			t.Fatal(err)
		}
		var last runner.Event
		for e, err := range r.Join(t.Context(), "t", run.ID, 0) {
			if err != nil {
				t.Fatal(err)
			}
			last = e
		}
		values, err := last.Values(t.Context())
		if err != nil || values.String() != "{shown=1}" {
			t.Errorf("%s got %v, %v", process, values, err)
		}
		if err := r.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
