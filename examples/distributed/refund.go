package main

import (
	"context"
	"fmt"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	order    = state.Value[string]("order")
	findings = state.Reduced("findings", reducer.Append[string]())
	result   = state.Value[string]("result")
)

// refunds runs two checks in parallel, and then asks a person before it pays.
// Nothing in it knows of Temporal.
func refunds() (*graph.Graph, error) {
	return graph.New(order, findings, result).
		AddNode("delivery", check("the parcel came back")).
		AddNode("account", check("the account is in good standing")).
		AddNode("refund", refund).
		AddEdge(graph.Start, "delivery").
		AddEdge(graph.Start, "account").
		AddEdge("delivery", "refund").
		AddEdge("account", "refund").
		AddEdge("refund", graph.End).
		Compile(graph.WithName("refunds"))
}

// check stands in for a slow service.
func check(finding string) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		select {
		case <-time.After(time.Second):
			return state.Update{findings.Write([]string{finding})}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func refund(ctx context.Context, s state.Snapshot) (state.Update, error) {
	gate := hitl.Gate[string]{
		ApprovalTimeout: 24 * time.Hour,
		Do: func(_ context.Context, c hitl.Call) (string, error) {
			// A real one would give c.Key to the payment service.
			return fmt.Sprintf("refunded %s", c.Args), nil
		},
	}
	call, err := hitl.NewCall("refund", map[string]string{"order": order.Get(s)})
	if err != nil {
		return nil, err
	}
	calls, err := gate.Run(ctx, "refund", call)
	if err != nil {
		return nil, err
	}
	if calls[0].Status != hitl.Done {
		return state.Update{result.Write("not refunded: " + string(calls[0].Status))}, nil
	}
	return state.Update{result.Write(calls[0].Value)}, nil
}
