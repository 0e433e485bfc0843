package graph_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// twoDeep is "p s z", where s is "a t", and t is "b q c" and asks in q.
func twoDeep(t *testing.T) *graph.Builder {
	inner := compile(t, sketch("^ b q c $", parts{"q": does(asks("x"))}))
	return sketch("^ p s z $", parts{"s": nests(compile(t, sketch("^ a t $", parts{"t": nests(inner)})))})
}

// pathsOf returns path at each of a graph's checkpoints, oldest first.
func pathsOf(t *testing.T, th *graph.Thread) (paths []string) {
	t.Helper()
	for _, c := range historyOf(t, th) {
		s, err := th.StateAt(t.Context(), c.ID)
		check(t, err)
		paths = append(paths, strings.Join(path.Get(s), " "))
	}
	return paths
}

func TestInReadsASubgraphRunningAndFinished(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(twoDeep(t))
		p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
		inner := stateOf(t, th().In("s", "t"))
		wantPath(t, inner.Values, "p a b")
		equal(t, inner.Next, []string{"q"})
		equal(t, inner.Interrupts, p.Interrupts)
		equal(t, len(historyOf(t, th())), 2)

		ran(th().Resume(t.Context(), reply(p, 0, "y"))).done(t, "p a b x=y c z")
		equal(t, pathsOf(t, th().In("s").In("t")), []string{"p a", "p a b", "p a b x=y", "p a b x=y c"})
		equal(t, pathsOf(t, th().In("s")), []string{"p", "p a", "p a b x=y c"})
		values, err := th().StoredThread.In("s", "t").Values(t.Context(), 2)
		check(t, err)
		equal(t, string(values["path"]), `["p","a","b"]`)
		asked := historyOf(t, th().In("s", "t"))[2].Tasks[0]
		equal(t, fmt.Sprint(asked.Node, asked.Attempts, asked.Ending), fmt.Sprint("q", 2, "finished"))

		wantError(t, errorOf(th().In("p").State(t.Context())), checkpoint.ErrNotFound, `"p"`)
		wantError(t, errorOf(th().In("s").Resume(t.Context())), graph.ErrInvalid, "without In")
		refused(t, th(), graph.ErrInvalid, func() error { return th().In("s").Edit(t.Context(), mark("late")) }, "Fork")
	})
}

func TestEditAtEachDepth(t *testing.T) {
	for inside, want := range map[string]string{"": "p e a b x=X c z", "s": "p a e b x=X c z", "s t": "p a b e x=X c z"} {
		eachProcess(t, func(t *testing.T, open opener) {
			th := open(twoDeep(t))
			o := ran(th().Invoke(t.Context(), nil))
			edited := th().In(strings.Fields(inside)...)
			check(t, edited.Edit(t.Context(), mark("e"), graph.By("ann")))
			history := historyOf(t, edited)
			equal(t, history[len(history)-1].By, "ann")
			wantPath(t, stateOf(t, th().In("s", "t")).Values, strings.TrimSuffix(want, " x=X c z"))
			answerAll(t, th, o).done(t, want)
			paths := pathsOf(t, th().In("s", "t"))
			equal(t, []string{paths[1], paths[len(paths)-1] + " z"}, []string{"p a b", want})

			// A fork from after the edit keeps the steps before it as they were.
			check(t, th().In("s", "t").Fork(t.Context(), 3))
			equal(t, pathsOf(t, th().In("s", "t"))[1:], paths[1:3])
			answerAll(t, th, ran(th().Resume(t.Context()))).done(t, want)
		})
	}
}

func TestUpdateInsideASubgraph(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(twoDeep(t))
		ran(th().Invoke(t.Context(), nil)).paused(t, "x")
		check(t, th().In("s", "t").Update(t.Context(), "q", mark("given")))
		equal(t, stateOf(t, th()).Status, checkpoint.Stopped)
		check(t, th().In("s", "t").Update(t.Context(), "c", mark("last")))
		ran(th().Resume(t.Context())).done(t, "p a b given last z")
	})
}

