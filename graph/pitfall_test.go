package graph_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestPitfallJoinOfUnevenBranchesRunsOnce(t *testing.T) {
	const chains = "^ a j $, ^ b c j"
	ran(compile(t, sketch(chains, nil)).Invoke(t.Context(), nil)).done(t, "a b c j")
	ran(compile(t, sketch(chains, parts{"j": marked(graph.EachArrival())})).Invoke(t.Context(), nil)).done(t, "a b c j j")
}

func TestPitfallJoinWithASkippedSource(t *testing.T) {
	plain := sketch("a c d $, b c", nil).AddConditionalEdges(graph.Start, always("a"), "a", "b")
	ran(compile(t, plain).Invoke(t.Context(), nil)).done(t, "a c d")
	strict := sketch("a, b, c d $", nil).AddConditionalEdges(graph.Start, always("a"), "a", "b").AddJoin([]string{"a", "b"}, "c")
	ran(compile(t, strict).Invoke(t.Context(), nil)).failed(t, graph.ErrIncompleteJoin, `waits for "b"`)
}

func TestPitfallJoinInALoopNeedsNoPadding(t *testing.T) {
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

func TestPitfallRoutingGotoAddsToAStaticEdge(t *testing.T) {
	body := returns(graph.Goto("c"))
	g := compile(t, sketch("^ a b $, c $", parts{"a": does(body, graph.Targets("c"))}))
	ran(g.Invoke(t.Context(), nil)).done(t, "b c")
	equal(t, g.Topology().Edges[1:3], []graph.Edge{{From: "a", To: "b", Kind: graph.PlainEdge}, {From: "a", To: "c", Kind: graph.ConditionalEdge}})
	g = compile(t, sketch("^ a b c $", parts{"a": does(body)}))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrUnknownNode, `"c"`, "graph.Targets")
}

func TestPitfallRoutingIsRetriedAfterTheRouterFails(t *testing.T) {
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

func TestPitfallSuperstepBarrier(t *testing.T) {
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

func TestPitfallReducerSeesOnlyASubgraphsWrites(t *testing.T) {
	middle := compile(t, sketch("^ inner $", parts{"inner": nests(compile(t, sketch("^ y $", nil)))}))
	events, o := drain(compile(t, sketch("^ middle $", parts{"middle": nests(middle)})).Stream(t.Context(), mark("x")))
	o.done(t, "x y")
	var updates []state.Update
	for _, e := range events {
		if e.Kind == graph.TaskEnd {
			updates = append(updates, e.Update)
		}
	}
	equal(t, updates, []state.Update{mark("y"), mark("y"), mark("y")})
}

func TestPitfallReducerCanBeBypassedAndZeroIsAWrite(t *testing.T) {
	flag := state.Value[bool]("flag")
	reset := returns(path.Replace(nil), count.Write(0), flag.Write(false))
	open := reopener(t, sketch("^ a b reset z $", parts{"reset": does(reset)}, flag))
	ran(open().Invoke(t.Context(), state.Update{count.Write(7), flag.Write(true), item.Write(3)})).done(t, "z")
	equal(t, stateOf(t, open()).Values, state.NewSnapshot(path.Write([]string{"z"}), item.Write(3)))
}

func TestPitfallReducerWriteToAnUndeclaredChannel(t *testing.T) {
	_, err := sketch("^ a $", parts{"a": marked(graph.Writes(stray))}).Compile()
	wantError(t, err, state.ErrUnknownChannel, `"a"`, `"stray"`)
	twin := state.Value[int]("count")
	ran(compile(t, sketch("^ a $", parts{"a": does(returns(twin.Write(1)))})).Invoke(t.Context(), nil)).
		failed(t, state.ErrUnknownChannel, `node "a"`, `"count" is another handle`)
	ran(compile(t, sketch("^ a $", nil)).Invoke(t.Context(), state.Update{stray.Write(1)})).
		failed(t, state.ErrUnknownChannel, "the input", `"stray"`)
}

func TestPitfallInterruptsInParallelGetTheirOwnAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var firstIDs []string
		for seed := range uint64(5) {
			r := rand.New(rand.NewPCG(seed, 0))
			delays := r.Perm(3)
			open := reopener(t, sketch("call $", parts{"call": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				time.Sleep(time.Duration(delays[item.Get(s)]) * time.Second)
				answer, err := word.Ask(ctx, "same")
				return mark(fmt.Sprint(item.Get(s), answer)), err
			})}).AddFanOut(graph.Start, sends("call", 3), "call"))
			p := ran(open().Invoke(t.Context(), nil)).paused(t, "same", "same", "same")
			ids := []string{p.Interrupts[0].ID, p.Interrupts[1].ID, p.Interrupts[2].ID}
			if seed == 0 {
				firstIDs = ids
			}
			equal(t, ids, firstIDs)
			equal(t, ran(open().Resume(t.Context(), reply(p, 2, "c"))).paused(t, "same", "same").Interrupts, p.Interrupts[:2])
			equal(t, ran(open().Resume(t.Context(), reply(p, 1, "b"))).paused(t, "same").Interrupts, p.Interrupts[:1])
			ran(open().Resume(t.Context(), reply(p, 0, "a"))).done(t, "0a 1b 2c")
		}
	})
}

