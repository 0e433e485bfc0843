package graph_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// drafting drafts "one two", and then asks.
func drafting(ctx context.Context, s state.Snapshot) (state.Update, error) {
	err := errors.Join(
		graph.Draft(ctx, "1", graph.Progress{Writes: mark("replaced")}),
		graph.Draft(ctx, "2", graph.Progress{Writes: mark("two"), Closing: mark("closed")}),
		graph.Draft(ctx, "1", graph.Progress{Writes: mark("one")}))
	if err != nil {
		return nil, err
	}
	return asks("x")(ctx, s)
}

func TestDraftIsShownUntilItsTaskEnds(t *testing.T) {
	node := does(drafting)
	sub := nests(compile(t, sketch("^ a d $", parts{"d": node})))
	for name, c := range map[string]struct {
		part   part
		before string
	}{
		"node":     {node, "p"},
		"subgraph": {sub, "p a"},
		"two deep": {nests(compile(t, sketch("^ b s $", parts{"s": sub}))), "p b a"},
	} {
		t.Run(name, func(t *testing.T) {
			eachProcess(t, func(t *testing.T, open opener) {
				th := open(sketch("^ p n $", parts{"n": c.part}))
				o := ran(th().Invoke(t.Context(), nil))
				wantPath(t, o.values, c.before+" one two")
				s := stateOf(t, th())
				wantPath(t, s.Values, c.before+" one two")
				wantPath(t, s.Committed, "p")
				wantPath(t, ran(th().Resume(t.Context())).values, c.before+" one two")

				o = ran(th().With(graph.WithAbandon()).Invoke(t.Context(), mark("new")))
				answerAll(t, th, o).done(t, c.before+" one two closed new "+c.before+" x=X")
			})
		})
	}
}

func TestExitKeepsTheDraftsOfWhatItDrops(t *testing.T) {
	sub := nests(compile(t, sketch("^ a d $", parts{"d": does(drafting)})))
	survivesCrashes(t, sketch("^ d $, ^ s $, ^ x", parts{"d": does(drafting), "s": sub, "x": leaves("x", graph.Goto(graph.Exit))}),
		"one two closed a one two closed x")
}

func TestDraftOfACalledGraphStaysInIt(t *testing.T) {
	called := compile(t, sketch("^ d $", parts{"d": does(drafting)}))
	th := reopener(t, sketch("^ n $", parts{"n": does(invokes(called))}))
	ran(th().Invoke(t.Context(), nil)).paused(t, "x")
	wantPath(t, stateOf(t, th()).Values, "")
	wantPath(t, stateOf(t, th().InCall(called, "n")).Values, "one two")
}

func TestFaultyDraft(t *testing.T) {
	for kind, w := range map[error]state.Write{state.ErrUnknownChannel: stray.Write(1), graph.ErrInvalid: graph.Goto("a")} {
		b := sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
			return graph.Draft(ctx, "k", graph.Progress{Closing: state.Update{w}})
		}))})
		ran(compile(t, b).Invoke(t.Context(), nil)).failed(t, kind)
		ran(newThread(t, b).Invoke(t.Context(), nil)).failed(t, kind)
	}
}

func TestMemoLastsBetweenAttemptsOfOneTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			n, other := graph.Memo[int](ctx, "k"), graph.Memo[int](graph.Scope(ctx, "s"), "k")
			*n++
			*other += 10
			if taskOf(ctx).Attempt < 3 {
				return nil, errBoom
			}
			return mark(fmt.Sprint(*n, "+", *other)), nil
		}
		retried := does(body, graph.Retry(graph.RetryPolicy{}))
		b := sketch("^ a b $", parts{"a": retried, "b": retried})
		ran(compile(t, b).Invoke(t.Context(), nil)).done(t, "3+30 3+30")
		ran(newThread(t, b).Invoke(t.Context(), nil)).done(t, "3+30 3+30")
	})
}

