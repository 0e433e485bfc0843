package graph_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A job that may be killed and started again does its work once.
func ExampleWithBusyWait() {
	ctx := context.Background()
	g := must(graph.New(count).AddNode("work", func(context.Context, state.Snapshot) (state.Update, error) {
		fmt.Println("working")
		return state.Update{count.Write(1)}, nil
	}).AddEdge(graph.Start, "work").AddEdge("work", graph.End).Compile(graph.WithCheckpointer(checkpoint.NewMemory())))

	for range 2 {
		job := g.Thread("import-2027-01").With(graph.WithBusyWait(5 * time.Minute))
		out, err := job.Resume(ctx)
		if errors.Is(err, checkpoint.ErrNotFound) {
			out, err = job.Invoke(ctx, nil)
		}
		fmt.Println(count.Get(out), err)
	}
	// Output:
	// working
	// 1 <nil>
	// 1 <nil>
}
