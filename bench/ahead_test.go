package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cloudwego/eino/compose"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A lattice is parallel branches of nodes that wait for log-normal times, as models do.
// A fifth of them have a second parent in another branch.
type lattice struct {
	width   int
	waits   []time.Duration // by node, level after level
	parents [][]int
}

func newLattice(width, depth int) lattice {
	r, l := rand.New(rand.NewPCG(uint64(width), uint64(depth))), lattice{width: width}
	for i := range width * depth {
		l.waits = append(l.waits, time.Duration(math.Exp(0.7*r.NormFloat64())*float64(30*time.Millisecond)))
		var parents []int
		if i >= width {
			parents = []int{i - width}
		}
		if other := i - i%width - width + r.IntN(width); i >= width && r.IntN(5) == 0 && other != i-width {
			parents = append(parents, other)
		}
		l.parents = append(l.parents, parents)
	}
	return l
}

func (l lattice) isLast(i int) bool { return i >= len(l.waits)-l.width }

// criticalPath sleeps through the longest path, a node at a time.
func (l lattice) criticalPath(laps int) setup {
	ends, paths, last := make([]time.Duration, len(l.waits)), make([][]time.Duration, len(l.waits)), 0
	for i, wait := range l.waits {
		for _, parent := range l.parents[i] {
			if ends[parent] > ends[i] {
				ends[i], paths[i] = ends[parent], paths[parent]
			}
		}
		ends[i], paths[i] = ends[i]+wait, append([]time.Duration{wait}, paths[i]...)
		if ends[i] > ends[last] {
			last = i
		}
	}
	return repeat(laps, func(testing.TB) func() {
		return func() {
			for _, wait := range paths[last] {
				time.Sleep(wait)
			}
		}
	})
}

// ours goes through the lattice so many times. Each node has a channel of its own.
func (l lattice) ours(laps int, store func(testing.TB) checkpoint.Store, options ...graph.Option) setup {
	return func(tb testing.TB) func() {
		outputs, channels := make([]state.Channel[int], len(l.waits)), []state.AnyChannel{count}
		for i := range outputs {
			outputs[i] = state.Value[int](name(i))
			channels = append(channels, outputs[i])
		}
		nothing := func(context.Context, state.Snapshot) (state.Update, error) { return nil, nil }
		b := graph.New(channels...).AddNode("split", nothing, graph.Reads(), graph.Writes()).AddEdge(graph.Start, "split")
		for i, wait := range l.waits {
			var reads []state.AnyChannel
			for _, parent := range l.parents[i] {
				reads = append(reads, outputs[parent])
				b.AddEdge(name(parent), name(i))
			}
			b.AddNode(name(i), func(_ context.Context, s state.Snapshot) (state.Update, error) {
				time.Sleep(wait)
				sum := 1
				for _, parent := range l.parents[i] {
					sum += outputs[parent].Get(s)
				}
				return state.Update{outputs[i].Write(sum)}, nil
			}, graph.Reads(reads...), graph.Writes(outputs[i]))
			if i < l.width {
				b.AddEdge("split", name(i))
			}
			if l.isLast(i) {
				b.AddEdge(name(i), "gather")
			}
		}
		b.AddNode("gather", plusOne, graph.Reads(count), graph.Writes(count)).AddConditionalEdges("gather", func(s state.Snapshot) string {
			if count.Get(s)%laps == 0 {
				return graph.End
			}
			return "split"
		}, "split", graph.End)
		g := must(b.Compile(options...))
		if store == nil {
			return counts(g, laps)
		}
		g, threads := g.With(graph.WithCheckpointer(store(tb))), 0
		return func() {
			threads++
			expect(count.Get(must(g.Thread(name(threads)).Invoke(ctx, nil))), laps)
		}
	}
}

func (l lattice) eino(testing.TB) func() {
	g := compose.NewGraph[einoItems, einoItems]()
	for i, wait := range l.waits {
		check(g.AddLambdaNode(name(i), compose.InvokableLambda(func(context.Context, einoItems) (einoItems, error) {
			time.Sleep(wait)
			return einoItems{name(i)}, nil
		})))
		for _, parent := range l.parents[i] {
			check(g.AddEdge(name(parent), name(i)))
		}
		if i < l.width {
			check(g.AddEdge(compose.START, name(i)))
		}
		if l.isLast(i) {
			check(g.AddEdge(name(i), compose.END))
		}
	}
	r := must(g.Compile(ctx, compose.WithNodeTriggerMode(compose.AllPredecessor)))
	return func() { expect(len(must(r.Invoke(ctx, nil))), l.width) }
}

func aheadRows() (rows []row) {
	add := func(title string, l lattice, laps int, ours setup, eino ...setup) {
		rows = append(rows, row{name: title, ours: ours, eino: eino, floor: l.criticalPath(laps), floorIs: "the critical path", overFloor: 1.05})
	}
	for _, size := range [][2]int{{3, 3}, {8, 5}, {30, 8}} {
		l := newLattice(size[0], size[1])
		add(fmt.Sprintf("Running ahead, %d branches of %d", size[0], size[1]), l, 1, l.ours(1, nil, graph.WithRunAhead()), l.eino)
	}
	l := newLattice(30, 8)
	add("Running ahead, 30 of 8, on SQLite with fsync", l, 1, l.ours(1, onSQLite(), graph.WithRunAhead()))
	add("Running ahead, 30 of 8, twice round a loop", l, 2, l.ours(2, nil, graph.WithRunAhead()))
	return append(rows, row{name: "At the barrier, 30 branches of 8", ours: l.ours(1, nil), floor: l.criticalPath(1), floorIs: "the critical path"})
}
