package graph_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func sleeps(d time.Duration) graph.NodeFunc {
	return acts(func(context.Context) error { time.Sleep(d); return nil })
}

// after runs body once d has passed.
func after(d time.Duration, body graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		time.Sleep(d)
		return body(ctx, s)
	}
}

func TestFailureCancelsSiblingsAndOutranksAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := newThread(t, sketch("^ ask $, ^ bad $, ^ fine $, ^ hung $",
			parts{"ask": does(asks("q")), "bad": does(after(time.Second, fails)), "hung": does(hangs)}))
		o := ran(th.Invoke(t.Context(), nil))
		equal(t, o.err.Error(), `node "bad": boom`)
		wantPath(t, o.values, "fine")
		s := stateOf(t, th)
		equal(t, s.Status, checkpoint.Failed)
		equal(t, standing(s.Tasks), []graph.TaskSummary{
			{Node: "ask", Status: graph.TaskWaiting, Attempts: 1},
			{Node: "bad", Status: graph.TaskFailed, Attempts: 1, Error: "boom"},
			{Node: "fine", Status: graph.TaskFinished},
			{Node: "hung", Status: graph.TaskReady, Attempts: 1},
		})
	})
}

func TestNodeErrorNamesTheInnermostNode(t *testing.T) {
	inner := compile(t, sketch("^ bad $", parts{"bad": does(fails, graph.Retry(graph.RetryPolicy{Attempts: 2, Delay: 1}))}))
	middle := compile(t, sketch("^ in $", parts{"in": nests(inner)}))
	_, err := compile(t, sketch("^ mid $", parts{"mid": nests(middle)})).Invoke(t.Context(), nil)
	e, ok := errors.AsType[*graph.NodeError](err)
	equal(t, ok, true)
	equal(t, []any{e.Path, e.Node, e.Attempt}, []any{[]string{"mid", "in"}, "bad", 2})
	equal(t, err.Error(), `node "bad" in "mid/in", attempt 2: boom`)
}

func TestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		g := compile(t, sketch("^ a $", parts{"a": does(hangs, graph.Timeout(time.Minute))}))
		ran(g.Invoke(t.Context(), nil)).failed(t, context.DeadlineExceeded, `node "a"`, "timed out after 1m0s")
		equal(t, time.Since(began), time.Minute)

		// Work that is finished is kept, even if it is late.
		g = compile(t, sketch("^ a b $", parts{"a": does(sleeps(time.Hour), graph.Timeout(time.Second))}))
		ran(g.Invoke(t.Context(), nil)).done(t, "a b")
	})
}

func TestTimeoutDoesNotCountTheWaitForAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work := acts(func(ctx context.Context) error { time.Sleep(2 * time.Second); return ctx.Err() })
		b := sketch("w $", parts{"w": does(work, graph.Timeout(3*time.Second), graph.Concurrency(1))})
		ran(compile(t, b.AddFanOut(graph.Start, sends("w", 3), "w")).Invoke(t.Context(), nil)).done(t, "w w w")
	})
}

func TestTimedOutSubgraphIsRetriedWhereverItsTimeRanOut(t *testing.T) {
	for name, slow := range map[string]graph.NodeFunc{
		"inside a node": acts(func(ctx context.Context) error {
			if taskOf(ctx).Attempt == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}),
		"between steps": sleeps(time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sub := compile(t, sketch("^ a b $", parts{"a": does(slow)}))
				g := compile(t, sketch("^ sub $", parts{"sub": nests(sub, graph.Timeout(time.Minute), graph.Retry(graph.RetryPolicy{}))}))
				ran(g.Invoke(t.Context(), nil)).done(t, "a b")
			})
		})
	}
}

func TestRetryBacksOffWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		policy := graph.RetryPolicy{Attempts: 80, Delay: time.Second, MaxDelay: 10 * time.Second}
		body := acts(func(context.Context) error { times = append(times, time.Now()); return errBoom })
		ran(compile(t, sketch("^ a $", parts{"a": does(body, graph.Retry(policy))})).Invoke(t.Context(), nil)).failed(t, errBoom, "attempt 80")
		full, distinct := time.Second, map[time.Duration]bool{}
		for i := 1; i < len(times); i++ {
			wait := times[i].Sub(times[i-1])
			if wait < full/2 || wait > full {
				t.Errorf("wait %d is %v, want %v to %v", i, wait, full/2, full)
			}
			full, distinct[wait] = min(2*full, policy.MaxDelay), true
		}
		if len(distinct) < 40 {
			t.Errorf("only %d of the waits differ", len(distinct))
		}
	})
}

