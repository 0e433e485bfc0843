package graph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/state"
)

// leaves adds its word to path, and takes a route.
func leaves(text string, route graph.Route) part {
	return does(returns(path.Write([]string{text}), route), graph.Targets(route.Node()))
}

// survivesCrashes checks b's path, and that a crash at any store call makes no difference.
func survivesCrashes(t *testing.T, b *graph.Builder, want string) {
	t.Helper()
	th := reopener(t, b)
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, want)
	s := stateOf(t, th())
	equal(t, s.Status, checkpoint.Done)
	equal(t, len(s.Interrupts)+len(s.Tasks), 0)
	ran(th().Resume(t.Context())).done(t, want)
	answers := graphtest.Answers(func(in graph.Interrupt) graph.Answer { return word.Answer(in.ID, "y") })
	check(t, graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return b.Compile() }, nil, answers))
}

func TestExit(t *testing.T) {
	exit, asking := leaves("x", graph.Goto(graph.Exit)), does(asks("q"))
	sub := compile(t, sketch("^ a x never $", parts{"x": exit}))
	for name, c := range map[string]struct {
		graph *graph.Builder
		want  string
	}{
		"beside a sibling":  {sketch("^ x never $, ^ a b $", parts{"x": exit}), "a x"},
		"beside a question": {sketch("^ x $, ^ q never $", parts{"x": exit, "q": asking}), "x"},
		"by an edge":        {sketch("^ a, ^ b never $", nil).AddEdge("a", graph.Exit), "a b"},
		"by a router":       {sketch("^ a never $", nil).AddConditionalEdges("a", always(graph.Exit), graph.Exit), "a"},
		"by an error route": {sketch("^ a never $", parts{"a": does(fails, graph.OnError(graph.Exit, nil))}), ""},
		"past a join":       {sketch("^ a, ^ x b, j $", parts{"x": exit}).AddJoin([]string{"a", "b"}, "j"), "a x"},
		"past a deferred":   {sketch("^ a x $, ^ d $", parts{"x": exit, "d": marked(graph.Deferred())}), "a x"},
		"from a subgraph":   {sketch("^ s never $, ^ q $", parts{"s": nests(sub), "q": asking}), "a x"},
		"from two deep": {sketch("^ t never $", parts{
			"t": nests(compile(t, sketch("^ s never $, ^ q $", parts{"s": nests(sub), "q": asking}))),
		}), "a x"},
		"beside a paused subgraph": {sketch("^ x $, ^ s $", parts{"x": exit, "s": nests(compile(t, sketch("^ q $", parts{"q": asking})))}), "x"},
		"from a called graph":      {sketch("^ n z $", parts{"n": does(invokes(sub))}), "a x z"},
	} {
		t.Run(name, func(t *testing.T) { survivesCrashes(t, c.graph, c.want) })
	}
}

func TestThreadRunsAgainAfterAnExit(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(sketch("^ a x never $", parts{"x": leaves("x", graph.Goto(graph.Exit))}))
		ran(th().Invoke(t.Context(), nil)).done(t, "a x")
		check(t, th().Edit(t.Context(), mark("e")))
		ran(th().Invoke(t.Context(), nil)).done(t, "a x e a x")
		check(t, th().Update(t.Context(), "never", mark("given")))
		ran(th().Resume(t.Context())).done(t, "a x e a x given")
	})
}

func TestInParent(t *testing.T) {
	sub := func(route graph.Route) part {
		return nests(compile(t, sketch("^ a q x never $", parts{"q": does(asks("q")), "x": leaves("x", route)})))
	}
	up := graph.InParent("up")
	showsItem := does(func(_ context.Context, s state.Snapshot) (state.Update, error) { return picky(t.Context(), s) })
	for name, c := range map[string]struct {
		graph *graph.Builder
		want  string
	}{
		"Goto":            {sketch("^ s, up $", parts{"s": sub(graph.Goto(up))}), "a q=Q x up"},
		"beside an edge":  {sketch("^ s z $, up $", parts{"s": sub(graph.Goto(up))}), "a q=Q x up z"},
		"Send":            {sketch("^ s, up $", parts{"s": sub(graph.Send(up, item.Write(7))), "up": showsItem}), "a q=Q x 7"},
		"beside a pause":  {sketch("^ s, ^ w $, up $", parts{"s": sub(graph.Goto(up)), "w": does(asks("w"))}), "a q=Q x w=W up"},
		"to End":          {sketch("^ s", parts{"s": sub(graph.Goto(graph.InParent(graph.End)))}), "a q=Q x"},
		"two levels up":   {sketch("^ t, up $", parts{"t": nests(compile(t, sketch("^ s never $", parts{"s": sub(graph.Goto(graph.InParent(up)))})))}), "a q=Q x up"},
		"from every Send": {sketch("up $", parts{"w": nests(compile(t, sketch("^ x", parts{"x": leaves("x", graph.Goto(up))})))}).AddFanOut(graph.Start, sends("w", 2), "w"), "x x up"},
	} {
		t.Run(name, func(t *testing.T) { survivesCrashes(t, c.graph, c.want) })
	}
}

func TestSendToTheParentMaySetItsChannels(t *testing.T) {
	sub := compile(t, sketch("^ x", parts{"x": leaves("x", graph.Send(graph.InParent("up"), stray.Write(7)))}))
	b := sketch("^ s, up $", parts{"s": nests(sub), "up": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return picky(ctx, state.NewSnapshot(item.Write(stray.Get(s))))
	})}, stray)
	survivesCrashes(t, b, "x 7")
}

func TestInParentMistakes(t *testing.T) {
	sub := compile(t, sketch("^ x", parts{"x": leaves("x", graph.Goto(graph.InParent("upp")))}))
	ran(sub.Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "not running as a subgraph")
	wantError(t, errorOf(sketch("^ s up $", parts{"s": nests(sub)}).Compile()), graph.ErrUnknownNode, `did you mean "up"`)
}
