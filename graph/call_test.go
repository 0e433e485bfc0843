package graph_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// invokes calls g with the node's context, and adds g's path to its own.
func invokes(g *graph.Graph, input ...state.Write) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		out, err := g.Invoke(ctx, input)
		return mark(path.Get(out)...), err
	}
}

func asksItem(ctx context.Context, s state.Snapshot) (state.Update, error) {
	return asks(fmt.Sprint(item.Get(s)))(ctx, s)
}

// answerAll resumes th, answering one question at a time with its prompt in capitals.
func answerAll(t *testing.T, th func() *graph.Thread, o outcome) outcome {
	t.Helper()
	for range 200 {
		p, ok := errors.AsType[*graph.Paused](o.err)
		if !ok {
			return o
		}
		prompt := strings.Trim(string(p.Interrupts[0].Prompt), `"`)
		o = ran(th().Resume(t.Context(), reply(*p, 0, strings.ToUpper(prompt))))
	}
	t.Fatal("the run goes on pausing")
	return o
}

// eachProcess runs test twice: with one graph that has its thread cached, and with a
// new graph for each call.
func eachProcess(t *testing.T, test func(t *testing.T, open func(*graph.Builder, ...graph.Option) func() *graph.Thread)) {
	t.Run("cached", func(t *testing.T) {
		test(t, func(b *graph.Builder, options ...graph.Option) func() *graph.Thread {
			th := newThread(t, b, options...)
			return func() *graph.Thread { return th }
		})
	})
	t.Run("reloaded", func(t *testing.T) {
		test(t, func(b *graph.Builder, options ...graph.Option) func() *graph.Thread {
			return reopener(t, b, options...)
		})
	})
}

type opener = func(*graph.Builder, ...graph.Option) func() *graph.Thread

func TestCalledGraphPausesAndRepeatsNoStep(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		called := compile(t, sketch("^ a q b $", parts{"q": does(asks("x"))}))
		calls, counting := newTally()
		th := open(sketch("^ n $", parts{"n": does(invokes(called))}), counting)
		p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
		equal(t, p.Interrupts[0].Path, []string{"n"})
		ran(th().Resume(t.Context())).paused(t, "x")
		ran(th().Resume(t.Context(), reply(p, 0, "y"))).done(t, "a x=y b")
		equal(t, calls.calls, map[string]int{"n": 2, "n/a": 1, "n/q": 2, "n/b": 1})
	})
}

func TestGraphCalledInALoop(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		var keys []string
		called := compile(t, sketch("^ a q $", parts{"q": does(asksItem), "a": does(acts(func(ctx context.Context) error {
			keys = append(keys, taskOf(ctx).Key)
			return nil
		}))}))
		th := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (all state.Update, _ error) {
			for _, i := range []int{1, 2, 1} {
				update, err := invokes(called, item.Write(i))(ctx, s)
				if err != nil {
					return nil, err
				}
				all = append(all, update...)
			}
			return all, nil
		})}))
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "a 1=1 a 2=2 a 1=1")
		slices.Sort(keys)
		equal(t, []int{len(keys), len(slices.Compact(keys))}, []int{3, 3})
	})
}

func TestGraphsCalledInParallelKeepTheirOwnSteps(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		called := compile(t, sketch("^ a q $", parts{"a": does(saysItem), "q": does(asksItem)}))
		calls, counting := newTally()
		th := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			var group errgroup.Group
			results := make([][]string, 4)
			for i := range results {
				group.Go(func() error {
					out, err := called.Invoke(ctx, state.Update{item.Write(i)})
					results[i] = path.Get(out)[1:]
					return err
				})
			}
			err := group.Wait()
			return mark(slices.Concat(results...)...), err
		})}), counting)
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "0=0 1=1 2=2 3=3")
		equal(t, []int{calls.calls["n/a"], calls.calls["n/q"]}, []int{4, 8})
	})
}

func TestCallsThatAPauseCancelsGoOnLater(t *testing.T) {
	called := compile(t, sketch("^ a q $", parts{"q": does(asksItem)}))
	th := reopener(t, sketch("^ n $", parts{"n": does(acts(func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(2)
		for i := range 6 {
			group.Go(func() error { return errorOf(called.Invoke(ctx, state.Update{item.Write(i)})) })
		}
		return group.Wait()
	}))}))
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "n")
	replies, err := th().Replies(t.Context())
	check(t, err)
	equal(t, len(replies), 6)
}

