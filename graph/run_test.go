package graph_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func saysItem(_ context.Context, s state.Snapshot) (state.Update, error) {
	return mark(fmt.Sprint(item.Get(s))), nil
}

func TestMergeOrderIsAddNodeThenSends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowFirst := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			return after(time.Duration(12-item.Get(s)), saysItem)(ctx, s)
		}
		b := graph.New(path, item).AddNode("sent", slowFirst).AddNode("z", after(time.Hour, says("z"))).AddNode("a", says("a")).
			AddFanOut(graph.Start, sends("sent", 12), "sent").AddEdge(graph.Start, "a").AddEdge(graph.Start, "z").
			AddJoin([]string{"a", "z", "sent"}, graph.End)
		out := ran(compile(t, b).Invoke(t.Context(), state.Update{item.Write(99)})).done(t, "z a 0 1 2 3 4 5 6 7 8 9 10 11")
		equal(t, item.Get(out), 99)
	})
}

func TestRouterSeesOnlyItsOwnTasksWrites(t *testing.T) {
	var seen string
	b := sketch("^ a $, ^ b", nil).AddConditionalEdges("b", func(s state.Snapshot) string { seen = fmt.Sprint(path.Get(s)); return graph.End }, graph.End)
	ran(compile(t, b).Invoke(t.Context(), mark("in"))).done(t, "in a b")
	equal(t, seen, "[in b]")
}

func TestBadRoutes(t *testing.T) {
	for text, c := range map[string]struct {
		route graph.Route
		kind  error
	}{
		`"a" is not among`: {graph.Goto("a"), graph.ErrUnknownNode},
		`"" is not among`:  {graph.Route{}, graph.ErrUnknownNode},
		"cannot go to End": {graph.Send(graph.End), graph.ErrInvalid},
		`"stray"`:          {graph.Send("b", stray.Write(1)), state.ErrUnknownChannel},
		"not routes":       {graph.Send("b", graph.Goto("b")), graph.ErrInvalid},
	} {
		b := sketch("^ a, b $", nil).AddFanOut("a", func(state.Snapshot) []graph.Route { return []graph.Route{c.route} }, "b", graph.End)
		wantPath(t, ran(compile(t, b).Invoke(t.Context(), nil)).failed(t, c.kind, `node "a"`, text), "")
	}
}

func TestUnstorableSendNamesItsSender(t *testing.T) {
	text := state.Value[any]("text")
	for _, chains := range []string{"^ a, z $", "^ a, ^ b $, z $"} {
		b := sketch(chains, parts{"a": does(returns(graph.Send("z", text.Write(errBoom))), graph.Targets("z"))}, text)
		ran(newThread(t, b).Invoke(t.Context(), nil)).failed(t, graph.ErrUnstorable, `"a"`, `"z"`, `"text"`)
	}
}

func TestNoSendsEndTheBranch(t *testing.T) {
	ran(compile(t, sketch("^ a, w z $", nil).AddFanOut("a", sends("w", 0), "w")).Invoke(t.Context(), nil)).done(t, "a")
}

func TestNilWritesAreSkipped(t *testing.T) {
	ran(newThread(t, sketch("^ a $", parts{"a": does(returns(nil, path.Write([]string{"a"}), nil))})).Invoke(t.Context(), state.Update{nil})).done(t, "a")
}

func TestSubgraphChannels(t *testing.T) {
	private := state.Value[int]("private")
	bump := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return append(mark(fmt.Sprint(private.Get(s))), private.Write(private.Get(s)+1)), nil
	}
	t.Run("private ones start at zero on each visit", func(t *testing.T) {
		sub := compile(t, sketch("^ a b c d $", parts{"a": does(bump), "b": does(bump), "c": does(increment), "d": does(increment)}, private))
		b := sketch("^ sub", parts{"sub": nests(sub)}).AddConditionalEdges("sub", until(4, "sub"), "sub", graph.End)
		ran(newThread(t, b).Invoke(t.Context(), nil)).done(t, "0 1 0 1")
	})
	t.Run("a Send sets them", func(t *testing.T) {
		sub := compile(t, sketch("^ a b $", parts{"a": does(bump), "b": does(bump)}, private))
		b := sketch("sub $", parts{"sub": nests(sub)}).AddFanOut(graph.Start, func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Send("sub", private.Write(10)), graph.Send("sub", private.Write(20), path.Write([]string{"unseen"}))}
		}, "sub")
		ran(newThread(t, b).Invoke(t.Context(), nil)).done(t, "10 11 20 21")
	})
	t.Run("its writes are one writer's", func(t *testing.T) {
		sub := compile(t, sketch("^ a $", parts{"a": does(increment)}))
		ran(compile(t, sketch("^ sub $, ^ z $", parts{"sub": nests(sub), "z": does(increment)})).Invoke(t.Context(), nil)).
			failed(t, graph.ErrConflict, `"sub", "z"`)
	})
}

