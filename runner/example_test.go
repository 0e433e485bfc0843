package runner_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// An order waits for its payment, then for a moment, and then for a person.
func Example() {
	ctx := context.Background()
	receipt := state.Value[string]("receipt")
	paid, ship := runner.NewSignal[int]("paid"), hitl.NewQuestion[int, string]("ship")
	g, err := graph.New(receipt).
		AddNode("order", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			cents, err := paid.Wait(ctx, 24*time.Hour)
			if err != nil {
				return nil, err
			}
			if err := runner.Sleep(ctx, "cool off", 10*time.Millisecond); err != nil {
				return nil, err
			}
			carrier, err := ship.Ask(ctx, cents)
			return state.Update{receipt.Write(fmt.Sprint(cents, " cents, by ", carrier))}, err
		}).
		AddEdge(graph.Start, "order").AddEdge("order", graph.End).Compile()
	if err != nil {
		log.Fatal(err)
	}
	r, err := runner.Start(checkpoint.NewMemory(), []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Shutdown(ctx) //nolint:errcheck // It fails only if ctx ends.

	run, err := r.Submit(ctx, "order-7", runner.Request{Key: "checkout"})
	fmt.Println(run.Status, err)
	fmt.Println(paid.Send(ctx, r, "order-7", 1250, "payment-1"))

	run, err = r.Wait(ctx, "order-7", run.ID)
	fmt.Println(run.Status, run.Interrupts[0].Question, err)
	fmt.Println(r.Answer(ctx, "order-7", ship.Answer(run.Interrupts[0].ID, "rail")))

	for e, err := range r.Join(ctx, "order-7", run.ID, 0) {
		if err == nil && e.Kind == graph.RunEnd && e.Run.Status.Ended() {
			values, err := e.Values(ctx)
			fmt.Println(e.Run.Status, receipt.Get(values), err)
		}
	}
	// Output:
	// queued <nil>
	// <nil>
	// paused ship <nil>
	// <nil>
	// done 1250 cents, by rail <nil>
}