func TestGraphCalledAHundredDeep(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		var g *graph.Graph
		var entered atomic.Int32
		b := sketch("^ a n $", parts{
			"a": does(func(context.Context, state.Snapshot) (state.Update, error) { entered.Add(1); return nil, nil }),
			"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				if item.Get(s) == 100 {
					return asks("x", "y")(ctx, s)
				}
				return invokes(g, item.Write(item.Get(s)+1))(ctx, s)
			}),
		})
		g = compile(t, b)
		th := open(b)
		o := ran(th().Invoke(t.Context(), nil))
		equal(t, len(o.paused(t, "x").Interrupts[0].Path), 100)
		tasks := stateOf(t, th()).Tasks
		deepest := th().InCall(g, tasks[len(tasks)-1].In)
		equal(t, item.Get(stateOf(t, deepest).Values), 100)
		check(t, deepest.Edit(t.Context(), mark("edited")))
		answerAll(t, th, o).done(t, "edited x=X y=Y")
		equal(t, entered.Load(), 101)

		check(t, deepest.Fork(t.Context(), 2))
		answerAll(t, th, ran(th().Resume(t.Context()))).done(t, "x=X y=Y")
		equal(t, entered.Load(), 101)
	})
}

func TestEndlessCallsAreAnError(t *testing.T) {
	var g *graph.Graph
	g = compile(t, only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return nil, errorOf(g.Invoke(ctx, nil))
	}))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "1000 deep")
}

func TestMiddlewareMayCallAGraph(t *testing.T) {
	guard := compile(t, sketch("^ guard $", nil))
	sub := compile(t, sketch("^ q $", parts{"q": does(asks("x"))}))
	th := reopener(t, sketch("^ a s $", parts{"s": nests(sub)}),
		graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
			if _, err := guard.Invoke(ctx, nil); err != nil {
				return nil, err
			}
			return next(ctx, s)
		}))
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "a x=X")
}

func TestRetriedCallerGoesOnFromTheFailedStep(t *testing.T) {
	for _, stored := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			called := compile(t, sketch("^ a b $, a c $", parts{"b": does(after(time.Second, failsFirst(2, says("b"))))}))
			calls, counting := newTally()
			b := sketch("^ n $", parts{"n": does(failsAfter(1, invokes(called)), graph.Retry(graph.RetryPolicy{Attempts: 4}))})
			invoke := compile(t, b, counting).Invoke
			if stored {
				invoke = newThread(t, b, counting).Invoke
			}
			ran(invoke(t.Context(), nil)).done(t, "a b c")
			equal(t, calls.calls, map[string]int{"n": 4, "n/a": 1, "n/b": 3, "n/c": 1})
		})
	}
}

// failsAfter is body, but for the first n times that body succeeds.
func failsAfter(n int32, body graph.NodeFunc) graph.NodeFunc {
	var successes atomic.Int32
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		update, err := body(ctx, s)
		if err == nil && successes.Add(1) <= n {
			err = errBoom
		}
		return update, err
	}
}

func TestCalledGraphThatCannotBeStored(t *testing.T) {
	hook := state.Value[func()]("hook")
	var keys []string
	effects := 0
	called := compile(t, sketch("^ a b $", parts{"b": does(failsFirst(1, says("b"))), "a": does(acts(func(ctx context.Context) error {
		keys = append(keys, taskOf(ctx).Key)
		return errorOf(graph.Once(ctx, "k", counts(&effects)))
	}))}, hook))
	th := reopener(t, sketch("^ n $", parts{"n": does(invokes(called, hook.Write(func() {})))}))
	ran(th().Invoke(t.Context(), nil)).failed(t, errBoom)
	ran(th().Resume(t.Context())).done(t, "a b")
	equal(t, keys, []string{keys[0], keys[0]})
	equal(t, effects, 1)

	asking := compile(t, sketch("^ q $", parts{"q": does(asks("x"))}, hook))
	swallows := acts(func(ctx context.Context) error { _, _ = asking.Invoke(ctx, nil); return nil })
	ran(newThread(t, sketch("^ n $", parts{"n": does(swallows)})).Invoke(t.Context(), nil)).failed(t, graph.ErrNoThread, "can be stored")
}

