package graph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// The traps are listed in docs/langgraph.md.

func TestTrapT1SubgraphWritesBackOnlyItsChanges(t *testing.T) {
	sub := compile(t, sketch("^ s $", nil))
	g := compile(t, sketch("^ a sub $, a writer $", parts{"sub": nests(sub), "writer": does(increment)}))
	out := ran(g.Invoke(t.Context(), state.Update{count.Write(1), total.Write(5)})).done(t, "a s")
	equal(t, []int{count.Get(out), total.Get(out)}, []int{2, 5})
}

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

func TestTrapT3InputOnAPauseAndStrayAnswersAreRefused(t *testing.T) {
	ctx, th := t.Context(), newThread(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	p := ran(th.Invoke(ctx, nil)).paused(t, "q")
	refused(t, th, graph.ErrUnfinished, func() error { return ran(th.Invoke(ctx, mark("new"))).err }, "Resume", "WithAbandon")
	ran(th.Resume(ctx, reply(p, 0, "x"))).done(t, "q=x")
	refused(t, th, graph.ErrUnknownInterrupt, func() error { return ran(th.Resume(ctx, word.Answer("none", "x"))).err })
}

func TestTrapT4StepLimitCountsExactly(t *testing.T) {
	b := sketch("^ a b c d e $", nil)
	ran(compile(t, b, graph.WithStepLimit(5)).Invoke(t.Context(), nil)).done(t, "a b c d e")
	th := newThread(t, b, graph.WithStepLimit(2))
	wantPath(t, ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit, `next is "c"`), "a b")
	wantPath(t, ran(th.Resume(t.Context())).failed(t, graph.ErrStepLimit), "a b c d")
	ran(th.Resume(t.Context())).done(t, "a b c d e")
}

func TestTrapT5DeferredNodeWaitsForSends(t *testing.T) {
	g := compile(t, sketch("^ a late $, work $", parts{"late": marked(graph.Deferred())}).AddFanOut("a", sends("work", 2), "work"))
	ran(g.Invoke(t.Context(), nil)).done(t, "a work work late")
}

func TestTrapT6AnswerIsUsedOnce(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(asks("q", "q"))}))
	first := ran(open().Invoke(ctx, nil)).paused(t, "q")
	second := ran(open().Resume(ctx, reply(first, 0, "1"))).paused(t, "q")
	equal(t, ran(open().Resume(ctx)).paused(t, "q"), second)
	ran(open().Resume(ctx, reply(first, 0, "1"))).failed(t, graph.ErrAnswered)
	ran(open().Resume(ctx, reply(second, 0, "2"))).done(t, "q=1 q=2")
}

func TestTrapT7PausedStateIsTrue(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a $, ^ b $", parts{"a": does(asks("a1", "a2")), "b": does(asks("b1"))}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "a1", "b1")
	p = ran(open().Resume(ctx, reply(p, 0, "x"), reply(p, 1, "y"))).paused(t, "a2")
	s := stateOf(t, open())
	equal(t, s.Status, checkpoint.Paused)
	equal(t, s.Next, []string{"a"})
	equal(t, s.Interrupts, p.Interrupts)
	wantPath(t, s.Values, "b1=y")
	wantPath(t, s.Committed, "")
}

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

func TestTrapT11FinishedWorkIsNotRepeated(t *testing.T) {
	t.Run("pauses in a subgraph", func(t *testing.T) {
		calls, counting := newTally()
		inner := compile(t, sketch("^ first a $, first b $, first c $", parts{"a": does(asks("a")), "b": does(asks("b"))}))
		middle := compile(t, sketch("^ in $", parts{"in": nests(inner)}))
		open := reopener(t, sketch("^ mid $", parts{"mid": nests(middle)}), counting)
		p := ran(open().Invoke(t.Context(), nil)).paused(t, "a", "b")
		ran(open().Resume(t.Context())).paused(t, "a", "b")
		ran(open().Resume(t.Context(), reply(p, 1, "2"))).paused(t, "a")
		ran(open().Resume(t.Context(), reply(p, 0, "1"))).done(t, "first a=1 b=2 c")
		equal(t, calls.calls, map[string]int{"mid": 3, "mid/in": 3, "mid/in/first": 1, "mid/in/a": 2, "mid/in/b": 2, "mid/in/c": 1})
	})
	t.Run("a sibling that finishes after the failure", func(t *testing.T) {
		calls, counting := newTally()
		started, bad := make(chan struct{}), failsFirst(1, says("bad"))
		open := reopener(t, sketch("^ bad $, ^ slow $", parts{
			"bad": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				<-started
				return bad(ctx, s)
			}),
			"slow": does(acts(func(ctx context.Context) error { close(started); <-ctx.Done(); return nil })),
		}), counting)
		wantPath(t, ran(open().Invoke(t.Context(), nil)).failed(t, errBoom), "slow")
		ran(open().Resume(t.Context())).done(t, "bad slow")
		equal(t, calls.calls, map[string]int{"bad": 2, "slow": 1})
	})
}

func TestTrapT12ConflictDoesNotWedgeTheThread(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a $, ^ b $, ^ c $", parts{"a": does(increment), "b": does(increment)}))
	ran(open().Invoke(ctx, nil)).failed(t, graph.ErrConflict, `"a", "b"`, `"count"`, "reducer")
	s := stateOf(t, open())
	equal(t, s.Next, []string{"a", "b"})
	equal(t, count.Get(s.Values), 0)
	check(t, open().Update(ctx, "b", nil))
	equal(t, count.Get(ran(open().Resume(ctx)).done(t, "c")), 1)
}

func TestTrapT13TyposAreErrors(t *testing.T) {
	g := compile(t, sketch("^ a $", parts{"a": does(returns(stray.Write(1)))}))
	ran(g.Invoke(t.Context(), nil)).failed(t, state.ErrUnknownChannel, `node "a"`, `"stray"`)
	g = compile(t, sketch("^ a, next $", parts{"a": does(returns(graph.Goto("nxet")), graph.Targets("next"))}))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrUnknownNode, `node "a"`, `"nxet"`, `"next"`)
}

func TestTrapT14CheckpointsNeverChange(t *testing.T) {
	const want = "a b c d j"
	th := newThread(t, sketch("^ a, ^ b c d, j $", nil).AddJoin([]string{"a", "d"}, "j"))
	ran(th.Invoke(t.Context(), nil)).done(t, want)
	history := historyOf(t, th)
	for _, c := range history {
		check(t, th.Fork(t.Context(), c.ID))
		ran(th.Resume(t.Context())).done(t, want)
	}
	equal(t, historyOf(t, th)[:len(history)], history)
}