func TestForkInsideASubgraph(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		calls, counting := newTally()
		th := open(twoDeep(t), counting)
		p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
		check(t, th().In("s", "t").Fork(t.Context(), 1))
		wantError(t, th().Answer(t.Context(), reply(p, 0, "old")), graph.ErrUnknownInterrupt)
		answerAll(t, th, ran(th().Resume(t.Context()))).done(t, "p a b x=X c z")

		check(t, th().In("s", "t").Fork(t.Context(), 3))
		check(t, th().In("s", "t").Edit(t.Context(), mark("e")))
		check(t, errorOf(th().Prune(t.Context(), graph.Retention{Count: 1})))
		ran(th().Resume(t.Context())).done(t, "p a b x=X e c z")
		equal(t, []int{calls.calls["p"], calls.calls["s/a"], calls.calls["s/t/b"], calls.calls["s/t/c"]}, []int{1, 1, 2, 2})
	})
}

func TestInTellsSendsApartByID(t *testing.T) {
	sub := compile(t, sketch("^ a q $", parts{"q": does(asksItem)}))
	th := reopener(t, fanOut(2, nests(sub)))
	ran(th().Invoke(t.Context(), nil)).paused(t, "0", "1")
	wantError(t, errorOf(th().In("w").State(t.Context())), graph.ErrInvalid, "2 graphs")
	second := th().In(stateOf(t, th()).Tasks[2].Inner[0].ID)
	equal(t, item.Get(stateOf(t, second).Values), 1)
	check(t, second.Update(t.Context(), "q", mark("given")))
	answerAll(t, th, ran(th().Resume(t.Context()))).done(t, "a 0=0 a given")
	check(t, second.Fork(t.Context(), 2))
	answerAll(t, th, ran(th().Resume(t.Context()))).done(t, "a 0=0 a 1=1")
}

func TestInCall(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		called := compile(t, twoDeep(t))
		th := open(sketch("^ n $", parts{"n": does(invokes(called, path.Write([]string{"in"})))}))
		o := ran(th().Invoke(t.Context(), nil))
		wantError(t, errorOf(th().In("n").State(t.Context())), graph.ErrInvalid, "InCall")
		check(t, th().InCall(called, "n").Edit(t.Context(), mark("e")))
		check(t, th().InCall(called, "n", "s", "t").Edit(t.Context(), mark("f")))
		answerAll(t, th, o).done(t, "in p e a b f x=X c z")
		wantPath(t, stateOf(t, th().InCall(called, "n", "s")).Values, "in p e a b f x=X c")
		check(t, th().InCall(called, "n", "s", "t").Fork(t.Context(), 2))
		check(t, th().InCall(called, "n", "s", "t").Update(t.Context(), "q", mark("given")))
		ran(th().Resume(t.Context())).done(t, "in p a b given c z")
	})
}

func TestPruneKeepsASubgraphUnderWayAndDropsOldOnes(t *testing.T) {
	th := reopener(t, twoDeep(t))
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "p a b x=X c z")
	old := historyOf(t, th())[2].Tasks[0].Inner[0].ID
	o := ran(th().Invoke(t.Context(), state.Update{path.Replace(nil)}))
	check(t, th().Edit(t.Context(), mark("e")))
	check(t, errorOf(th().Prune(t.Context(), graph.Retention{Count: 1})))
	wantError(t, errorOf(th().In(old).State(t.Context())), checkpoint.ErrNotFound)
	// The state that this step was told against has gone.
	wantError(t, errorOf(th().In("s").StateAt(t.Context(), 2)), checkpoint.ErrNotFound, "pruned")
	wantPath(t, stateOf(t, th().In("s", "t")).Values, "p e a b")
	answerAll(t, th, o).done(t, "p e a b x=X c z")
}

func TestSubgraphThatAForkDroppedIsNotReadAgainstTheFork(t *testing.T) {
	th := reopener(t, twoDeep(t))
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "p a b x=X c z")
	ran(th().Invoke(t.Context(), nil)).paused(t, "x")
	dropped := th().In(stateOf(t, th()).Tasks[0].Inner[0].ID)
	check(t, th().Fork(t.Context(), 2))
	wantPath(t, stateOf(t, dropped).Values, "p a b x=X c z p a")
	check(t, errorOf(th().Prune(t.Context(), graph.Retention{Count: 1})))
	wantError(t, errorOf(dropped.State(t.Context())), checkpoint.ErrNotFound, "pruned")
}