func TestCallsAreToldApartByInputThatCannotBeStored(t *testing.T) {
	type order struct{ id int }
	for _, stored := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			orders := state.Value[order]("order")
			called := compile(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				id, err := graph.Once(ctx, "k", func(context.Context) (int, error) { return orders.Get(s).id, nil })
				return state.Update{item.Write(id)}, err
			})}, orders))
			b := sketch("^ n $", parts{"n": does(failsAfter(1, acts(func(ctx context.Context) error {
				for i := range 2 { // The order differs from one attempt to the next, as a map's would.
					id := (i + taskOf(ctx).Attempt) % 2
					out, err := called.Invoke(ctx, state.Update{orders.Write(order{id})})
					check(t, err)
					equal(t, item.Get(out), id)
				}
				return nil
			})), graph.Retry(graph.RetryPolicy{}))})
			invoke := compile(t, b).Invoke
			if stored {
				invoke = newThread(t, b).Invoke
			}
			ran(invoke(t.Context(), nil)).done(t, "n")
		})
	}
}

func TestRetriedCallerGetsNoResultOfAnotherFunc(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := state.Value[func() int]("source")
		called := compile(t, sketch("^ a $", parts{"a": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return mark(fmt.Sprint(source.Get(s)())), nil
		})}, source))
		body := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			return invokes(called, source.Write(func() int { return taskOf(ctx).Attempt }))(ctx, s)
		}
		g := compile(t, sketch("^ n $", parts{"n": does(failsAfter(1, body), graph.Retry(graph.RetryPolicy{}))}))
		ran(g.Invoke(t.Context(), nil)).done(t, "2")
	})
}

func TestCalledGraphThatHasChanged(t *testing.T) {
	asking := parts{"q": does(asks("x")), "a": marked()}
	for name, c := range map[string]struct {
		name   string
		next   *graph.Builder
		option graph.Option
		want   string
	}{
		"a node added":       {"", sketch("^ a q b $", asking), nil, "a x=y b"},
		"a node renamed":     {"", sketch("^ a r $", parts{"r": does(asks("x"))}), graph.WithRenamedNode("q", "r"), "a x=y"},
		"named, and changed": {"g", sketch("^ z q $", parts{"q": does(asks("x"))}), nil, "a x=y"},
		"named, and unfit":   {"g", sketch("^ a $", nil), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			called := compile(t, sketch("^ a q $", asking), graph.WithName(c.name))
			th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				return invokes(called)(ctx, s)
			})}))
			p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
			old := called
			called = compile(t, c.next, graph.WithName(c.name), c.option)
			o := ran(th().Resume(t.Context(), reply(p, 0, "y")))
			if c.want == "" {
				o.failed(t, graph.ErrGraphChanged, `"q"`)
				called, c.want = old, "a x=y"
				o = ran(th().Resume(t.Context()))
			}
			o.done(t, c.want)
		})
	}
}

func TestPausedCallWithOtherInputFailsOnce(t *testing.T) {
	called := compile(t, sketch("^ q $", parts{"q": does(asksItem)}))
	next := 1
	th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return invokes(called, item.Write(next))(ctx, s)
	})}))
	p := ran(th().Invoke(t.Context(), nil)).paused(t, "1")
	next = 2
	ran(th().Resume(t.Context(), reply(p, 0, "y"))).failed(t, graph.ErrPromptChanged, "graph.Once")
	p = ran(th().Resume(t.Context())).paused(t, "2")
	ran(th().Resume(t.Context(), reply(p, 0, "z"))).done(t, "2=z")
}

func TestCallerCannotHideAPause(t *testing.T) {
	called := compile(t, sketch("^ a b $", nil), graph.WithPauseBefore("b"))
	th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		update, _ := invokes(called)(ctx, s)
		return update, nil
	})}))
	equal(t, ran(th().Invoke(t.Context(), nil)).paused(t).Breakpoints, []graph.Breakpoint{{Path: []string{"n"}, Node: "b"}})
	ran(th().Resume(t.Context())).done(t, "a b")
}

func TestLoopOverACalledStreamMayEmit(t *testing.T) {
	called := compile(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error { graph.Emit(ctx, "token"); return nil }))}))
	b := sketch("^ n $", parts{"n": does(acts(func(ctx context.Context) (last error) {
		for e, err := range called.Stream(ctx, nil) {
			if e.Kind == graph.Custom {
				graph.Emit(ctx, fmt.Sprint("heard ", e.Path, e.Data))
			}
			last = err
		}
		return last
	}))})
	events, o := drain(newThread(t, b).Stream(t.Context(), nil))
	o.done(t, "n")
	var got []string
	for _, e := range events {
		if e.Kind == graph.Custom || e.Kind == graph.RunEnd {
			got = append(got, fmt.Sprintf("%v %s %v", e.Path, e.Node, e.Data))
		}
	}
	equal(t, got, []string{"[n] a token", "[] n heard []token", "[]  <nil>"})
}

