package budget_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func x(n int64) budget.Amounts { return budget.Amounts{"x": n} }

func node(f func(context.Context) error) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) { return nil, f(ctx) }
}

func single(f func(context.Context) error, options ...graph.NodeOption) *graph.Builder {
	return graph.New().AddNode("n", node(f), options...).AddEdge(graph.Start, "n").AddEdge("n", graph.End)
}

func around(sub *graph.Graph, options ...graph.NodeOption) *graph.Builder {
	return graph.New().AddSubgraph("sub", sub, options...).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End)
}

func spend(n int64) func(context.Context) error {
	return func(ctx context.Context) error { _, err := budget.Spend(ctx, x(n)); return err }
}

func compile(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(append(options, graph.WithCheckpointer(checkpoint.NewMemory()))...)
	is(t, err, nil)
	return g
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func same(t testing.TB, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func stored(t *testing.T, thread *graph.Thread, run int64) budget.Usage {
	t.Helper()
	u, err := budget.Stored(t.Context(), &thread.StoredThread, run)
	is(t, err, nil)
	return u
}

func TestParallelTasksShareACap(t *testing.T) {
	for name, caps := range map[string]struct {
		run  graph.Option
		node []graph.NodeOption
	}{"run": {run: budget.WithCaps(x(100))}, "node": {node: []graph.NodeOption{budget.Caps(x(100))}}} {
		var started atomic.Int64
		b := graph.New().AddNode("n", node(func(ctx context.Context) error {
			err := spend(1)(ctx)
			if errors.Is(err, budget.ErrExhausted) {
				return nil
			}
			started.Add(1)
			return err
		}), caps.node...).AddEdge("n", graph.End).
			AddFanOut(graph.Start, func(state.Snapshot) []graph.Route { return slices.Repeat([]graph.Route{graph.Send("n")}, 1000) }, "n")
		_, err := compile(t, b, graph.WithOptions(caps.run)).Invoke(t.Context(), nil)
		if err != nil || started.Load() != 100 {
			t.Errorf("a cap on the %s: %d started, with error %v", name, started.Load(), err)
		}
	}
}

func TestNodeCapSpansVisitsAndIsNotRetried(t *testing.T) {
	visits := 0
	b := graph.New().AddNode("n", node(func(ctx context.Context) error { visits++; return spend(2)(ctx) }),
		budget.Caps(x(5)), graph.Retry(graph.RetryPolicy{})).AddEdge(graph.Start, "n").
		AddConditionalEdges("n", func(state.Snapshot) string { return "n" }, "n", graph.End)
	_, err := compile(t, b).Invoke(t.Context(), nil)
	got, _ := errors.AsType[*budget.ExhaustedError](err)
	same(t, &budget.ExhaustedError{Path: []string{"n"}, Unit: "x", Cap: 5, Used: 4, Wanted: 2}, got)
	same(t, 3, visits)
}

func TestSubgraphIsBoundByEveryCapAroundIt(t *testing.T) {
	for _, caps := range [][4]int64{{2, 9, 9, 9}, {9, 2, 9, 9}, {9, 9, 2, 9}, {2, 2, 2, 2}} {
		var seen budget.Usage
		inner := single(func(ctx context.Context) (err error) {
			if err = spend(2)(ctx); err == nil {
				seen, err = budget.Read(ctx)
			}
			return errors.Join(err, spend(1)(ctx))
		}, budget.Caps(x(min(caps[0], caps[1]))))
		sub := compile(t, inner, budget.WithCaps(x(caps[1]))).With(graph.WithCheckpointer(nil))
		thread := compile(t, around(sub, budget.Caps(x(caps[2]))), budget.WithCaps(x(caps[3]))).Thread("t")
		_, err := thread.Invoke(t.Context(), nil)
		is(t, err, budget.ErrExhausted)
		accounts := []budget.Account{{Used: x(2), Caps: x(caps[3])},
			{Path: []string{"sub"}, Used: x(2), Caps: x(min(caps[1], caps[2]))},
			{Path: []string{"sub", "n"}, Used: x(2), Caps: x(min(caps[0], caps[1]))}}
		same(t, budget.Usage{Used: x(2), Left: x(0), Accounts: accounts}, seen)
		same(t, budget.Usage{Used: x(2), Left: x(caps[3] - 2), Accounts: accounts}, stored(t, thread, 0))
	}
}

func TestCompileFaults(t *testing.T) {
	sub := compile(t, single(spend(1), budget.Caps(x(6))))
	_, err := around(sub).Compile(budget.WithCaps(x(9)), budget.WithCaps(x(5)))
	is(t, err, graph.ErrInvalid)
	same(t, 1, strings.Count(err.Error(), `node "sub/n" may use 6 "x", but the run only 5`))
	for _, bad := range []budget.Amounts{x(-1), {"": 1}, {"\xff": 1}, {"token": 1}, {"Calls": 1}, {"costs": 1}} {
		_, err = single(spend(1)).Compile(budget.WithCaps(bad))
		is(t, err, graph.ErrInvalid)
		_, err = sub.With(budget.WithCaps(bad)).Invoke(t.Context(), nil)
		is(t, err, graph.ErrInvalid)
		_, err = single(spend(1), budget.Caps(bad)).Compile()
		is(t, err, graph.ErrInvalid)
		same(t, 1, strings.Count(err.Error(), `the caps of node "n"`))
	}
}

func TestSettleAndRefund(t *testing.T) {
	var changes []budget.Amounts
	observe := graph.WithObserver(func(_ context.Context, e graph.Event) {
		if event, ok := e.Data.(budget.Event); ok {
			changes = append(changes, event.Change)
		}
	})
	var errs []error
	thread := compile(t, single(func(ctx context.Context) error {
		r, err := budget.Spend(ctx, budget.Amounts{"x": 5, "y": 1})
		_, partly := budget.Spend(ctx, budget.Amounts{"a": 1, "x": 6})
		errs = []error{err, partly, r.Settle(x(3)), r.Settle(x(12)), spend(0)(ctx), spend(1)(ctx), r.Settle(x(-1)),
			r.Refund(), r.Refund(), r.Settle(x(1)), budget.Reservation{}.Settle(x(1))}
		return nil
	}, budget.Caps(x(10))), observe).Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	is(t, err, nil)
	want := []error{nil, budget.ErrExhausted, nil, nil, nil, budget.ErrExhausted, graph.ErrInvalid, nil, nil, graph.ErrInvalid, graph.ErrInvalid}
	if diff := cmp.Diff(want, errs, cmpopts.EquateErrors()); diff != "" {
		t.Error(diff)
	}
	same(t, []budget.Amounts{{"x": 5, "y": 1}, x(-2), x(9), {"x": -12, "y": -1}}, changes)
	same(t, []budget.Account{{}, {Path: []string{"n"}, Caps: x(10)}}, stored(t, thread, 0).Accounts)
}

func TestBadAmountsCountNothing(t *testing.T) {
	for _, n := range []int64{-1, math.MinInt64, math.MaxInt64} {
		thread := compile(t, single(func(ctx context.Context) error { return errors.Join(spend(1)(ctx), spend(n)(ctx)) })).Thread("t")
		_, err := thread.Invoke(t.Context(), nil)
		is(t, err, graph.ErrInvalid)
		same(t, x(1), stored(t, thread, 0).Used)
	}
	is(t, spend(1)(t.Context()), graph.ErrInvalid)
}

func TestRerunForkAndNewTurn(t *testing.T) {
	broken, amount := errors.New("broken"), int64(10)
	failure := broken
	thread := compile(t, single(func(ctx context.Context) error {
		if _, err := budget.Reserve(ctx, "k", x(amount)); err != nil {
			return err
		}
		return errors.Join(spend(1)(ctx), failure)
	})).Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	is(t, err, broken)
	amount, failure = 20, nil
	_, err = thread.Resume(t.Context())
	is(t, err, graph.ErrInvalid)
	amount = 10
	_, err = thread.Resume(t.Context())
	is(t, err, nil)
	same(t, x(12), stored(t, thread, 0).Used)

	is(t, thread.Fork(t.Context(), 1), nil)
	_, err = thread.Resume(t.Context())
	is(t, err, nil)
	same(t, x(23), stored(t, thread, 0).Used)

	_, err = thread.Invoke(t.Context(), nil)
	is(t, err, nil)
	same(t, x(11), stored(t, thread, 0).Used)
	same(t, x(23), stored(t, thread, 1).Used)
}

func TestStoredShowsCapsBeforeAnySpending(t *testing.T) {
	g := compile(t, single(spend(1)), budget.WithCaps(budget.Amounts{"x": 1, "y": 2}), graph.WithPauseBefore("n"))
	thread := g.Thread("t").With(budget.WithCaps(x(7)))
	_, err := budget.Stored(t.Context(), &thread.StoredThread, 0)
	is(t, err, checkpoint.ErrNotFound)
	_, _ = thread.Invoke(t.Context(), nil)
	same(t, budget.Amounts{"x": 7, "y": 2}, stored(t, thread, 0).Left)
}

func TestReservationSurvivesACrash(t *testing.T) {
	used := state.Value[int64]("used")
	is(t, graphtest.Crash(t.Context(), func() (*graph.Graph, error) {
		return graph.New(used).AddNode("n", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			r, err := budget.Reserve(ctx, "k", x(10))
			if err == nil {
				err = r.Settle(x(7))
			}
			if err != nil {
				return nil, err
			}
			u, err := budget.Read(ctx)
			return state.Update{used.Write(u.Used["x"])}, err
		}).AddEdge(graph.Start, "n").AddEdge("n", graph.End).Compile(budget.WithCaps(x(10)))
	}, nil), nil)
}

// Each reservation is refunded, so that the ledger keeps its size.
func BenchmarkReserve(b *testing.B) {
	for _, earlier := range []int{10, 10_000} {
		b.Run(fmt.Sprint(earlier), func(b *testing.B) {
			_, err := compile(b, single(func(ctx context.Context) error {
				for i := range earlier {
					if _, err := budget.Reserve(ctx, fmt.Sprint(i), x(1)); err != nil {
						return err
					}
				}
				for b.Loop() {
					r, err := budget.Reserve(ctx, "next", x(1))
					if err := errors.Join(err, r.Refund()); err != nil {
						return err
					}
				}
				return nil
			}), budget.WithCaps(x(1<<40))).Thread("t").Invoke(b.Context(), nil)
			is(b, err, nil)
		})
	}
}

func TestEventsComeInTheOrderOfTheChanges(t *testing.T) {
	b := graph.New()
	for i := range 200 {
		name := fmt.Sprint("n", i)
		b.AddNode(name, node(spend(1))).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	}
	g, err := b.Compile(graph.WithCheckpointer(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	for run := range 10 {
		var used []int64
		for e, err := range g.Thread(fmt.Sprint(run)).Stream(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			if event, ok := e.Data.(budget.Event); ok {
				used = append(used, event.Usage.Used["x"])
			}
		}
		if len(used) != 200 || !slices.IsSorted(used) {
			t.Fatalf("the events say that usage went %v, want 1 to 200", used)
		}
	}
}
