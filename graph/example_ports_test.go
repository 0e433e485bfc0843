package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func ExampleBuilder_Inputs() {
	amount := state.Value[int]("amount")
	approved := state.Value[bool]("approved")
	review := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{approved.Write(amount.Get(s) < 100)}, nil
	}
	g, err := graph.New(amount, approved).Inputs(amount).Outputs(approved).
		AddNode("review", review).AddEdge(graph.Start, "review").AddEdge("review", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(g.InputSchema()))

	_, err = g.ParseUpdate([]byte(`{"amount": 500, "approved": true}`))
	fmt.Println(err)
	fmt.Println(g.Invoke(context.Background(), state.Update{amount.Write(500)}))
	// Output:
	// {"additionalProperties":false,"properties":{"amount":{"type":"integer"}},"type":"object"}
	// channel is not declared: "approved"; the graph's Inputs are ["amount"]
	// {approved=false} <nil>
}

// A set of channels is declared once, and a graph around another takes over its channels.
func ExampleGraph_Channels() {
	name, city := state.Value[string]("name"), state.Value[string]("city")
	label := state.Value[string]("label")
	customer := state.Set(name, city)

	address := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		var c struct{ Name, City string }
		err := s.Scan(&c)
		return state.Update{label.Write(c.Name + ", " + c.City)}, err
	}
	inner, err := graph.New(customer, label).Outputs(label).
		AddNode("address", address).AddEdge(graph.Start, "address").AddEdge("address", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	around := func(channels state.AnyChannel) (*graph.Graph, error) {
		return graph.New(channels).AddSubgraph("ship", inner).AddEdge(graph.Start, "ship").AddEdge("ship", graph.End).Compile()
	}
	_, err = around(customer)
	fmt.Println(err != nil) // The label would be dropped.

	g, err := around(inner.Channels())
	if err != nil {
		log.Fatal(err)
	}
	final, err := g.Invoke(context.Background(), state.Update{name.Write("Ann"), city.Write("Oslo")})
	fmt.Println(label.Get(final), err)
	// Output:
	// true
	// Ann, Oslo <nil>
}