func TestRetriedSubgraphGoesOnFromItsFailedStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, stored := range []bool{false, true} {
			calls, counting := newTally()
			sub := compile(t, sketch("^ a b $, a c $", parts{"b": does(after(time.Second, failsFirst(2, says("b"))))}))
			b := sketch("^ sub $", parts{"sub": nests(sub, graph.Retry(graph.RetryPolicy{}))})
			invoke := compile(t, b, counting).Invoke
			if stored {
				invoke = newThread(t, b, counting).Invoke
			}
			ran(invoke(t.Context(), nil)).done(t, "a b c")
			equal(t, calls.calls, map[string]int{"sub": 3, "sub/a": 1, "sub/b": 3, "sub/c": 1})
		}
	})
}

func TestResumeGrantsFreshRetries(t *testing.T) {
	open := reopener(t, sketch("^ a $", parts{"a": does(fails, graph.Retry(graph.RetryPolicy{Attempts: 2, Delay: 1}))}))
	ran(open().Invoke(t.Context(), nil)).failed(t, errBoom, "attempt 2")
	ran(open().Resume(t.Context())).failed(t, errBoom, "attempt 4")
}

func TestErrorRoute(t *testing.T) {
	note := func(_ state.Snapshot, err error) state.Update {
		if _, ok := errors.AsType[*graph.PanicError](err); ok {
			return mark("panic")
		}
		return mark(err.Error())
	}
	catch := graph.OnError("fix", note)
	for name, c := range map[string]struct {
		node part
		want string
	}{
		"success":       {marked(catch), "a next routed"},
		"failure":       {does(fails, catch), "boom fix"},
		"no writes":     {does(fails, graph.OnError("fix", nil)), "fix"},
		"retries first": {does(failsFirst(2, says("a")), catch, graph.Retry(graph.RetryPolicy{Delay: 1})), "a next routed"},
		"panic":         {does(acts(func(context.Context) error { panic("oh") }), catch), "panic fix"},
		"subgraph":      {nests(compile(t, sketch("^ x y $", parts{"y": does(fails)})), graph.OnError("fix", nil)), "fix"},
	} {
		t.Run(name, func(t *testing.T) {
			b := sketch("^ a next $, routed $, fix $", parts{"a": c.node}).AddConditionalEdges("a", always("routed"), "routed")
			ran(compile(t, b).Invoke(t.Context(), nil)).done(t, c.want)
		})
	}
}

func TestErrorRouteOutlastsASiblingsPause(t *testing.T) {
	calls, counting := newTally()
	open := reopener(t, sketch("^ a next $, ^ b $, fix $", parts{"a": does(fails, graph.OnError("fix", nil)), "b": does(asks("q"))}), counting)
	p := ran(open().Invoke(t.Context(), nil)).paused(t, "q")
	ran(open().Resume(t.Context(), reply(p, 0, "x"))).done(t, "q=x fix")
	equal(t, calls.calls["a"], 1)
}

func TestMistakesAreNeitherRetriedNorCaught(t *testing.T) {
	reads := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{count.Write(stray.Get(s))}, nil
	}
	for name, c := range map[string]struct {
		body graph.NodeFunc
		kind error
	}{
		"write":     {returns(stray.Write(1)), state.ErrUnknownChannel},
		"read":      {reads, state.ErrUnknownChannel},
		"route":     {returns(graph.Goto("nowhere")), graph.ErrUnknownNode},
		"no thread": {asks("q"), graph.ErrNoThread},
	} {
		t.Run(name, func(t *testing.T) {
			guards := []graph.NodeOption{graph.Retry(graph.RetryPolicy{Delay: 1}), graph.OnError(graph.End, nil)}
			calls, counting := newTally()
			sub := compile(t, sketch("^ a $", parts{"a": does(c.body, guards...)}))
			ran(compile(t, sketch("^ sub $", parts{"sub": nests(sub, guards...)}), counting).Invoke(t.Context(), nil)).failed(t, c.kind, `node "a"`)
			equal(t, calls.calls, map[string]int{"sub": 1, "sub/a": 1})
		})
	}
}

// A fuse calls its trigger when it is marshalled.
type fuse struct{ trigger func() }

func (f fuse) MarshalJSON() ([]byte, error) {
	if f.trigger != nil {
		f.trigger()
	}
	return []byte("0"), nil
}
func (*fuse) UnmarshalJSON([]byte) error { return nil }
func (fuse) Equal(fuse) bool             { return true }

