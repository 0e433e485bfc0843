package runner_test

import (
	"context"
	"errors"
	"sync/atomic"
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

func TestFilterLeavesAThreadUntilItPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran, passes atomic.Bool
		g, err := graph.New().AddNode("work", func(context.Context, state.Snapshot) (state.Update, error) {
			ran.Store(true)
			return nil, nil
		}).AddEdge(graph.Start, "work").AddEdge("work", graph.End).Compile()
		if err != nil {
			t.Fatal(err)
		}
		r, err := runner.Start(checkpoint.NewMemory(), []*graph.Graph{g}, runner.WithFilter(func(string) bool { return passes.Load() }))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := r.Submit(t.Context(), "t", runner.Request{}); err != nil {
			t.Error(err)
		}
		for _, want := range []bool{false, true} {
			passes.Store(want)
			time.Sleep(time.Minute)
			if ran.Load() != want {
				t.Errorf("the filter says %v, and the node ran: %v", want, ran.Load())
			}
		}
		if err := r.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
