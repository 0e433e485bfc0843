// Counter is the smallest useful graph: one node in a loop, with a conditional
// edge as its way out.
//
//	go run ./examples/counter -to 5
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	target = state.Value[int]("target")
	count  = state.Value[int]("count")                  // a write replaces the value
	total  = state.Reduced("total", reducer.Sum[int]()) // a write is added to it
)

func addOne(_ context.Context, s state.Snapshot) (state.Update, error) {
	next := count.Get(s) + 1
	return state.Update{count.Write(next), total.Write(next)}, nil
}

func again(s state.Snapshot) string {
	if count.Get(s) < target.Get(s) {
		return "add_one"
	}
	return graph.End
}

func run(ctx context.Context, w io.Writer, to int) error {
	if to < 1 {
		return fmt.Errorf("-to is %d; it must be at least 1", to)
	}
	g, err := graph.New(target, count, total).
		AddNode("add_one", addOne).
		AddEdge(graph.Start, "add_one").
		AddConditionalEdges("add_one", again, "add_one", graph.End).
		Compile(graph.WithStepLimit(to)) // the default would stop a loop after about 100 rounds
	if err != nil {
		return err
	}
	for event, err := range g.Stream(ctx, state.Update{target.Write(to)}) {
		if err != nil {
			return err
		}
		if event.Kind == graph.StepEnd {
			fmt.Fprintf(w, "count %d, total %d\n", count.Get(event.Values), total.Get(event.Values))
		}
	}
	return nil
}

func main() {
	to := flag.Int("to", 3, "the number to count to")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *to); err != nil {
		fmt.Fprintln(os.Stderr, "counter:", err)
		os.Exit(1)
	}
}
