package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	order = state.Value[int]("order")
	facts = state.Reduced("facts", reducer.Union[string]())
	reply = state.Value[string]("reply")
)

func checkPayment(_ context.Context, s state.Snapshot) (state.Update, error) {
	fact := fmt.Sprintf("Order %d is paid.", order.Get(s))
	return state.Update{facts.Write([]string{fact})}, nil
}

func draft(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{reply.Write(strings.Join(facts.Get(s), " "))}, nil
}

// desk is the graph as far as the draft.
func desk() *graph.Builder {
	return graph.New(order, facts, reply).
		AddNode("payment", checkPayment).
		AddNode("draft", draft).
		AddEdge(graph.Start, "payment").
		AddEdge("payment", "draft")
}

func stepGraph(ctx context.Context, _ string) error {
	g, err := desk().AddEdge("draft", graph.End).Compile()
	if err != nil {
		return err
	}
	final, err := g.Invoke(ctx, state.Update{order.Write(42)})
	if err != nil {
		return err
	}
	fmt.Println(reply.Get(final))
	return nil
}
