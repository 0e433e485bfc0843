package main

import (
	"context"
	"fmt"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func checkParcel(context.Context, state.Snapshot) (state.Update, error) {
	return state.Update{facts.Write([]string{"The parcel is lost."})}, nil
}

func fullDesk() *graph.Builder {
	return desk().
		AddNode("parcel", checkParcel).
		AddEdge(graph.Start, "parcel").
		AddEdge("parcel", "draft")
}

func stepParallel(ctx context.Context, _ string) error {
	g, err := fullDesk().AddEdge("draft", graph.End).Compile()
	if err != nil {
		return err
	}
	for e, err := range g.Stream(ctx, state.Update{order.Write(42)}) {
		switch {
		case err != nil:
			return err
		case e.Kind == graph.StepStart:
			fmt.Println("step", e.Step, e.Nodes)
		case e.Kind == graph.RunEnd:
			fmt.Println(reply.Get(e.Values))
		}
	}
	return nil
}