func TestLeavingACalledStreamEndsOnlyThatCall(t *testing.T) {
	called := compile(t, sketch("^ a b $", parts{"b": does(hangs)}))
	th := newThread(t, sketch("^ n z $", parts{"n": does(acts(func(ctx context.Context) error {
		for e := range called.Stream(ctx, nil) {
			if e.Node == "b" {
				break
			}
		}
		return nil
	}))}))
	ran(th.Invoke(t.Context(), nil)).done(t, "n z")
}

func TestStopReachesACalledGraph(t *testing.T) {
	stop := make(chan struct{})
	called := compile(t, sketch("^ a b $", parts{"a": does(acts(func(context.Context) error { close(stop); return nil }))}))
	th := reopener(t, sketch("^ n $", parts{"n": does(invokes(called), graph.OnError(graph.End, nil))}))
	ran(th().With(graph.WithStop(stop)).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
	equal(t, stateOf(t, th()).Status, checkpoint.Stopped)
	ran(th().Resume(t.Context())).done(t, "a b")
}

func TestDetachedGraphIsARunOfItsOwn(t *testing.T) {
	var inner graph.Task
	called := compile(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error { inner = taskOf(ctx); return nil }))}))
	calls, counting := newTally()
	var kept context.Context
	th := newThread(t, sketch("^ n $", parts{"n": does(acts(func(ctx context.Context) error {
		kept = context.WithoutCancel(ctx)
		return errorOf(called.Invoke(graph.Detach(ctx), nil))
	}))}), counting)
	ran(th.Invoke(t.Context(), nil)).done(t, "n")
	equal(t, calls.calls, map[string]int{"n": 1})
	equal(t, inner.Thread, "")
	ran(called.Invoke(kept, nil)).failed(t, graph.ErrInvalid, "graph.Detach")
	ran(called.Invoke(graph.Detach(kept), nil)).done(t, "a")
}

func TestNodeWaitsForAGraphThatItLeftRunning(t *testing.T) {
	entered := make(chan struct{})
	called := compile(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		close(entered)
		return hangs(ctx, s)
	})}))
	var left sync.WaitGroup
	var err error
	th := newThread(t, sketch("^ n $", parts{"n": does(acts(func(ctx context.Context) error {
		left.Go(func() { _, err = called.Invoke(ctx, nil) })
		<-entered
		return nil
	}))}))
	ran(th.Invoke(t.Context(), nil)).done(t, "n")
	left.Wait()
	wantError(t, err, context.Canceled, "has returned")
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestCallsThatCannotBeRepeatedHoldNoMemory(t *testing.T) {
	called := compile(t, sketch("^ a $", nil))
	g := compile(t, sketch("^ n $", parts{"n": does(acts(func(ctx context.Context) error {
		before := liveHeap()
		for i := range 10_000 {
			check(t, errorOf(called.Invoke(ctx, state.Update{item.Write(i)})))
		}
		if held := liveHeap() - before; held > 1<<20 {
			t.Errorf("10,000 finished calls hold %d bytes", held)
		}
		return nil
	}))}))
	ran(g.Invoke(t.Context(), nil)).done(t, "n")
}

func TestEndlessCallsOnAThreadAreAnError(t *testing.T) {
	var g *graph.Graph
	b := only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return nil, fmt.Errorf("calling: %w", errorOf(g.Invoke(ctx, nil)))
	})
	g = compile(t, b)
	th := reopener(t, b)
	ran(th().Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "1000 deep")
	equal(t, stateOf(t, th()).Code, "invalid")
}

func TestACallThatWasTriedUntilItWorkedIsNotTriedAgain(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		var charges atomic.Int32
		charge := acts(func(context.Context) error { charges.Add(1); return nil })
		pay := compile(t, sketch("^ pay $", parts{"pay": does(failsFirst(2, charge))}))
		th := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (_ state.Update, err error) {
			for err = errBoom; errors.Is(err, errBoom); {
				_, err = pay.Invoke(ctx, nil)
			}
			if err != nil {
				return nil, err
			}
			return asks("x")(ctx, s)
		})}))
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "x=X")
		equal(t, charges.Load(), 1)
	})
}

