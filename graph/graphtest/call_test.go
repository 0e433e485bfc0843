package graphtest_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/state"
)

func TestNodeThatCallsAGraph(t *testing.T) {
	for _, channel := range []state.AnyChannel{total, state.Value[func()]("cannot be stored")} {
		called := must(t)(graph.New(channel).AddNode("inner", nothing).AddEdge(graph.Start, "inner").AddEdge("inner", graph.End).Compile())
		b := graph.New().AddEdge(graph.Start, "caller").AddEdge("caller", graph.End).
			AddNode("caller", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				_, err := called.Invoke(ctx, nil)
				return nil, err
			})
		run, err := graphtest.Run(t.Context(), must(t)(b.Compile()), nil, graphtest.ReadOnly())
		if diff := run.DiffPath("caller"); diff != "" || err != nil {
			t.Errorf("error %v, and path (-want +got):\n%s", err, diff)
		}
		if err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return b.Compile() }, nil); err != nil {
			t.Error(err)
		}
	}
}