// everyHook builds, for each place where the engine calls user code on behalf of
// node "a", a graph that calls trigger there. Its edges are chains.
func everyHook(chains string, trigger func()) map[string]*graph.Builder {
	folded := state.Reduced("folded", reducer.Func(func(_, next int) int { trigger(); return next }))
	fused := state.Value[fuse]("fused")
	return map[string]*graph.Builder{
		"node": sketch(chains, parts{"a": does(acts(func(context.Context) error { trigger(); return nil }))}),
		"router": sketch(chains, nil).
			AddConditionalEdges("a", func(state.Snapshot) string { trigger(); return graph.End }, graph.End),
		"reducer":   sketch(chains, parts{"a": does(returns(folded.Write(1)))}, folded),
		"marshaler": sketch(chains, parts{"a": does(returns(fused.Write(fuse{trigger})))}, fused),
		"retry filter": sketch(chains, parts{"a": does(failsFirst(1, says("a")),
			graph.Retry(graph.RetryPolicy{If: func(error) bool { trigger(); return false }}))}),
		"error writes": sketch(chains, parts{"a": does(failsFirst(1, says("a")),
			graph.OnError(graph.End, func(state.Snapshot, error) state.Update { trigger(); return nil }))}),
	}
}

// forEveryHook gives test a thread in which a hook calls trigger, the first time only.
func forEveryHook(t *testing.T, trigger func(), test func(*testing.T, *graph.Thread)) {
	for shape, chains := range map[string]string{"alone": "^ a $", "first": "^ a $, ^ b $", "last": "^ A $, ^ a $"} {
		for _, nested := range []bool{false, true} {
			for hook := range everyHook(chains, nil) {
				t.Run(hook+"/"+shape+map[bool]string{true: "/nested"}[nested], func(t *testing.T) {
					var fired atomic.Bool
					b := everyHook(chains, func() {
						if !fired.Swap(true) {
							trigger()
						}
					})[hook]
					if nested {
						b = sketch("^ sub $, ^ other $", parts{"sub": nests(compile(t, b))})
					}
					test(t, newThread(t, b))
				})
			}
		}
	}
}

func explode() { panic(errBoom) }

func TestPanicAnywhereIsAnErrorWithNodeAndStack(t *testing.T) {
	forEveryHook(t, explode, func(t *testing.T, th *graph.Thread) {
		defer func() {
			if v := recover(); v != nil {
				t.Fatalf("the panic reached the caller: %v", v)
			}
		}()
		_, err := th.Invoke(t.Context(), nil)
		wantError(t, err, errBoom, `"a"`, "graph_test.explode")
		_, ok := errors.AsType[*graph.PanicError](err)
		equal(t, ok, true)
		equal(t, stateOf(t, th).Status, checkpoint.Failed)
		check(t, ran(th.Resume(t.Context())).err)
	})
}

// Goexit, as from t.Fatal, either ends the caller too or is an error. It never
// passes for success, hangs, or keeps the thread busy.
func TestGoexitAnywhereLeavesTheThreadResumable(t *testing.T) {
	forEveryHook(t, runtime.Goexit, func(t *testing.T, th *graph.Thread) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			if _, err := th.Invoke(t.Context(), nil); err == nil {
				t.Error("the run succeeded")
			}
		}()
		<-ended
		check(t, ran(th.Resume(t.Context())).err)
	})
}

func TestPanicInMiddleware(t *testing.T) {
	g := compile(t, sketch("^ a $", nil), graph.WithMiddleware(func(context.Context, state.Snapshot, graph.NodeFunc) (state.Update, error) {
		panic(errBoom)
	}))
	ran(g.Invoke(t.Context(), nil)).failed(t, errBoom, `node "a"`, "TestPanicInMiddleware")
}

func TestGracefulStop(t *testing.T) {
	for _, nested := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			work := acts(func(ctx context.Context) error { time.Sleep(2 * time.Second); return ctx.Err() })
			b := sketch("w z $", parts{"w": does(work)}).AddFanOut(graph.Start, sends("w", 5), "w")
			prefix := ""
			if nested {
				b, prefix = sketch("^ sub $", parts{"sub": nests(compile(t, b), graph.OnError(graph.End, nil))}), "sub/"
			}
			calls, counting := newTally()
			open, stop := reopener(t, b, counting, graph.WithConcurrency(2)), make(chan struct{})
			time.AfterFunc(3*time.Second, func() { close(stop) })
			ran(open().With(graph.WithStop(stop)).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
			equal(t, calls.calls[prefix+"w"], 4)
			equal(t, stateOf(t, open()).Status, checkpoint.Stopped)
			ran(open().Resume(t.Context())).done(t, "w w w w w z")
			equal(t, calls.calls[prefix+"w"], 5)
		})
	}
}

func TestStopEndsABackOffButNotALastStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopSoon := func() graph.Option {
			stop := make(chan struct{})
			time.AfterFunc(time.Second, func() { close(stop) })
			return graph.WithStop(stop)
		}
		began := time.Now()
		b := sketch("^ a $", parts{"a": does(fails, graph.Retry(graph.RetryPolicy{Delay: time.Hour}))})
		ran(compile(t, b, stopSoon()).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
		equal(t, time.Since(began), time.Second)
		ran(compile(t, sketch("^ a $", parts{"a": does(sleeps(time.Minute))}), stopSoon()).Invoke(t.Context(), nil)).done(t, "a")
	})
}

func TestCancellationCarriesItsCauseAndIsNotCaught(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	body := acts(func(context.Context) error { cancel(errBoom); return errors.New("connection closed") })
	th := newThread(t, sketch("^ a $", parts{"a": does(body, graph.OnError(graph.End, nil), graph.Retry(graph.RetryPolicy{}))}))
	o := ran(th.Invoke(ctx, nil))
	o.failed(t, context.Canceled, "connection closed")
	o.failed(t, errBoom)
	equal(t, stateOf(t, th).Status, checkpoint.Stopped)

	calls, counting := newTally()
	ran(compile(t, sketch("^ a $", nil), counting).Invoke(ctx, nil)).failed(t, context.Canceled)
	equal(t, len(calls.calls), 0)
}

// An inner run's end is the node's own failure, whatever kind of error it was there.
func TestFailureOfARunThatANodeStartedIsTheNodes(t *testing.T) {
	stop := make(chan struct{})
	close(stop)
	stopped := compile(t, sketch("^ x $", nil), graph.WithStop(stop))
	th := newThread(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error { return ran(stopped.Invoke(ctx, nil)).err }))}))
	ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrStopped, `node "a"`)
	equal(t, stateOf(t, th).Status, checkpoint.Failed)
}

func TestMistakeInARunThatANodeStartedCanBeCaught(t *testing.T) {
	faulty := compile(t, sketch("^ x $", parts{"x": does(returns(stray.Write(1)))}))
	starts := does(acts(func(ctx context.Context) error { return errorOf(faulty.Invoke(ctx, nil)) }), graph.OnError("fix", nil))
	ran(compile(t, sketch("^ a $, fix $", parts{"a": starts})).Invoke(t.Context(), nil)).done(t, "fix")
}

// standing leaves out of each task its IDs and times, which differ from run to run.
func standing(tasks []graph.TaskSummary) (kept []graph.TaskSummary) {
	for _, t := range tasks {
		kept = append(kept, graph.TaskSummary{Path: t.Path, Node: t.Node, Status: t.Status, Attempts: t.Attempts, Error: t.Error, Ran: t.Ran})
	}
	return kept
}

type pointerError struct{ text string }

func (e *pointerError) Error() string { return e.text }

func TestANilPointerAsAnErrorFailsItsNode(t *testing.T) {
	b := sketch("^ n $", parts{"n": does(acts(func(context.Context) error { return (*pointerError)(nil) }))})
	_, err := newThread(t, b).Invoke(t.Context(), nil)
	expect.Contains(t, err.Error(), `node "n": it returned a nil *graph_test.pointerError`)
}

func TestAbandoningGetsPastAWriteThatItsReducerPanicsAt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		firsts := state.Reduced("firsts", reducer.Func(func(old, more []int) []int { return append(old, more[0]) }))
		writesItems := func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{firsts.Write([]int{1}), firsts.Write(make([]int, item.Get(s))), path.Write([]string{"a"})}, nil
		}
		b := sketch("^ a $, ^ b $", parts{"a": does(writesItems), "b": does(inAnHour(failsFirst(1, says("b"))))}, firsts)
		th := reopener(t, b, graph.WithAbandon())
		ran(th().Invoke(t.Context(), state.Update{firsts.Write([]int{7})})).failed(t, errBoom)
		s := ran(th().Invoke(t.Context(), state.Update{item.Write(1)})).done(t, "a a b")
		equal(t, firsts.Get(s), []int{7, 1, 1, 0})
	})
}