func TestPitfallInterruptAnswerThatMatchesNothing(t *testing.T) {
	ctx := t.Context()
	g := compile(t, sketch("^ a $", parts{"a": does(asks("q"))}), graph.WithCheckpointer(checkpoint.NewMemory()))
	mine, other := g.Thread("mine"), g.Thread("other")
	p, foreign := ran(mine.Invoke(ctx, nil)).paused(t, "q"), reply(ran(other.Invoke(ctx, nil)).paused(t, "q"), 0, "x")
	refuses := func(answers ...graph.Answer) {
		t.Helper()
		refused(t, mine, graph.ErrUnknownInterrupt, func() error { return ran(mine.Resume(ctx, answers...)).err })
	}
	refuses(word.Answer("unknown", "x"))
	refuses(word.Answer("", "x"))
	refuses(foreign)
	refuses(reply(p, 0, "good"), foreign)
	ran(mine.Resume(ctx, reply(p, 0, "x"))).done(t, "q=x")
	refuses(foreign)
}

func TestPitfallInterruptIsNotAFailure(t *testing.T) {
	for name, handle := range map[string]func(error) error{
		"returned": func(err error) error { return err },
		"wrapped":  func(err error) error { return fmt.Errorf("tool: %w", err) },
		"replaced": func(error) error { return errBoom },
		"dropped":  func(error) error { return nil },
		"panicked": func(err error) error { panic(err) },
	} {
		t.Run(name, func(t *testing.T) {
			guards := []graph.NodeOption{graph.Retry(graph.RetryPolicy{Delay: 1}), graph.OnError("fallback", nil)}
			body := acts(func(ctx context.Context) error {
				if _, err := word.Ask(ctx, "q"); err != nil {
					return handle(err)
				}
				return nil
			})
			calls, counting := newTally()
			sub := compile(t, sketch("^ a $, fallback $", parts{"a": does(body, guards...)}))
			th := newThread(t, sketch("^ sub $, fallback $", parts{"sub": nests(sub, guards...)}), counting)
			o := ran(th.Invoke(t.Context(), nil))
			p := o.paused(t, "q")
			wantPath(t, o.values, "")
			equal(t, calls.calls, map[string]int{"sub": 1, "sub/a": 1})
			ran(th.Resume(t.Context(), reply(p, 0, "x"))).done(t, "a")
		})
	}
}

func TestPitfallInterruptIsStoredBeforeItIsReported(t *testing.T) {
	sub := compile(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	open := reopener(t, sketch("^ sub $", parts{"sub": nests(sub)}))
	reports := 0
	for e := range open().Stream(t.Context(), nil) {
		if len(e.Interrupts) > 0 {
			reports++
			equal(t, stateOf(t, open()).Interrupts, e.Interrupts)
		}
	}
	equal(t, reports, 2)
}

func TestPitfallDoubleResume(t *testing.T) {
	var effects atomic.Int32
	act := acts(func(ctx context.Context) error {
		_, err := word.Ask(ctx, "q")
		if err == nil {
			effects.Add(1)
		}
		return err
	})
	ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(act)}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "q")
	ran(open().Resume(ctx, reply(p, 0, "yes"), reply(p, 0, "no"))).failed(t, graph.ErrAnswerConflict)

	var group sync.WaitGroup
	var winners atomic.Int32
	for range 8 {
		th := open()
		group.Go(func() {
			if _, err := th.Resume(ctx, reply(p, 0, "yes")); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, graph.ErrAnswered) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	_, err := open().Resume(ctx, reply(p, 0, "yes"))
	wantError(t, err, graph.ErrAnswered)
	equal(t, errors.Is(err, graph.ErrAnswerConflict), false)
	ran(open().Resume(ctx, reply(p, 0, "no"))).failed(t, graph.ErrAnswerConflict)
	equal(t, []int32{winners.Load(), effects.Load()}, []int32{1, 1})
}

func TestPitfallStepLimitDefault(t *testing.T) {
	th := newThread(t, sketch("^ a", parts{"a": does(increment)}).AddConditionalEdges("a", until(300, "a"), "a", graph.End))
	equal(t, count.Get(ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrStepLimit, "WithStepLimit")), 101)
	equal(t, count.Get(ran(th.With(graph.WithStepLimit(199)).Resume(t.Context())).done(t, "")), 300)

	chain := "^"
	for i := range 500 {
		chain += fmt.Sprint(" n", i)
	}
	check(t, ran(compile(t, sketch(chain+" $", nil)).Invoke(t.Context(), nil)).err)
}

