package graph_test

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"testing/synctest"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// counting runs body, and then adds one to count, until that is n.
func counting(n int, body func(context.Context) error) *graph.Builder {
	return sketch("^ a", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{count.Write(count.Get(s) + 1)}, body(ctx)
	})}).AddConditionalEdges("a", until(n, "a"), "a", graph.End)
}

func idle(context.Context) error { return nil }

func TestStepLimitHoldsUntilItIsReplacedOrCleared(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(counting(50, idle), graph.WithStepLimit(10))
		reaches := func(want int, options ...graph.Option) {
			t.Helper()
			equal(t, count.Get(ran(th().With(options...).Resume(t.Context())).failed(t, graph.ErrStepLimit)), want)
		}
		check(t, th().With(graph.WithStepLimit(2)).Accept(t.Context(), nil))
		reaches(2)
		reaches(4, graph.WithConcurrency(3))
		reaches(7, graph.WithStepLimit(3))
		wantError(t, errorOf(th().With(graph.WithStepLimit(9)).Resume(t.Context(), word.Answer("stray", ""))), graph.ErrUnknownInterrupt)
		reaches(10)
		check(t, th().Fork(t.Context(), 1))
		reaches(3)
		reaches(13, graph.WithStepLimit(1), graph.WithSafeguard(graph.StepLimitKey, nil))
		reaches(23)
		reaches(24, graph.WithStepLimit(1))
		equal(t, count.Get(ran(th().With(graph.WithAbandon()).Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit)), 34)
		reaches(44)
		check(t, th().Fork(t.Context(), 1)) // The first run's own limit comes back with it.
		reaches(1)
	})
}

func TestBreakpointsAreStoredButNotThoseOfCompile(t *testing.T) {
	store := graph.WithCheckpointer(checkpoint.NewMemory())
	th := func(options ...graph.Option) *graph.Thread {
		return compile(t, sketch("^ a b c d e f $", nil), store, graph.WithOptions(options...)).Thread("t")
	}
	pausesAt := func(o outcome, node string, after bool) {
		t.Helper()
		equal(t, o.paused(t).Breakpoints, []graph.Breakpoint{{Node: node, After: after}})
	}
	pausesAt(ran(th(graph.WithPauseAfter("a", "b")).With(graph.WithPauseBefore("d", "e", "f")).Invoke(t.Context(), nil)), "a", true)
	pausesAt(ran(th().Resume(t.Context())), "d", false)
	pausesAt(ran(th().Resume(t.Context())), "e", false)
	ran(th().With(graph.WithPauseBefore()).Resume(t.Context())).done(t, "a b c d e f")
}

func TestStoredBreakpointFollowsARenamedNode(t *testing.T) {
	store := graph.WithCheckpointer(checkpoint.NewMemory())
	check(t, compile(t, sketch("^ a b $", nil), store).Thread("t").With(graph.WithPauseBefore("b")).Accept(t.Context(), nil))
	th := compile(t, sketch("^ a c $", nil), store, graph.WithRenamedNode("b", "c")).Thread("t")
	equal(t, ran(th.Resume(t.Context())).paused(t).Breakpoints, []graph.Breakpoint{{Node: "c"}})
}

func TestConcurrencyAndSendLimitsAreStored(t *testing.T) {
	for _, limit := range []graph.Option{graph.WithConcurrency(3), graph.WithSendLimit(3)} {
		synctest.Test(t, func(t *testing.T) {
			var c crowd
			th := reopener(t, sketch("^ s $", parts{"s": nests(compile(t, fanOut(9, does(c.work))))}))
			check(t, th().With(limit).Accept(t.Context(), nil))
			ran(th().Resume(t.Context())).done(t, "")
			equal(t, c.most, 3)
		})
	}
}

func TestSafeguardsOfAPackage(t *testing.T) {
	th := reopener(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return nil, fmt.Errorf("%w: %v", errBoom, maps.Collect(graph.Safeguards[int](ctx, "my/")))
	})}), graph.WithSafeguard("my/a", 1), graph.WithSafeguard("other", "x"))
	ran(th().With(graph.WithSafeguard("my/a", 2), graph.WithSafeguard("my/b", 3)).Invoke(t.Context(), nil)).failed(t, errBoom, "map[my/a:2 my/b:3]")
	ran(th().With(graph.WithSafeguard("my/a", nil)).Resume(t.Context())).failed(t, errBoom, "map[my/a:1 my/b:3]")
	ran(th().With(graph.WithSafeguard("my/b", "text")).Resume(t.Context())).failed(t, graph.ErrGraphChanged, "my/b")
	ran(th().With(graph.WithSafeguard("my/b", idle)).Resume(t.Context())).failed(t, graph.ErrInvalid, "cannot be stored")
}