func TestAToleratedFailureShiftsNoLaterCall(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		tickets := 0
		draw := compile(t, sketch("^ draw $", parts{"draw": does(failsFirst(1, func(context.Context, state.Snapshot) (state.Update, error) {
			tickets++
			return mark(fmt.Sprint(tickets)), nil
		}))}))
		th := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			var got []string
			for i := range 3 {
				// A setting that is new each time makes it no other call.
				out, _ := draw.With(graph.WithSetting(10*taskOf(ctx).Attempt+i)).Invoke(ctx, nil)
				got = append(got, fmt.Sprint(path.Get(out)))
			}
			_, err := asks("x")(ctx, s)
			return mark(got...), err
		})}))
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "[] [1] [2]")
	})
}

func TestCallsThatAllFailedAreTriedAgainAfterTheirNodeHas(t *testing.T) {
	called := compile(t, sketch("^ a $", parts{"a": does(failsFirst(2, says("a")))}))
	th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		first, err := invokes(called)(ctx, s)
		second, later := invokes(called)(ctx, s)
		return append(first, second...), errors.Join(err, later)
	})}))
	ran(th().Invoke(t.Context(), nil)).failed(t, errBoom)
	ran(th().Resume(t.Context())).done(t, "a a")
}

func TestACallAtItsStepLimitGetsMoreOnlyAfterAFailure(t *testing.T) {
	endless := sketch("^ up", parts{"up": does(increment)}).AddConditionalEdges("up", until(5, "up"), "up", graph.End)
	called := compile(t, endless, graph.WithStepLimit(3))
	eachProcess(t, func(t *testing.T, open opener) {
		content := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			best, err := called.Invoke(ctx, nil)
			if !errors.Is(err, graph.ErrStepLimit) {
				return nil, errBoom
			}
			return asks(fmt.Sprint("best ", count.Get(best)))(ctx, s)
		})}))
		answerAll(t, content, ran(content().Invoke(t.Context(), nil))).done(t, "best 3=BEST 3")

		failing := open(sketch("^ n $", parts{"n": does(invokes(called))}))
		ran(failing().Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit)
		ran(failing().Resume(t.Context())).done(t, "")
	})
}

type language string

func TestCallsThatDifferInASettingKeepTheirOwnResults(t *testing.T) {
	translate := compile(t, sketch("^ say $", parts{"say": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		var update state.Update
		for _, l := range graph.Settings[language](ctx) {
			update = append(update, mark(string(l))...)
		}
		return update, nil
	})}))
	eachProcess(t, func(t *testing.T, open opener) {
		order := []language{"fr", "de"}
		th := open(sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			got := map[language][]string{}
			slices.Reverse(order) // as goroutines might come
			for _, l := range order {
				out, err := translate.With(graph.WithSetting(l)).Invoke(ctx, nil)
				if err != nil {
					return nil, err
				}
				got[l] = path.Get(out)
			}
			_, err := asks("x")(ctx, s)
			return mark(append(got["fr"], got["de"]...)...), err
		})}))
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "fr de")
	})
}

func TestACallWhoseSettingChangesStillGoesOn(t *testing.T) {
	called := compile(t, sketch("^ a q $", parts{"q": does(asks("x"))}))
	calls, counting := newTally()
	th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return invokes(called.With(graph.WithSetting(taskOf(ctx).Attempt)))(ctx, s)
	})}), counting)
	answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "a x=X")
	equal(t, calls.calls["n/a"], 1)
}

func TestAForkInsideACallIsNeverDroppedInSilence(t *testing.T) {
	called := compile(t, sketch("^ a b $", nil))
	tickets := 0
	th := newThread(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		tickets++
		return invokes(called, item.Write(tickets))(ctx, s)
	})}))
	ran(th.Invoke(t.Context(), nil)).done(t, "a b")
	check(t, th.InCall(called, "n").Fork(t.Context(), 2))
	ran(th.Resume(t.Context())).failed(t, graph.ErrPromptChanged, "forked")
	ran(th.Resume(t.Context())).done(t, "a b")
}

func TestATimeoutHidesNoChangedInput(t *testing.T) {
	called := compile(t, sketch("^ q $", parts{"q": does(asks("x"))}))
	varying := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return invokes(called, item.Write(taskOf(ctx).Attempt))(ctx, s)
	}
	th := newThread(t, sketch("^ n $", parts{"n": does(varying, graph.Timeout(time.Hour))}))
	p := ran(th.Invoke(t.Context(), nil)).paused(t, "x")
	ran(th.Resume(t.Context(), reply(p, 0, "yes"))).failed(t, graph.ErrPromptChanged)
}
