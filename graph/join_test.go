package graph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestTrapT2HalfFullJoinIsReportedAndDoesNotLinger(t *testing.T) {
	open := reopener(t, sketch("a, b, c $", nil).AddJoin([]string{"a", "b"}, "c").
		AddConditionalEdges(graph.Start, func(s state.Snapshot) string { return []string{"a", "b"}[item.Get(s)] }, "a", "b"))
	ran(open().Invoke(t.Context(), nil)).failed(t, graph.ErrIncompleteJoin, `"c" still waits for "b"`)
	equal(t, stateOf(t, open()).Status, checkpoint.Failed)
	ran(open().Resume(t.Context())).failed(t, graph.ErrIncompleteJoin)

	second := state.Update{item.Write(1)}
	ran(open().Invoke(t.Context(), second)).failed(t, graph.ErrUnfinished)
	out := ran(open().With(graph.WithAbandon()).Invoke(t.Context(), second)).failed(t, graph.ErrIncompleteJoin, `waits for "a"`)
	wantPath(t, out, "a b")

	check(t, open().Update(t.Context(), "a", nil))
	ran(open().Resume(t.Context())).done(t, "a b c")
}

func TestTrapT5DeferredNodeWaitsForSends(t *testing.T) {
	g := compile(t, sketch("^ a late $, work $", parts{"late": marked(graph.Deferred())}).AddFanOut("a", sends("work", 2), "work"))
	ran(g.Invoke(t.Context(), nil)).done(t, "a work work late")
}

func TestJoinOfUnevenBranchesRunsOnce(t *testing.T) {
	const chains = "^ a j $, ^ b c j"
	ran(compile(t, sketch(chains, nil)).Invoke(t.Context(), nil)).done(t, "a b c j")
	ran(compile(t, sketch(chains, parts{"j": marked(graph.EachArrival())})).Invoke(t.Context(), nil)).done(t, "a b c j j")
}

func TestJoinWithASkippedSource(t *testing.T) {
	plain := sketch("a c d $, b c", nil).AddConditionalEdges(graph.Start, always("a"), "a", "b")
	ran(compile(t, plain).Invoke(t.Context(), nil)).done(t, "a c d")
	strict := sketch("a, b, c d $", nil).AddConditionalEdges(graph.Start, always("a"), "a", "b").AddJoin([]string{"a", "b"}, "c")
	ran(compile(t, strict).Invoke(t.Context(), nil)).failed(t, graph.ErrIncompleteJoin, `waits for "b"`)
}

func TestJoinInALoopNeedsNoPadding(t *testing.T) {
	join := parts{"j": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return append(mark("j"), count.Write(count.Get(s)+1)), nil
	})}
	for _, b := range []*graph.Builder{
		sketch("^ s a j, s b c j", join),
		sketch("^ s a, s b c", join).AddJoin([]string{"a", "c"}, "j"),
	} {
		ran(compile(t, b.AddConditionalEdges("j", until(3, "s"), "s", graph.End)).Invoke(t.Context(), nil)).
			done(t, "s a b c j s a b c j s a b c j")
	}
}
