package superstep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	count = state.Value[int]("count")                        // one writer per step
	notes = state.Reduced("notes", reducer.Append[string]()) // any number of writers
)

func double(ctx context.Context, s state.Snapshot) (state.Update, error) {
	n := 2 * count.Get(s) // an int: the compiler checks every read and write
	return state.Update{count.Write(n), notes.Write([]string{fmt.Sprint("now ", n)})}, nil
}

func untilTen(s state.Snapshot) string {
	if count.Get(s) < 10 {
		return "double"
	}
	return graph.End
}

func Example() {
	g, err := graph.New(count, notes).
		AddNode("double", double).
		AddEdge(graph.Start, "double").
		AddConditionalEdges("double", untilTen, "double", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	out, err := g.Invoke(context.Background(), state.Update{count.Write(3)})
	fmt.Println(count.Get(out), notes.Get(out), err)
	// Output: 12 [now 6 now 12] <nil>
}
