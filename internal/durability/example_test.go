package durability

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// The code in docs/durability.md.

func Example_recovery() {
	ctx, store := context.Background(), checkpoint.NewMemory()
	b, commits := oneNode(writes(trail.Write([]string{"worked"}))), 0
	dying, err := b.Compile(graph.WithCheckpointer(&tap{Store: store, around: func(_ context.Context, c call) error {
		if len(c.batch.Ops) > 0 {
			if commits++; commits > 1 {
				return errStore
			}
		}
		return c.do()
	}}))
	if err != nil {
		log.Fatal(err)
	}
	_, err = dying.Thread("order-42").Invoke(ctx, nil)
	fmt.Println(err)
	if _, err := dying.With(graph.WithCheckpointer(store)).Thread("order-42").Resume(ctx); err != nil {
		log.Fatal(err)
	}

	t := graph.Stored(store, "order-42")
	values, err := t.Values(ctx, 0) // JSON by channel; 0 is the latest checkpoint
	if err != nil {
		log.Fatal(err)
	}
	removed, err := t.Prune(ctx, graph.Retention{Count: 100, Age: 30 * 24 * time.Hour})
	fmt.Println(string(values["trail"]), removed, err)
	// Output:
	// thread "order-42": the store is down
	// ["worked"] 0 <nil>
}

func Example_migration() {
	ctx, store := context.Background(), checkpoint.NewMemory()
	price, cents := state.Value[float64]("price"), state.Value[int]("cents")
	old, err := chain(graph.New(price, draft).AddNode("check", writes()), "check").Compile(graph.WithCheckpointer(store), graph.WithPauseBefore("check"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = old.Thread("t").Invoke(ctx, state.Update{price.Write(2.5), draft.Write("x")})
	fmt.Println(err)

	builder := chain(graph.New(cents).AddNode("review", writes()), "review")
	g, err := builder.Compile(
		graph.WithCheckpointer(store),
		graph.WithRenamedNode("check", "review"),
		graph.WithRemovedChannel("draft"),
		graph.WithMigratedChannel("price", cents, func(euros float64) (int, error) {
			return int(math.Round(euros * 100)), nil
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(g.Thread("t").Resume(ctx))
	// Output:
	// thread "t" is paused: before node "check"
	// {cents=250} <nil>
}