func spendsACall(ctx context.Context) error {
	return errorOf(budget.Spend(ctx, budget.Amounts{budget.Calls: 1}))
}

func callCap(n int64) graph.Option { return budget.WithCaps(budget.Amounts{budget.Calls: n}) }

func TestCapHoldsAtAPlainResume(t *testing.T) {
	th := reopener(t, counting(50, spendsACall))
	check(t, th().With(callCap(3)).Accept(t.Context(), nil))
	equal(t, count.Get(ran(th().Resume(t.Context())).failed(t, budget.ErrExhausted)), 3)
	equal(t, count.Get(ran(th().With(callCap(5)).Resume(t.Context())).failed(t, budget.ErrExhausted)), 5)
	equal(t, count.Get(ran(th().Resume(t.Context())).failed(t, budget.ErrExhausted)), 5)
	equal(t, count.Get(ran(th().With(budget.WithoutCaps(budget.Calls)).Resume(t.Context())).done(t, "")), 50)
}

func TestCalledGraphIsUnderItsOwnCapsAndTheRuns(t *testing.T) {
	called := compile(t, counting(50, spendsACall)).With(callCap(3))
	th := newThread(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, _ state.Snapshot) (update state.Update, _ error) {
		for range 4 {
			out, err := called.Invoke(ctx, nil)
			wantError(t, err, budget.ErrExhausted)
			update = append(update, mark(fmt.Sprint(count.Get(out)))...)
		}
		return update, nil
	})}), callCap(7))
	ran(th.Invoke(t.Context(), nil)).done(t, "3 3 1 0")
}

func TestFaultyOptionEndsWithItsReplacement(t *testing.T) {
	g := compile(t, sketch("^ a $", nil))
	for _, pair := range [][2]graph.Option{
		{graph.WithStepLimit(0), graph.WithStepLimit(1)},
		{graph.WithStepLimit(0), graph.WithSafeguard(graph.StepLimitKey, nil)},
		{graph.WithSendLimit(-1), graph.WithSendLimit(1)},
		{graph.WithPauseBefore("typo"), graph.WithPauseBefore()},
	} {
		faulty := g.With(pair[0]).With(graph.WithName("other"))
		if _, err := faulty.Invoke(t.Context(), nil); err == nil {
			t.Error("a faulty option was accepted")
		}
		ran(faulty.With(pair[1]).Invoke(t.Context(), nil)).done(t, "a")
	}
}

func TestOptionActsWhereItIsGivenOrIsRefused(t *testing.T) {
	for name, option := range map[string]graph.Option{
		"WithCheckpointer": graph.WithCheckpointer(checkpoint.NewMemory()), "WithLease": graph.WithLease(1 << 40),
		"WithBusyWait": graph.WithBusyWait(1), "WithAbandon": graph.WithAbandon(), "WithSendLimit": graph.WithSendLimit(1),
	} {
		b := sketch("^ s $", parts{"s": nests(compile(t, sketch("^ a $", nil), option))})
		wantError(t, errorOf(b.Compile()), graph.ErrInvalid, name, `"s"`)
		check(t, errorOf(b.Compile(option)))
	}
	wrapped := 0
	sub := compile(t, sketch("^ a $", nil), graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error {
		wrapped++
		return next(ctx)
	}))
	g := compile(t, sketch("^ s n $", parts{"s": nests(sub), "n": does(invokes(sub))}))
	ran(g.Invoke(t.Context(), nil)).done(t, "a a")
	equal(t, wrapped, 2)
	ran(g.With(graph.WithCheck(func(graph.Topology) error { return errBoom })).Invoke(t.Context(), nil)).failed(t, errBoom)
}

func TestCalledGraphsOwnSendLimitHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		called := compile(t, fanOut(3, nests(compile(t, fanOut(3, does(c.work))))), graph.WithSendLimit(2))
		ran(compile(t, sketch("^ n $", parts{"n": does(invokes(called))})).Invoke(t.Context(), nil)).done(t, "")
		equal(t, []int{c.most, c.all}, []int{2, 9})
	})
}
