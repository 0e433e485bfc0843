package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func ExampleCurrent() {
	g, err := graph.New().AddNode("greet", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		run, _ := runner.Current(ctx)
		fmt.Println(run.By, string(run.Settings))
		return nil, nil
	}).AddEdge(graph.Start, "greet").AddEdge("greet", graph.End).Compile()
	if err != nil {
		log.Fatal(err)
	}
	r, err := runner.Start(checkpoint.NewMemory(), []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	defer func() { _ = r.Shutdown(ctx) }()

	run, err := r.Submit(ctx, "t", runner.Request{By: "ann", Settings: json.RawMessage(`{"plan":"free"}`)})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := r.Wait(ctx, "t", run.ID); err != nil {
		log.Fatal(err)
	}
	// Output: ann {"plan":"free"}
}