func TestMigrationReachesIntoASubgraph(t *testing.T) {
	before := state.Reduced("log", reducer.Append[int]())
	now := state.Reduced("journal", reducer.Append[string]())
	build := func(store checkpoint.Store, log state.AnyChannel, write func(int) state.Write, sub string, options ...graph.Option) *graph.Thread {
		inner := compile(t, sketch("^ b q c $", parts{"b": does(returns(write(3))), "q": does(asks("x")), "c": does(returns(write(4)))}, log))
		middle := compile(t, sketch("^ a t $", parts{"a": does(returns(write(2))), "t": nests(inner)}, log))
		b := sketch("^ p "+sub+" $", parts{"p": does(returns(write(1))), sub: nests(middle)}, log)
		return compile(t, b, graph.WithCheckpointer(store), graph.WithOptions(options...)).Thread("t")
	}
	write := func(n int) state.Write { return now.Write([]string{fmt.Sprint(n)}) }
	changes := map[string]func(*graph.Thread) error{
		"1234":  func(*graph.Thread) error { return nil },
		"19234": func(th *graph.Thread) error { return th.Edit(t.Context(), state.Update{write(9)}) },
		"12934": func(th *graph.Thread) error { return th.In("renamed").Edit(t.Context(), state.Update{write(9)}) },
		"12394": func(th *graph.Thread) error { return th.In("s", "t").Edit(t.Context(), state.Update{write(9)}) },
		"1234 ": func(th *graph.Thread) error { return th.In("s", "t").Fork(t.Context(), 1) },
	}
	for want, change := range changes {
		t.Run(want, func(t *testing.T) {
			store := checkpoint.NewMemory()
			ran(build(store, before, func(n int) state.Write { return before.Write([]int{n}) }, "s").Invoke(t.Context(), nil)).paused(t, "x")
			th := func() *graph.Thread {
				return build(store, now, write, "renamed", graph.WithRenamedNode("s", "renamed"),
					graph.WithMigratedChannel("log", now, func(old []int) ([]string, error) {
						return strings.Fields(strings.Trim(fmt.Sprint(old), "[]")), nil
					}))
			}
			equal(t, now.Get(stateOf(t, th().In("s", "t")).Values), []string{"1", "2", "3"})
			check(t, change(th()))
			out := answerAll(t, th, ran(th().Resume(t.Context()))).done(t, "x=X")
			want = strings.TrimSpace(want)
			equal(t, strings.Join(now.Get(out), ""), want)
			equal(t, strings.Join(now.Get(stateOf(t, th()).Values), ""), want)
			equal(t, strings.Join(now.Get(stateOf(t, th().In("renamed", "t")).Values), ""), want)
		})
	}
}

func TestNewReducerDoesNotRewriteASubgraphsSteps(t *testing.T) {
	store := checkpoint.NewMemory()
	release := func(r reducer.Reducer[int]) *graph.Thread {
		sum := state.Reduced("sum", r)
		sub := compile(t, sketch("^ a b c $", parts{"a": does(returns(sum.Write(10))), "b": does(returns(sum.Write(5))),
			"c": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
				return mark(fmt.Sprint(sum.Get(s))), nil
			}),
		}, sum), graph.WithPauseBefore("c"))
		return compile(t, sketch("^ s $", parts{"s": nests(sub)}), graph.WithCheckpointer(store)).Thread("t")
	}
	ran(release(reducer.Sum[int]()).Invoke(t.Context(), nil)).paused(t)
	ran(release(reducer.Max[int]()).Resume(t.Context())).done(t, "15")
}

// A large result of a subgraph is not stored again by the graphs around it.
func TestLargeResultOfAnInnerSubgraphOutlastsForksAndPrunes(t *testing.T) {
	large := strings.Repeat("x", 40<<10)
	inner := compile(t, sketch("^ a b $", parts{"a": does(says(large)), "b": does(returns(path.Write([]string{"b"}), total.Write(2)))}))
	middle := compile(t, sketch("^ u $", parts{"u": nests(inner)}))
	outer := compile(t, sketch("^ t q $", parts{"t": nests(middle), "q": does(asks("x"))}))
	want := "p " + large + " b x=X"
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(sketch("^ p s $", parts{"s": nests(outer)}))
		equal(t, total.Get(answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, want)), 2)
		equal(t, len(historyOf(t, th().In("s"))[1].Tasks[0].Writes), 3)
		check(t, th().In("s").Fork(t.Context(), 2))
		check(t, errorOf(th().Prune(t.Context(), graph.Retention{Count: 1})))
		check(t, th().Edit(t.Context(), state.Update{total.Write(1)}))
		equal(t, total.Get(answerAll(t, th, ran(th().Resume(t.Context()))).done(t, want)), 3)
		wantPath(t, stateOf(t, th()).Values, want)
	})
}
