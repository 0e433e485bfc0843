package graph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/graph"
)

func TestSummarySaysWhichGraphsAreAroundIt(t *testing.T) {
	called := compile(t, sketch("^ deep $", nil), graph.WithName("helper"))
	sub := compile(t, sketch("^ caller $", parts{"caller": does(acts(func(ctx context.Context) error {
		_, err := called.Invoke(ctx, nil)
		return err
	}))}))
	b := sketch("^ sub $", parts{"sub": nests(sub)})
	th := newThread(t, b)
	_, err := th.Invoke(t.Context(), nil)
	check(t, err)

	outer := historyOf(t, th)[1].Tasks[0].Inner[0]
	inner := historyOf(t, th.In(outer.ID))[1].Tasks[0].Inner[0]
	s, err := th.In(inner.ID).Summary(t.Context())
	check(t, err)
	equal(t, s.Inside, []graph.Level{{Inner: outer, Node: "sub"}, {Inner: inner, Node: "caller"}})
	equal(t, inner.Graph, "helper")

	g := compile(t, b)
	equal(t, []bool{g.Subgraph("sub") == sub, g.Subgraph("absent") == nil, sub.Subgraph("caller") == nil}, []bool{true, true, true})
}

func TestHistoryHasTheRoutesOfStart(t *testing.T) {
	th := newThread(t, graph.New(path).AddNode("a", says("a")).AddNode("b", says("b")).
		AddConditionalEdges(graph.Start, always("b"), "a", "b").AddEdge("a", graph.End).AddEdge("b", graph.End))
	ran(th.Invoke(t.Context(), mark("in"))).done(t, "in b")
	input := historyOf(t, th)[0]
	equal(t, input.Routes, []graph.RouteLog{{To: "b"}})
	equal(t, len(input.Tasks), 0)
	equal(t, historyOf(t, th)[1].Tasks[0].Routes, nil) // A plain edge to End is no choice.
}
