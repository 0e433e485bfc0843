package graphtest_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

var (
	items   = state.Value[[]string]("items")
	price   = state.Value[int]("price")
	receipt = state.Value[string]("receipt")
	confirm = hitl.NewQuestion[int, bool]("confirm")
)

func quote(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{price.Write(20 * len(items.Get(s)))}, nil
}

func pay(ctx context.Context, s state.Snapshot) (state.Update, error) {
	ok, err := confirm.Ask(ctx, price.Get(s))
	if err != nil || !ok {
		return nil, err
	}
	id, err := graph.Once(ctx, "charge", func(context.Context) (string, error) {
		return fmt.Sprintf("paid %d", price.Get(s)), nil
	})
	return state.Update{receipt.Write(id)}, err
}

func newShop() (*graph.Graph, error) {
	return graph.New(items, price, receipt).
		AddNode("quote", quote).AddNode("pay", pay).
		AddEdge(graph.Start, "quote").AddEdge("quote", "pay").AddEdge("pay", graph.End).
		Compile()
}

var approve = graphtest.Answers(func(in graph.Interrupt) graph.Answer {
	return confirm.Answer(in.ID, true)
})

func ExampleRun() {
	ctx := context.Background()
	g, err := newShop()
	if err != nil {
		log.Fatal(err)
	}
	run, err := graphtest.Run(ctx, g, state.Update{items.Write([]string{"tea", "jam"})}, approve)
	if err != nil {
		log.Fatal(err)
	}
	if diff := run.DiffPath("quote", "pay"); diff != "" {
		log.Fatalf("path (-want +got):\n%s", diff)
	}
	if diff := run.DiffState(receipt.Write("paid 40")); diff != "" {
		log.Fatalf("state (-want +got):\n%s", diff)
	}
	fmt.Println(run.Path, run.Asked[0].Question, receipt.Get(run.State))
	// Output: [quote pay] confirm paid 40
}

func ExampleRunNode() {
	ctx := context.Background()
	update, err := graphtest.RunNode(ctx, pay, state.NewSnapshot(price.Write(15)), approve)
	fmt.Println(update, err)
	// Output: [receipt="paid 15"] <nil>
}

func ExampleStandIn() {
	ctx := context.Background()
	g, err := newShop()
	if err != nil {
		log.Fatal(err)
	}
	cheap := graphtest.StandIn("quote", func(context.Context, state.Snapshot) (state.Update, error) {
		return state.Update{price.Write(1)}, nil
	})
	run, err := graphtest.Run(ctx, g, nil, cheap, approve)
	fmt.Println(receipt.Get(run.State), err)
	// Output: paid 1 <nil>
}

func ExampleReadOnly() {
	ctx := context.Background()
	sortItems := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		slices.Sort(items.View(s)) // wrong: other tasks share what View returns
		return nil, nil
	}
	s := state.NewSnapshot(items.Write([]string{"tea", "jam"}))
	_, err := graphtest.RunNode(ctx, sortItems, s, graphtest.ReadOnly())
	fmt.Println(err)
	// Output: a value read from the state was changed: node "node" changed channel "items" from ["tea","jam"] to ["jam","tea"]; read it with Get, and return a write of the result
}

func ExampleCrash() {
	ctx := context.Background()
	err := graphtest.Crash(ctx, newShop, state.Update{items.Write([]string{"tea"})}, approve)
	fmt.Println(err)
	// Output: <nil>
}
