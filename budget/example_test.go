package budget_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func complete() (tokens int64) { return 700 }

func write(ctx context.Context, s state.Snapshot) (state.Update, error) {
	spent, err := budget.Spend(ctx, budget.Amounts{budget.Tokens: 1000}) // an upper bound
	if err != nil {
		return nil, err
	}
	tokens := complete()
	return nil, spent.Settle(budget.Amounts{budget.Tokens: tokens})
}

func Example() {
	g, err := graph.New().
		AddNode("draft", write, budget.Caps(budget.Amounts{budget.Tokens: 1000})).
		AddNode("polish", write).
		AddEdge(graph.Start, "draft").AddEdge("draft", "polish").AddEdge("polish", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()), budget.WithCaps(budget.Amounts{budget.Tokens: 1500}))
	if err != nil {
		log.Fatal(err)
	}

	ctx, thread := context.Background(), g.Thread("post")
	_, err = thread.Invoke(ctx, nil)
	if errors.Is(err, budget.ErrExhausted) {
		fmt.Println(err)
		_, err = thread.With(budget.WithCaps(budget.Amounts{budget.Tokens: 2000})).Resume(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}

	usage, err := budget.Stored(ctx, &thread.StoredThread, 0)
	fmt.Println(usage.Used, usage.Left, err)
	// Output:
	// node "polish": budget exhausted: the run has used 700 of its 1500 "tokens", and 1000 more would pass that cap
	// map[tokens:1400] map[tokens:600] <nil>
}

func ExampleReserve() {
	node := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		for range 2 { // as when the node runs again after a pause
			if _, err := budget.Reserve(ctx, "seats", budget.Amounts{"seats": 2}); err != nil {
				return nil, err
			}
		}
		usage, err := budget.Read(ctx)
		fmt.Println(usage.Left["seats"], "left")
		return nil, err
	}
	g, err := graph.New().AddNode("book", node).AddEdge(graph.Start, "book").AddEdge("book", graph.End).
		Compile(budget.WithCaps(budget.Amounts{"seats": 3}))
	if err == nil {
		_, err = g.Invoke(context.Background(), nil)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1 left
}