func TestPitfallDataRace(t *testing.T) {
	table := state.Reduced("table", reducer.Merge[string, []int]())
	scribble := func(s state.Snapshot, n int) error {
		longer := append(path.Get(s), fmt.Sprint("scribble", n))
		rows := map[string][]int{}
		for key, row := range table.Get(s) {
			rows[key] = append(row, n)
		}
		runtime.Gosched()
		for _, row := range rows {
			if !slices.Equal(row, []int{0, n}) || longer[len(longer)-1] != fmt.Sprint("scribble", n) {
				return errors.New("another reader overwrote an append")
			}
		}
		return nil
	}
	work := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		row := map[string][]int{fmt.Sprint(count.Get(s), item.Get(s)): make([]int, 1, 8)}
		return append(mark("w"), table.Write(row)), scribble(s, item.Get(s))
	}
	b := sketch("^ a, w z", parts{"a": does(increment), "w": does(work), "z": does(returns())}, table).
		AddFanOut("a", sends("w", 8), "w").AddConditionalEdges("z", until(6, "a"), "a", graph.End).
		AddConditionalEdges("w", func(s state.Snapshot) string {
			if err := scribble(s, item.Get(s)); err != nil {
				t.Error(err)
			}
			return graph.End
		}, graph.End)
	open := reopener(t, b)
	var readers sync.WaitGroup
	for e, err := range open().Stream(t.Context(), nil) {
		check(t, err)
		readers.Go(func() {
			if err := scribble(e.Values, -1); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	stored := stateOf(t, open()).Values
	equal(t, path.Get(stored), slices.Repeat([]string{"w"}, 48))
	equal(t, len(table.Get(stored)), 48)
}

// A synctest bubble fails if a goroutine is left in it.
func TestPitfallLeak(t *testing.T) {
	for _, way := range []string{"break", "panic", "goexit", "cancel", "timeout"} {
		t.Run(way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running atomic.Int32
				talk := acts(func(ctx context.Context) error {
					running.Add(1)
					defer running.Add(-1)
					for ; ctx.Err() == nil; time.Sleep(time.Second) {
						graph.Emit(ctx, "token")
					}
					return ctx.Err()
				})
				sub := compile(t, sketch("^ a $, ^ b $", parts{"a": does(talk), "b": does(talk)}))
				th := newThread(t, sketch("^ c $, ^ sub $", parts{"c": does(talk), "sub": nests(sub)}))
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				recovered := make(chan any)
				go func() {
					defer func() { recovered <- recover() }()
					tokens := 0
					for e := range th.Stream(ctx, nil) {
						if e.Kind == graph.Custom {
							tokens++
						}
						switch {
						case tokens < 10:
						case way == "break":
							return
						case way == "panic":
							panic(way)
						case way == "goexit":
							runtime.Goexit()
						case way == "cancel":
							cancel()
						}
					}
				}()
				equal(t, <-recovered, map[string]any{"panic": "panic"}[way])
				equal(t, running.Load(), 0)
				check(t, th.Edit(t.Context(), nil)) // the thread is free
				equal(t, stateOf(t, th).Status, checkpoint.Stopped)
			})
		})
	}
}

func TestPitfallCancellationKeepsFinishedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, counting := newTally()
		open := reopener(t, sketch("^ quick $, ^ talk $", parts{"talk": does(acts(func(ctx context.Context) error {
			time.Sleep(time.Second)
			graph.Emit(ctx, "half")
			return ctx.Err()
		}))}), counting)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var tokens []string
		listen := graph.WithObserver(func(_ context.Context, e graph.Event) {
			if e.Kind == graph.Custom {
				tokens = append(tokens, fmt.Sprintf("%v %d %v", e.Data, e.Attempt, e.Provisional))
				cancel()
			}
		})
		ran(open().With(listen).Invoke(ctx, nil)).failed(t, context.Canceled)
		wantPath(t, stateOf(t, open()).Values, "quick")
		ran(open().With(listen).Resume(t.Context())).done(t, "quick talk")
		equal(t, tokens, []string{"half 1 true", "half 2 true"})
		equal(t, calls.calls["quick"], 1)
	})
}

type statusError int

func (e statusError) Error() string   { return fmt.Sprint("status ", int(e)) }
func (e statusError) Retryable() bool { return e == 429 || e >= 500 }

func TestPitfallRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		filtered := errors.New("filtered")
		policy := graph.Retry(graph.RetryPolicy{If: func(err error) bool { return !errors.Is(err, filtered) }})
		for cause, want := range map[error]int{
			statusError(400): 1, statusError(429): 3, statusError(503): 3, errBoom: 3, context.DeadlineExceeded: 3,
			graph.Permanent(errBoom): 1, filtered: 1,
		} {
			calls, counting := newTally()
			body := acts(func(context.Context) error { return fmt.Errorf("call: %w", cause) })
			out := ran(compile(t, sketch("^ a $", parts{"a": does(body, policy)}), counting).Invoke(t.Context(), nil)).failed(t, cause)
			wantPath(t, out, "")
			equal(t, calls.calls["a"], want)
		}
		ran(compile(t, sketch("^ a $", parts{"a": does(failsFirst(2, says("kept")), policy)})).Invoke(t.Context(), nil)).done(t, "kept")

		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g := compile(t, sketch("^ a $", parts{"a": does(fails, graph.Retry(graph.RetryPolicy{Delay: time.Hour}))}))
		ran(g.Invoke(ctx, nil)).failed(t, context.DeadlineExceeded)
		equal(t, time.Since(began), time.Second)
	})
}