func TestStepLimitsInSubgraphs(t *testing.T) {
	loop := sketch("^ a", parts{"a": does(increment)}).AddConditionalEdges("a", until(150, "a"), "a", graph.End)
	around := func(options ...graph.Option) *graph.Builder {
		middle := compile(t, sketch("^ loop $", parts{"loop": nests(compile(t, loop, options...))}))
		return sketch("^ middle $", parts{"middle": nests(middle)})
	}
	ctx := t.Context()
	open := reopener(t, around())
	ran(open().Invoke(ctx, nil)).failed(t, graph.ErrStepLimit, `node "loop" in "middle"`, "101 supersteps")
	equal(t, count.Get(ran(open().Resume(ctx)).done(t, "")), 150)

	ran(compile(t, around(), graph.WithStepLimit(150)).Invoke(ctx, nil)).done(t, "")
	ran(compile(t, around(graph.WithStepLimit(150)), graph.WithStepLimit(1)).Invoke(ctx, nil)).done(t, "")
	ran(compile(t, around(graph.WithStepLimit(7)), graph.WithStepLimit(500)).Invoke(ctx, nil)).failed(t, graph.ErrStepLimit, "7 supersteps")
}

// A gauge is a node that takes a second, and notes how many of it ran at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) node(context.Context, state.Snapshot) (state.Update, error) {
	move := func(by int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.now += by
		g.most = max(g.most, g.now)
	}
	move(1)
	time.Sleep(time.Second)
	move(-1)
	return state.Update{total.Write(1)}, nil
}

func TestConcurrencyLimits(t *testing.T) {
	fan := func(p part) *graph.Builder {
		return sketch("w $", parts{"w": p}).AddFanOut(graph.Start, sends("w", 4), "w")
	}
	for name, c := range map[string]struct{ run, inner, leaf, nest, want int }{
		"none":               {want: 64},
		"run of one":         {run: 1, want: 1},
		"run":                {run: 5, want: 5},
		"subgraph":           {inner: 3, want: 3},
		"run below subgraph": {run: 2, inner: 3, want: 2},
		"node":               {leaf: 3, want: 3},
		"subgraph node":      {nest: 1, want: 4},
		"all of one":         {1, 1, 1, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var g gauge
				inner := compile(t, fan(does(g.node, graph.Concurrency(c.leaf))), graph.WithConcurrency(c.inner))
				middle := compile(t, fan(nests(inner, graph.Concurrency(c.nest))))
				out, err := compile(t, fan(nests(middle)), graph.WithConcurrency(c.run)).Invoke(t.Context(), nil)
				check(t, err)
				equal(t, []int{total.Get(out), g.most}, []int{64, c.want})
			})
		})
	}
}

func TestOneNodesQueueDoesNotHoldUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var narrow, wide gauge
		b := sketch("narrow $, wide $", parts{"narrow": does(narrow.node, graph.Concurrency(1)), "wide": does(wide.node)}).
			AddFanOut(graph.Start, sends("narrow", 3), "narrow").AddFanOut(graph.Start, sends("wide", 3), "wide")
		began := time.Now()
		check(t, ran(compile(t, b, graph.WithConcurrency(4)).Invoke(t.Context(), nil)).err)
		equal(t, []int{narrow.most, wide.most}, []int{1, 3})
		equal(t, time.Since(began), 3*time.Second)
	})
}

func TestBackOffHoldsNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, waited := time.Now(), time.Duration(0)
		b := sketch("^ a $, ^ b $", parts{
			"a": does(failsFirst(1, says("a")), graph.Retry(graph.RetryPolicy{Delay: time.Hour})),
			"b": does(acts(func(context.Context) error { waited = time.Since(began); return nil })),
		})
		ran(compile(t, b, graph.WithConcurrency(1)).Invoke(t.Context(), nil)).done(t, "a b")
		equal(t, waited, 0)
	})
}

func TestOneGraphServesConcurrentRuns(t *testing.T) {
	sub := compile(t, sketch("^ x $", parts{"x": does(saysItem)}))
	g := compile(t, sketch("^ a j $, ^ b sub j", parts{"sub": nests(sub)}), graph.WithCheckpointer(checkpoint.NewMemory()))
	var group sync.WaitGroup
	for i := range 40 {
		group.Go(func() {
			for _, invoke := range []func(context.Context, state.Update) (state.Snapshot, error){g.Invoke, g.Thread(fmt.Sprint(i)).Invoke} {
				out, err := invoke(t.Context(), state.Update{item.Write(i)})
				if got, want := fmt.Sprint(path.Get(out)), fmt.Sprintf("[a b %d j]", i); err != nil || got != want {
					t.Errorf("got %s, %v; want %s", got, err, want)
				}
			}
		})
	}
	group.Wait()
}

