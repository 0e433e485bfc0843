package hitl_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// One round trip accepts a call, runs it and pauses at the next, in a run that has
// made some calls already.
func BenchmarkApprovalRoundTrip(b *testing.B) {
	const rounds = 10 // at least, before the thread is begun anew to keep its size
	for _, earlier := range of(10, 10_000) {
		b.Run(fmt.Sprint(earlier), func(b *testing.B) {
			w := newWorld(b)
			w.options = of(capCalls(1 << 40))
			g := deduping(w.gate())
			g.Do = func(context.Context, hitl.Call) (string, error) { return "ok", nil }
			w.builder.AddNode("fill", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				_, err := g.Run(ctx, "fill", reads(earlier)...)
				return nil, err
			}).AddNode("pay", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				_, err := g.Run(ctx, "pay", call("pay", fmt.Sprint(item.Get(s))))
				return state.Update{item.Write(item.Get(s) + 1)}, err
			}).AddEdge(graph.Start, "fill").AddEdge("fill", "pay").
				AddConditionalEdges("pay", func(state.Snapshot) string { return "pay" }, "pay", graph.End)

			var thread *graph.Thread
			var err error
			for i := 0; b.Loop(); i++ {
				if i%max(rounds, earlier/10) == 0 {
					b.StopTimer()
					w.store = newWorld(b).store
					thread = w.thread()
					_, err = thread.Invoke(b.Context(), nil)
					b.StartTimer()
				}
				paused, ok := errors.AsType[*graph.Paused](err)
				if !ok {
					b.Fatal(err)
				}
				_, err = thread.Resume(b.Context(), hitl.Requests(paused.Interrupts)[0].Accept("", ""))
			}
		})
	}
}
