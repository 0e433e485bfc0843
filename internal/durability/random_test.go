package durability

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/state"
)

// randomNode writes what it saw, so that a difference anywhere reaches the final state.
func randomNode(name string, asks, fails bool) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		seen, err := graph.Once(ctx, "seen", func(context.Context) (int, error) { return len(trail.Get(s)), nil })
		answer := 0
		if err == nil && asks {
			answer, err = rate.Ask(ctx, seen)
		}
		if err == nil && fails {
			err = errors.New("it fails")
		}
		return state.Update{trail.Write([]string{fmt.Sprint(name, task.Path, task.Step, seen, answer, item.Get(s), task.Key[:6])})}, err
	}
}

// randomCaller calls g twice, with other input at once or with the same in turn.
func randomCaller(g *graph.Graph, atOnce bool) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		update := make(state.Update, 2)
		call := func(i, input int) error {
			out, err := g.Invoke(ctx, state.Update{item.Write(input), trail.Write(make([]string, 6))})
			update[i] = trail.Write([]string{fmt.Sprint(trail.Get(out))})
			return err
		}
		if atOnce {
			var group errgroup.Group
			group.Go(func() error { return call(0, 0) })
			group.Go(func() error { return call(1, 1) })
			return update, group.Wait()
		}
		if err := call(0, item.Get(s)); err != nil {
			return nil, err
		}
		return update, call(1, item.Get(s))
	}
}

// randomGraph has forward edges of every kind, and one that loops back for a while.
// If calls is set, some inner graphs are called, and some nodes end their run.
func randomGraph(r *rand.Rand, depth int, calls bool) (*graph.Graph, error) {
	b, size := graph.New(trail, item), 2+r.IntN(6-2*depth)
	name := func(i int) string { return fmt.Sprint("n", i) }
	for i := range size {
		var options []graph.NodeOption
		switch r.IntN(8) {
		case 0:
			options = append(options, graph.Deferred())
		case 1:
			options = append(options, graph.EachArrival())
		}
		if depth < 2 && r.IntN(5) == 0 {
			sub, err := randomGraph(r, depth+1, calls)
			if err != nil {
				return nil, err
			}
			if calls && r.IntN(3) > 0 {
				b.AddNode(name(i), randomCaller(sub, r.IntN(2) == 0), options...)
			} else {
				b.AddSubgraph(name(i), sub, options...)
			}
		} else if i < size-1 && r.IntN(8) == 0 {
			b.AddNode(name(i), randomNode(name(i), r.IntN(2) == 0, true), append(options, graph.OnError(name(i+1), nil))...)
		} else {
			b.AddNode(name(i), randomNode(name(i), r.IntN(4) == 0, false), options...)
		}
		if b.AddEdge(name(i), graph.End); i == 0 || r.IntN(5) == 0 {
			b.AddEdge(graph.Start, name(i))
			continue
		}
		from, other := r.IntN(i), r.IntN(i)
		switch kind := r.IntN(5); {
		case kind == 0:
			b.AddFanOut(name(from), func(state.Snapshot) []graph.Route {
				return []graph.Route{graph.Send(name(i), item.Write(1)), graph.Send(name(i), item.Write(2))}
			}, name(i))
		case kind == 1 && from != other:
			b.AddJoin([]string{name(from), name(other)}, name(i))
		case kind == 2 && from != other:
			b.AddEdge(name(from), name(i)).AddEdge(name(other), name(i))
		default:
			b.AddEdge(name(from), name(i))
		}
	}
	if calls && r.IntN(4) == 0 {
		b.AddEdge(name(r.IntN(size)), graph.Exit)
	}
	back := name(r.IntN(size))
	b.AddConditionalEdges(name(size-1), func(s state.Snapshot) string {
		if len(trail.Get(s)) < 7 {
			return back
		}
		return graph.End
	}, back, graph.End)
	if r.IntN(3) == 0 {
		return b.Compile(graph.WithPauseBefore(name(r.IntN(size))), graph.WithPauseAfter(name(r.IntN(size))))
	}
	return b.Compile()
}

func TestRandomGraphsSurviveEveryCrash(t *testing.T) {
	t.Run("subgraphs", func(t *testing.T) { crashRandomGraphs(t, false) })
	t.Run("called graphs", func(t *testing.T) { crashRandomGraphs(t, true) })
}

func hasCall(c graph.Checkpoint) bool {
	return slices.ContainsFunc(c.Tasks, func(task graph.TaskLog) bool { return len(task.Inner) > 0 && task.Inner[0].Called })
}

var graphs = flag.Int("graphs", 15, "how many graphs each test of random graphs tries")

func crashRandomGraphs(t *testing.T, calls bool) {
	t.Parallel()
	tried := 0
	for seed := uint64(0); tried < *graphs; seed++ {
		g, err := randomGraph(rand.New(rand.NewPCG(seed, 1)), 0, calls)
		must(t, err)
		tasks := 0
		counting := graph.WithObserver(func(_ context.Context, e graph.Event) {
			if e.Finished {
				tasks++
			}
		})
		run, err := graphtest.Run(t.Context(), g, nil, graphtest.Answers(answerTo), graphtest.With(counting))
		if errors.Is(err, graph.ErrIncompleteJoin) || errors.Is(err, graph.ErrStepLimit) || len(run.Path) > 30 || calls && tasks > 25 {
			continue
		}
		if calls && !slices.ContainsFunc(history(t, &run.Thread.StoredThread), hasCall) {
			continue
		}
		tried++
		if err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return g, nil }, nil, graphtest.Answers(answerTo)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}
