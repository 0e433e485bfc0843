package runner_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func TestGraphFuncRunsItsThreadsAndLeavesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g, err := graph.New().AddNode("nap", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			return nil, runner.Sleep(ctx, "nap", time.Minute)
		}).AddEdge(graph.Start, "nap").AddEdge("nap", graph.End).Compile(graph.WithName("napping"))
		if err != nil {
			t.Fatal(err)
		}
		submitter, err := runner.Start(store, []*graph.Graph{g}, runner.WithoutWorkers())
		if err != nil {
			t.Fatal(err)
		}
		finder, err := runner.Start(store, nil, runner.WithGraphFunc(func(_ context.Context, thread checkpoint.Thread) (*graph.Graph, error) {
			if thread.ID != "mine" {
				return nil, errors.New("not mine")
			}
			return g, nil
		}))
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]runner.Status{"mine": runner.Done, "other": runner.Queued}
		for id := range want {
			if _, err := submitter.Submit(t.Context(), id, runner.Request{}); err != nil {
				t.Error(err)
			}
		}
		time.Sleep(5 * time.Minute)
		for id, status := range want {
			runs, err := finder.Runs(t.Context(), id, 0, 0)
			if err != nil || len(runs) != 1 || runs[0].Status != status {
				t.Errorf("thread %s: runs %v, error %v; want one that is %s", id, runs, err, status)
			}
		}
		if _, err := finder.Thread(t.Context(), "other"); !errors.Is(err, runner.ErrUnknownGraph) {
			t.Errorf("got %v, want ErrUnknownGraph", err)
		}
		if err := errors.Join(submitter.Shutdown(t.Context()), finder.Shutdown(t.Context())); err != nil {
			t.Error(err)
		}
	})
}
