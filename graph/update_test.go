package graph_test

import (
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestTrapT8UpdateKeepsOtherWork(t *testing.T) {
	ctx := t.Context()
	t.Run("parallel tasks", func(t *testing.T) {
		calls, counting := newTally()
		open := reopener(t, sketch("^ a z $, ^ b z, ^ c z", parts{"a": does(asks("a")), "b": does(asks("b"))}), counting)
		p := ran(open().Invoke(ctx, nil)).paused(t, "a", "b")
		check(t, open().Update(ctx, "a", mark("by-hand")))
		equal(t, stateOf(t, open()).Interrupts, p.Interrupts[1:])
		ran(open().Resume(ctx, reply(p, 1, "x"))).done(t, "by-hand b=x c z")
		equal(t, calls.calls, map[string]int{"a": 1, "b": 2, "c": 1, "z": 1})
	})
	t.Run("a node that routes itself", func(t *testing.T) {
		th := newThread(t, sketch("^ a, b $", parts{"a": does(asks("q"), graph.Targets("b"))}))
		ran(th.Invoke(ctx, nil)).paused(t, "q")
		refused(t, th, graph.ErrInvalid, func() error { return th.Update(ctx, "a", mark("x")) }, "routes itself")
		check(t, th.Update(ctx, "a", append(mark("x"), graph.Goto("b"))))
		ran(th.Resume(ctx)).done(t, "x b")
	})
	t.Run("the target of a join", func(t *testing.T) {
		open := reopener(t, sketch("^ a, ^ b, j z $", nil).AddJoin([]string{"a", "b"}, "j"), graph.WithPauseBefore("j"))
		ran(open().Invoke(ctx, nil)).paused(t)
		check(t, open().Update(ctx, "j", mark("by-hand")))
		ran(open().Resume(ctx)).done(t, "a b by-hand z")
	})
}

func TestTrapT9BreakpointsAreNeitherSkippedNorEmpty(t *testing.T) {
	ctx, b := t.Context(), sketch("^ a b $", parts{"a": does(asks("q"))})
	beforeB := []graph.Breakpoint{{Node: "b"}}
	open := reopener(t, b, graph.WithPauseBefore("b"), graph.WithPauseAfter("b"))
	ran(open().Invoke(ctx, nil)).paused(t, "q")
	check(t, open().Update(ctx, "a", mark("1")))
	equal(t, ran(open().Resume(ctx)).paused(t).Breakpoints, beforeB)
	landed := stateOf(t, open()).Checkpoint

	check(t, open().Update(ctx, "a", mark("2"))) // it is paused before b already
	ran(open().Resume(ctx)).done(t, "1 2 b")

	check(t, open().Fork(ctx, landed))
	equal(t, ran(open().Resume(ctx)).paused(t).Breakpoints, beforeB)
	ran(open().Resume(ctx)).done(t, "1 b")
}

func TestTrapT10ForkThatPausesAtOnceIsTheHead(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	old := ran(open().Invoke(ctx, nil)).paused(t, "q")
	ran(open().Resume(ctx, reply(old, 0, "old"))).done(t, "q=old")
	check(t, open().Fork(ctx, 1))
	p := ran(open().Resume(ctx)).paused(t, "q")
	ran(open().Resume(ctx, reply(old, 0, "old"))).failed(t, graph.ErrAnswered)
	ran(open().Resume(ctx, reply(p, 0, "new"))).done(t, "q=new")
}

func TestAnEditThatWouldBeOverwrittenIsRefused(t *testing.T) {
	writesOne := does(returns(count.Write(1)))
	inner := compile(t, sketch("^ w q $", parts{"w": writesOne, "q": does(asks("q"))}))
	for _, b := range []*graph.Builder{
		sketch("^ sub $", parts{"sub": nests(inner)}),
		sketch("^ w $", parts{"w": writesOne}).AddNode("q", asks("q")).AddEdge(graph.Start, "q").AddEdge("q", graph.End),
	} {
		th := newThread(t, b)
		ran(th.Invoke(t.Context(), nil)).paused(t, "q")
		refused(t, th, graph.ErrConflict, func() error { return th.Edit(t.Context(), state.Update{count.Write(2)}) }, `"count"`, "Fork")
		check(t, th.Edit(t.Context(), state.Update{item.Write(2)}))
	}
}
