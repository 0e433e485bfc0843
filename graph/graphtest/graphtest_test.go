package graphtest_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	total = state.Reduced("total", reducer.Sum[int]())
	stock = state.Value[map[string]int]("stock")
)

func nothing(context.Context, state.Snapshot) (state.Update, error) { return nil, nil }

func must(t *testing.T) func(*graph.Graph, error) *graph.Graph {
	return func(g *graph.Graph, err error) *graph.Graph {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return g
	}
}

// newMarket sends two orders to a subgraph, beside a plain branch. Only the dear
// order passes through pay.
func newMarket() (*graph.Graph, error) {
	order, err := graph.New(price, receipt, total, stock).
		AddNode("count", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{total.Write(price.Get(s))}, nil
		}).
		AddNode("pay", pay).
		AddEdge(graph.Start, "count").AddEdge("pay", graph.End).
		AddConditionalEdges("count", func(s state.Snapshot) string {
			if price.Get(s) > 10 {
				return "pay"
			}
			return graph.End
		}, "pay", graph.End).Compile()
	if err != nil {
		return nil, err
	}
	return graph.New(total, stock).
		AddNode("look", nothing).AddSubgraph("order", order).AddNode("close", nothing).
		AddFanOut(graph.Start, func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Send("order", price.Write(30)), graph.Send("order", price.Write(5)), graph.Goto("look")}
		}, "order", "look").
		AddEdge("look", "close").AddEdge("order", "close").AddEdge("close", graph.End).
		Compile(graph.WithPauseBefore("close"))
}

func TestRunReportsPathThroughSubgraphsAndPauses(t *testing.T) {
	own := checkpoint.NewMemory()
	g := must(t)(newMarket()).With(graph.WithCheckpointer(own))
	for range 20 {
		run, err := graphtest.Run(t.Context(), g, nil, approve)
		if err != nil {
			t.Fatal(err)
		}
		if diff := run.DiffPath("look", "order/count", "order/count", "order/pay", "close") + run.DiffState(total.Write(35)); diff != "" {
			t.Fatal(diff)
		}
		if replies, err := run.Thread.Replies(t.Context()); err != nil || len(replies) != 1 || len(run.Asked) != 1 {
			t.Fatalf("asked %v, with replies %v, %v", run.Asked, replies, err)
		}
		if run.DiffPath("look") == "" || !strings.Contains(run.DiffState(total.Write(0)), "total") || run.DiffState(price.Write(0)) == "" {
			t.Fatal("a difference went unreported")
		}
	}
	if threads, err := own.List(t.Context(), checkpoint.Query{}); err != nil || len(threads) > 0 {
		t.Errorf("the graph's own store has %v, %v", threads, err)
	}
}

func TestQuestionsThatEndARun(t *testing.T) {
	g := must(t)(newShop())
	run, err := graphtest.Run(t.Context(), g, nil, graphtest.Answers(func(graph.Interrupt) graph.Answer { return graph.Answer{} }))
	if _, ok := errors.AsType[*graph.Paused](err); !ok || run.DiffPath("quote") != "" {
		t.Errorf("unanswered: path %v, error %v", run.Path, err)
	}
	_, err = graphtest.Run(t.Context(), g, nil, graphtest.Answers(func(graph.Interrupt) graph.Answer { return graph.Answer{Value: []byte(`"yes"`)} }))
	expect.ErrorIs(t, err, graph.ErrBadAnswer)

	endless := must(t)(graph.New(price, receipt).AddNode("pay", pay).AddEdge(graph.Start, "pay").
		AddConditionalEdges("pay", func(state.Snapshot) string { return "pay" }, "pay", graph.End).Compile())
	if _, err = graphtest.Run(t.Context(), endless, nil, approve); err == nil || !strings.Contains(err.Error(), "paused 1000 times") {
		t.Errorf("an endless loop gave %v", err)
	}
}

func TestStandIn(t *testing.T) {
	g := must(t)(newMarket())
	for node, path := range map[string][]string{
		"order":     {"look", "order", "order", "close"},
		"order/pay": {"look", "order/count", "order/count", "order/pay", "close"},
	} {
		run, err := graphtest.Run(t.Context(), g, nil, graphtest.StandIn(node, nothing))
		if diff := run.DiffPath(path...); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", node, err, diff)
		}
	}
	_, err := graphtest.Run(t.Context(), g, nil, graphtest.StandIn("pay", nothing))
	expect.ErrorIs(t, err, graph.ErrUnknownNode, `"order/pay"`)
}

