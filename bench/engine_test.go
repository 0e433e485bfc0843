package bench

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	count   = state.Value[int]("count")
	item    = state.Value[int]("item")
	total   = state.Reduced("total", reducer.Sum[int]())
	items   = state.Reduced("items", reducer.Append[string]())
	howMany = hitl.NewQuestion[string, int]("how many")
)

func plusOne(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{count.Write(count.Get(s) + 1)}, nil
}

// line adds a chain of nodes after from, and returns the last.
func line(b *graph.Builder, from string, nodes []string, body graph.NodeFunc) string {
	for _, node := range nodes {
		b.AddNode(node, body).AddEdge(from, node)
		from = node
	}
	return from
}

func buildChain(nodes []string) *graph.Graph {
	b := graph.New(count)
	return must(b.AddEdge(line(b, graph.Start, nodes, plusOne), graph.End).Compile())
}

// counts returns the work of invoking g, which must count to want.
func counts(g *graph.Graph, want int) func() {
	return func() { expect(count.Get(must(g.Invoke(ctx, nil))), want) }
}

func chain(n int) setup {
	return func(testing.TB) func() { return counts(buildChain(names(n)), n) }
}

func compile(n int) setup {
	return func(testing.TB) func() {
		nodes := names(n)
		return func() { buildChain(nodes) }
	}
}

// buildLoop runs body until count is a multiple of n.
func buildLoop(n int, body graph.NodeFunc, store checkpoint.Store, channels ...state.AnyChannel) *graph.Graph {
	return must(graph.New(append(channels, count)...).
		AddNode("again", body).
		AddEdge(graph.Start, "again").
		AddConditionalEdges("again", func(s state.Snapshot) string {
			if count.Get(s)%n == 0 {
				return graph.End
			}
			return "again"
		}, "again", graph.End).
		Compile(graph.WithStepLimit(n), graph.WithCheckpointer(store)))
}

func loop(n int) setup {
	return func(testing.TB) func() { return counts(buildLoop(n, plusOne, nil), n) }
}

func fanOut(n int) setup {
	return func(testing.TB) func() {
		b := graph.New(count, items).AddNode("split", plusOne).AddEdge(graph.Start, "split")
		for _, node := range names(n) {
			b.AddNode(node, func(context.Context, state.Snapshot) (state.Update, error) {
				return state.Update{items.Write([]string{node})}, nil
			}).AddEdge("split", node).AddEdge(node, "gather")
		}
		b.AddNode("gather", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{count.Write(len(items.View(s)))}, nil
		}).AddEdge("gather", graph.End)
		return counts(must(b.Compile()), n)
	}
}

// sendEach begins a graph that sends the numbers below n to the node "work".
func sendEach(n int) *graph.Builder {
	return graph.New(count, item, total).AddFanOut(graph.Start, func(state.Snapshot) []graph.Route {
		routes := make([]graph.Route, n)
		for i := range routes {
			routes[i] = graph.Send("work", item.Write(i))
		}
		return routes
	}, "work")
}

func addItem(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{total.Write(item.Get(s))}, nil
}

func sumBelow(n int) int { return n * (n - 1) / 2 }

func sends(n int) setup {
	return func(testing.TB) func() {
		g := must(sendEach(n).AddNode("work", addItem).AddEdge("work", graph.End).Compile())
		return func() { expect(total.Get(must(g.Invoke(ctx, nil))), sumBelow(n)) }
	}
}

func goroutines(n int) setup {
	return func(testing.TB) func() {
		return func() {
			var group sync.WaitGroup
			results, sum := make([]int, n), 0
			for i := range n {
				group.Go(func() { results[i] = i })
			}
			group.Wait()
			for _, r := range results {
				sum += r
			}
			expect(sum, sumBelow(n))
		}
	}
}

const nap = 50 * time.Millisecond

func atOnce(run func()) {
	var group sync.WaitGroup
	for range 10_000 {
		group.Go(run)
	}
	group.Wait()
}

func many(testing.TB) func() {
	b := graph.New(count).AddNode("nap", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		time.Sleep(nap)
		return plusOne(ctx, s)
	})
	b.AddEdge(line(b, graph.Start, []string{"first"}, plusOne), "nap").AddEdge(line(b, "nap", []string{"last"}, plusOne), graph.End)
	run := counts(must(b.Compile()), 3)
	return func() { atOnce(run) }
}

func manySleepers(testing.TB) func() { return func() { atOnce(func() { time.Sleep(nap) }) } }

func ask(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	n, err := howMany.Ask(ctx, "how many?")
	return state.Update{count.Write(n)}, err
}

func interrupts(_ state.Snapshot, err error) []graph.Interrupt {
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		panic(errors.Join(errors.New("the run did not pause"), err))
	}
	return paused.Interrupts
}

func pauseResume(testing.TB) func() {
	g := must(graph.New(count).AddNode("ask", ask).AddEdge(graph.Start, "ask").AddEdge("ask", graph.End).Compile())
	return func() {
		thread := g.With(graph.WithCheckpointer(checkpoint.NewMemory())).Thread("thread") // empty each time, like eino's
		answer := howMany.Answer(interrupts(thread.Invoke(ctx, nil))[0].ID, 7)
		expect(count.Get(must(thread.Resume(ctx, answer))), 7)
	}
}