func TestMemoOutlastsAPauseButNotAnEdit(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		seen := graph.Memo[[]int](ctx, "seen")
		*seen = append(*seen, count.Get(s))
		_, err := asks("x", "y")(ctx, s)
		return mark(fmt.Sprint(*seen)), err
	})}))
	o := ran(th.Invoke(t.Context(), nil))
	check(t, th.Edit(t.Context(), state.Update{count.Write(7)}))
	answerAll(t, func() *graph.Thread { return th }, o).done(t, "[7 7]")
}

func TestHaltedNodeIsUnfinishedButHasNotFailed(t *testing.T) {
	stop, stages := make(chan struct{}), 0
	staged := does(acts(func(ctx context.Context) error {
		for i := range 3 {
			if err := graph.Halted(ctx); err != nil {
				return fmt.Errorf("before stage %d: %w", i, err)
			}
			check(t, errorOf(graph.Once(ctx, fmt.Sprint(i), counts(&stages))))
			if stages == 1 {
				close(stop)
			}
			stages += 10
		}
		return nil
	}), graph.Retry(graph.RetryPolicy{}), graph.OnError(graph.End, nil))
	th := reopener(t, sketch("^ s $", parts{"s": nests(compile(t, sketch("^ a $", parts{"a": staged})))}))
	ran(th().With(graph.WithStop(stop)).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
	s := stateOf(t, th())
	equal(t, fmt.Sprint(s.Status, " ", s.Code, " ", s.Tasks[1].Status), fmt.Sprint(checkpoint.Stopped, " stopped ready"))
	ran(th().Resume(t.Context())).done(t, "a")
	equal(t, stages%10, 3)
}

func TestErrorRouteKeepsDrafts(t *testing.T) {
	failing := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		if taskOf(ctx).Attempt > 1 {
			return nil, errBoom
		}
		return nil, errors.Join(errBoom,
			graph.Draft(ctx, "1", graph.Progress{Writes: mark("replaced")}),
			graph.Draft(ctx, "2", graph.Progress{Writes: mark("two"), Closing: mark("closed")}),
			graph.Draft(ctx, "1", graph.Progress{Writes: mark("one")}))
	}
	finishing := acts(func(ctx context.Context) error {
		return graph.Draft(ctx, "1", graph.Progress{Writes: mark("replaced")})
	})
	broken := does(acts(func(context.Context) error { return errBoom }))
	sub := nests(compile(t, sketch("^ a d $", parts{"d": does(failing)})))
	for name, c := range map[string]struct {
		part part
		kept string
	}{
		"node":                {does(failing), "p one two closed"},
		"retried":             {does(failing, graph.Retry(graph.RetryPolicy{})), "p one two closed"},
		"subgraph":            {sub, "p a one two closed"},
		"two deep":            {nests(compile(t, sketch("^ b s $", parts{"s": sub}))), "p b a one two closed"},
		"a later node fails":  {nests(compile(t, sketch("^ a d x $", parts{"d": does(finishing), "x": broken}))), "p a d"},
		"nothing was drafted": {nests(compile(t, sketch("^ a x $", parts{"x": broken}))), "p"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.part.options = append(c.part.options, graph.OnError("z", func(s state.Snapshot, _ error) state.Update {
					wantPath(t, s, c.kept)
					return mark("caught")
				}))
				b := sketch("^ p n $, p o $, z $", parts{"n": c.part})
				ran(compile(t, b).Invoke(t.Context(), nil)).done(t, c.kept+" caught o z")
				ran(newThread(t, b).Invoke(t.Context(), nil)).done(t, c.kept+" caught o z")
			})
		})
	}
}

func TestUpdateKeepsTheDraftsOfItsTask(t *testing.T) {
	th := reopener(t, sketch("^ d z $", parts{"d": does(drafting)}))
	ran(th().Invoke(t.Context(), nil)).paused(t, "x")
	check(t, th().Update(t.Context(), "d", mark("given")))
	ran(th().Resume(t.Context())).done(t, "one two closed given z")
}