func TestReadOnlyBlamesTheRightNode(t *testing.T) {
	input := state.Update{stock.Write(map[string]int{"tea": 3})}
	take := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		stock.View(s)["tea"]--
		return nil, nil
	}
	g := must(t)(newMarket())
	if _, err := graphtest.Run(t.Context(), g, input, graphtest.ReadOnly(), approve); err != nil {
		t.Fatal(err)
	}
	_, err := graphtest.Run(t.Context(), g, input, graphtest.ReadOnly(), graphtest.StandIn("order/pay", take))
	expect.ErrorIs(t, err, graphtest.ErrMutated, `"order/pay"`, `"stock"`)

	caught := must(t)(graph.New(stock).AddNode("take", take, graph.OnError(graph.End, nil)).
		AddEdge(graph.Start, "take").AddEdge("take", graph.End).Compile())
	_, err = graphtest.Run(t.Context(), caught, input, graphtest.ReadOnly())
	expect.ErrorIs(t, err, graphtest.ErrMutated, `"take"`)
}

func TestReadOnlySeesWhatJSONDoesNot(t *testing.T) {
	type job struct {
		Run   func()
		Limit *int
		steps []string
	}
	jobs := state.Value[job]("job")
	for want, read := range map[error]func(state.Snapshot) job{nil: jobs.Get, graphtest.ErrMutated: jobs.View} {
		s := state.NewSnapshot(jobs.Write(job{func() {}, new(1), []string{"a"}}))
		_, err := graphtest.RunNode(t.Context(), func(_ context.Context, s state.Snapshot) (state.Update, error) {
			read(s).steps[0] = "b"
			return nil, nil
		}, s, graphtest.ReadOnly())
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestRunNodeHasAWorkingContext(t *testing.T) {
	attempts, reserved := graph.RunEntry[int]("test/attempts"), 0
	update, err := graphtest.RunNode(t.Context(), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		var n int
		if err := graph.Journal(ctx, func(tx *graph.Tx) error { n, _ = attempts.Get(tx); attempts.Put(tx, n+1); return nil }); err != nil {
			return nil, err
		}
		if _, err := graph.Once(ctx, "reserve", func(context.Context) (int, error) { reserved++; return 0, nil }); err != nil {
			return nil, err
		}
		for _, extra := range graph.Settings[int](ctx) {
			n += extra
		}
		_, err := confirm.Ask(ctx, price.Get(s))
		return state.Update{total.Write(n), graph.Goto("next")}, err
	}, state.NewSnapshot(price.Write(1)), approve, graphtest.With(graph.WithSetting(10)))
	if diff := cmp.Diff(state.Update{total.Write(11), graph.Goto("next")}, update); err != nil || diff != "" || reserved != 1 {
		t.Errorf("reserved %d times: %v\n%s", reserved, err, diff)
	}
}

func TestCrashPassesASoundGraph(t *testing.T) {
	if err := graphtest.Crash(t.Context(), newMarket, nil, approve); err != nil {
		t.Error(err)
	}
	g := must(t)(newMarket())
	if err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return g, nil }, nil, approve); err != nil {
		t.Error(err)
	}
}

func pair(first, second graph.NodeFunc) (*graph.Graph, error) {
	return graph.New(total).AddNode("first", first).AddNode("second", second).
		AddEdge(graph.Start, "first").AddEdge("first", "second").AddEdge("second", graph.End).Compile()
}

func TestCrashCatchesStateKeptOutsideChannels(t *testing.T) {
	err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) {
		kept := 0
		return pair(func(context.Context, state.Snapshot) (state.Update, error) { kept = 7; return nil, nil },
			func(context.Context, state.Snapshot) (state.Update, error) {
				return state.Update{total.Write(kept)}, nil
			})
	}, nil)
	expect.ErrorIs(t, err, graphtest.ErrDiverged, "crashing after store call", "total")
}

func TestCrashCatchesAJournalWriteThatRepeats(t *testing.T) {
	spent := graph.RunEntry[int]("test/spent")
	err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) {
		return pair(nothing, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			var n int
			err := graph.Journal(ctx, func(tx *graph.Tx) error { n, _ = spent.Get(tx); spent.Put(tx, n+1); return nil })
			return state.Update{total.Write(n)}, err
		})
	}, nil)
	expect.ErrorIs(t, err, graphtest.ErrDiverged, `"first" was the last node`)
}

func TestCrashReportsACleanRunThatFails(t *testing.T) {
	err := graphtest.Crash(t.Context(), newShop, nil)
	if _, ok := errors.AsType[*graph.Paused](err); !ok || errors.Is(err, graphtest.ErrDiverged) {
		t.Errorf("got %v, want the pause", err)
	}
}