func TestFiveThousandSendsToASubgraph(t *testing.T) {
	const n = 5000
	var calls [3]atomic.Int32
	square := state.Value[int]("square")
	sub := compile(t, sketch("^ a b c $", parts{
		"a": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
			calls[0].Add(1)
			return state.Update{square.Write(item.Get(s) * item.Get(s))}, nil
		}),
		"b": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			if calls[1].Add(1); item.Get(s)%10 != 0 {
				return nil, nil
			}
			return asks(fmt.Sprint(item.Get(s)))(ctx, s)
		}),
		"c": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
			calls[2].Add(1)
			return mark(fmt.Sprint(square.Get(s))), nil
		}),
	}, square))
	var prompts, want []string
	for i := range n {
		if i%10 == 0 {
			prompts, want = append(prompts, fmt.Sprint(i)), append(want, fmt.Sprintf("%d=ok%d", i, i))
		}
		want = append(want, fmt.Sprint(i*i))
	}
	open := reopener(t, sketch("sub z $", parts{"sub": nests(sub)}).AddFanOut(graph.Start, sends("sub", n), "sub"))
	p := ran(open().Invoke(t.Context(), nil)).paused(t, prompts...)
	var answers []graph.Answer
	for i, prompt := range prompts {
		answers = append(answers, reply(p, i, "ok"+prompt))
	}
	ran(open().Resume(t.Context(), answers[200:]...)).paused(t, prompts[:200]...)
	out, err := open().Resume(t.Context(), answers[:200]...)
	check(t, err)
	equal(t, path.Get(out), append(want, "z"))
	equal(t, []int32{calls[0].Load(), calls[1].Load(), calls[2].Load()}, []int32{n, n + 500, n})
}

func TestClientDisconnectsAndSendsNewInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := acts(func(ctx context.Context) error {
			select {
			case <-time.After(time.Minute):
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		b := sketch("^ a quick z $, a slow z", parts{"slow": does(slow)})
		disconnected := func() *graph.Thread {
			open := reopener(t, b)
			for e := range open().Stream(t.Context(), mark("hello")) {
				if e.Finished && e.Node == "quick" {
					break
				}
			}
			th := open()
			equal(t, stateOf(t, th).Status, checkpoint.Stopped)
			refused(t, th, graph.ErrUnfinished, func() error { return ran(th.Invoke(t.Context(), mark("again"))).err }, "stopped")
			return th
		}
		ran(disconnected().With(graph.WithAbandon()).Invoke(t.Context(), mark("again"))).done(t, "hello a quick again a quick slow z")

		th := disconnected()
		ran(th.Resume(t.Context())).done(t, "hello a quick slow z")
		ran(th.Invoke(t.Context(), mark("again"))).done(t, "hello a quick slow z again a quick slow z")
	})
}

func TestParseUpdate(t *testing.T) {
	pair := state.Value[[2]int]("pair")
	g := compile(t, sketch("^ a $", nil, pair))
	for text, want := range map[string]state.Update{
		"\ufeff{\r\n\"path\": [\"語\"], \"count\": 0}\r\n":      {count.Write(0), path.Write([]string{"語"})},
		` [{"channel": "total", "value": 2, "replace": true}]`: {total.Replace(2)},
		`{}`: {},
	} {
		got, err := g.ParseUpdate([]byte(text))
		check(t, err)
		equal(t, got, want)
	}
	wantError(t, errorOf(g.ParseUpdate([]byte(`{"cuont": 1}`))), state.ErrUnknownChannel, `"cuont"`, `"count"`)
	for name, text := range map[string]string{
		"empty": ``, "a number": `7`, "trailing text": `{} x`, "a string": `{"count": "1"}`, "a fraction": `{"count": 1.5}`,
		"null": `{"count": null}`, "an item": `{"path": [1]}`, "no value": `[{"channel": "count"}]`,
		"a field": `[{"channel": "count", "value": 1, "repalce": true}]`,
		// Package json would quietly drop or alter a part of these.
		"not UTF-8": "{\"path\": [\"caf\xe9\"]}", "too many items": `{"pair": [1, 2, 3]}`,
	} {
		t.Run(name, func(t *testing.T) { wantError(t, errorOf(g.ParseUpdate([]byte(text))), graph.ErrInvalid) })
	}
}

func errorOf[T any](_ T, err error) error { return err }
