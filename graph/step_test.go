package graph_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestTrapT4StepLimitCountsExactly(t *testing.T) {
	b := sketch("^ a b c d e $", nil)
	ran(compile(t, b, graph.WithStepLimit(5)).Invoke(t.Context(), nil)).done(t, "a b c d e")
	th := newThread(t, b, graph.WithStepLimit(2))
	wantPath(t, ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit, `next is "c"`), "a b")
	wantPath(t, ran(th.Resume(t.Context())).failed(t, graph.ErrStepLimit), "a b c d")
	ran(th.Resume(t.Context())).done(t, "a b c d e")
}

func TestTrapT13TyposAreErrors(t *testing.T) {
	g := compile(t, sketch("^ a $", parts{"a": does(returns(stray.Write(1)))}))
	ran(g.Invoke(t.Context(), nil)).failed(t, state.ErrUnknownChannel, `node "a"`, `"stray"`)
	g = compile(t, sketch("^ a, next $", parts{"a": does(returns(graph.Goto("nxet")), graph.Targets("next"))}))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrUnknownNode, `node "a"`, `"nxet"`, `"next"`)
}

func TestRoutingGotoAddsToAStaticEdge(t *testing.T) {
	body := returns(graph.Goto("c"))
	g := compile(t, sketch("^ a b $, c $", parts{"a": does(body, graph.Targets("c"))}))
	ran(g.Invoke(t.Context(), nil)).done(t, "b c")
	equal(t, g.Topology().Edges[1:3], []graph.Edge{{From: "a", To: "b", Kind: graph.PlainEdge}, {From: "a", To: "c", Kind: graph.ConditionalEdge}})
	g = compile(t, sketch("^ a b c $", parts{"a": does(body)}))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrUnknownNode, `"c"`, "graph.Targets")
}

func TestRoutingIsRetriedAfterTheRouterFails(t *testing.T) {
	for chains, want := range map[string]string{"^ a, z $": "a z", "^ a, ^ b $, z $": "a b z"} {
		var called atomic.Bool
		open := reopener(t, sketch(chains, nil).AddConditionalEdges("a", func(state.Snapshot) string {
			if !called.Swap(true) {
				panic(errBoom)
			}
			return "z"
		}, "z"))
		ran(open().Invoke(t.Context(), nil)).failed(t, errBoom, `node "a"`, "router")
		ran(open().Resume(t.Context())).done(t, want)
	}
}

func TestSuperstepBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dRan atomic.Bool
		d := parts{"d": does(acts(func(context.Context) error { dRan.Store(true); return nil }))}
		var ranAhead bool
		c := does(acts(func(context.Context) error { synctest.Wait(); ranAhead = dRan.Swap(false); return nil }))

		ran(compile(t, sketch("^ a b d $, a c $", parts{"c": c, "d": d["d"]})).Invoke(t.Context(), nil)).done(t, "a b c d")
		equal(t, ranAhead, false)

		dRan.Store(false)
		branch := nests(compile(t, sketch("^ b d $", d)))
		ran(compile(t, sketch("^ a branch $, a c $", parts{"c": c, "branch": branch})).Invoke(t.Context(), nil)).done(t, "a b d c")
		equal(t, ranAhead, true)
	})
}

func TestStepLimitDefault(t *testing.T) {
	th := newThread(t, sketch("^ a", parts{"a": does(increment)}).AddConditionalEdges("a", until(300, "a"), "a", graph.End))
	equal(t, count.Get(ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit, "WithStepLimit")), 101)
	equal(t, count.Get(ran(th.With(graph.WithStepLimit(199)).Resume(t.Context())).done(t, "")), 300)

	chain := "^"
	for i := range 500 {
		chain += fmt.Sprint(" n", i)
	}
	check(t, ran(compile(t, sketch(chain+" $", nil)).Invoke(t.Context(), nil)).err)
}
