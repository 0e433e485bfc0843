package bench

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

// A feature is timed at three sizes, each ten times the last. Its cost per unit
// should stay level.
type feature struct {
	name     string
	smallest int
	units    int // how many one call does; 0 if that is its size
	at       func(n int) setup
}

func features() []feature {
	file := onSQLite(sqlite.WithoutFsync())
	return []feature{
		{"Invoke a loop of n steps, per step", 100, 0, loop},
		{"Stream a loop of n steps, per step", 100, 0, streamLoop},
		{"n channels, written in turn, per step", 50, 1000, manyChannels(nil)},
		{"The same with checkpoints", 50, 1000, manyChannels(inMemory)},
		{"A loop of n steps five subgraphs deep, per step", 100, 0, deep(nil)},
		{"The same with checkpoints", 100, 0, deep(inMemory)},
		{"A fan-in held beside a branch of n nodes, per step", 100, 0, heldBeside},
		{"n uneven diamonds inside a loop, per diamond", 100, 0, diamonds},
		{"n Sends with a router on each, per Send", 100, 0, routedSends(nil)},
		{"The same with checkpoints in memory", 100, 0, routedSends(inMemory)},
		{"The same on SQLite with fsync", 100, 0, routedSends(onSQLite())},
		{"Add a key to a map of n keys, with checkpoints, per step", 1000, 100, bigMap(func(mapChannel, state.Snapshot, int) {})},
		{"The same, looking up a key at each step", 1000, 100, bigMap(lookUpKey)},
		{"The same, reading the whole map at each step", 1000, 100, bigMap(viewMap)},
		{"Append n structs, with checkpoints, per step", 100, 0, structs},
		{"One more turn on a SQLite thread of n turns", 10, 1, nextTurn(file)},
		{"Read the latest 50 of n checkpoints", 1000, 1, onHistory(file, readPage)},
		{"Read all n checkpoints, per checkpoint", 1000, 0, onHistory(file, readAll)},
		{"Fork from the middle of n checkpoints", 1000, 1, onHistory(file, forkMiddle)},
		{"Prune one of n checkpoints", 1000, 1, onHistory(file, pruneOne)},
		{"List 50 paused threads among n", 1000, 1, listPaused(file)},
		{"Propose, accept and run n calls, per call", 10, 0, approvals},
		{"Answer one of n pending questions, and resume", 10, 1, answerOne},
		{"Validate a YAML file of n nodes, per node", 100, 0, validate},
	}
}

// BenchmarkWide does its own timing, so it ignores b.N.
func BenchmarkWide(b *testing.B) {
	report := "\n| Feature | n | At n | At 10n | At 100n | Allocated at n | At 100n |\n|---|---|---|---|---|---|---|\n"
	for _, f := range features() {
		done := false
		b.Run(f.name, func(b *testing.B) {
			if done {
				return
			}
			var spent, allocated [3]float64
			for i, n := range []int{f.smallest, 10 * f.smallest, 100 * f.smallest} {
				work, units := f.at(n)(b), float64(f.units)
				if f.units == 0 {
					units = float64(n)
				}
				spent[i] = race(b, func(testing.TB) func() { return work })[0] / units
				allocated[i] = bytesAllocated(work) / units
			}
			report += fmt.Sprintf("| %s | %d | %s | %s | %s | %.0f B | %.0f B |\n", f.name, f.smallest,
				duration(spent[0]), duration(spent[1]), duration(spent[2]), allocated[0], allocated[2])
			done = true
		})
	}
	fmt.Println(report)
}

func TestEveryFeatureGetsItsResult(t *testing.T) {
	for _, f := range features() {
		t.Run(f.name, func(t *testing.T) { f.at(f.smallest)(t)() })
	}
}

func bytesAllocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

// invoker runs g with no thread if open is nil, and otherwise on a new one.
func invoker(tb testing.TB, g *graph.Graph, open opener) func() state.Snapshot {
	if open == nil {
		return func() state.Snapshot { return must(g.Invoke(ctx, nil)) }
	}
	thread := g.With(graph.WithCheckpointer(open(tb))).Thread("thread")
	return func() state.Snapshot {
		defer func() { check(thread.Delete(ctx)) }()
		return must(thread.Invoke(ctx, nil))
	}
}

func streamLoop(n int) setup {
	return func(testing.TB) func() {
		g := buildLoop(n, plusOne, nil)
		return func() {
			events := 0
			for _, err := range g.Stream(ctx, nil) {
				check(err)
				events++
			}
			expect(events, 4*n+1)
		}
	}
}

func manyChannels(open opener) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			typed, handles := make([]state.Channel[int], n), make([]state.AnyChannel, n)
			for i := range typed {
				typed[i] = state.Value[int](name(i))
				handles[i] = typed[i]
			}
			run := invoker(tb, buildLoop(1000, func(_ context.Context, s state.Snapshot) (state.Update, error) {
				step := count.Get(s)
				return state.Update{count.Write(step + 1), typed[step%n].Write(typed[step%n].Get(s) + 1)}, nil
			}, nil, handles...), open)
			return func() { expect(count.Get(run()), 1000) }
		}
	}
}

func deep(open opener) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			g := buildLoop(n, plusOne, nil)
			for range 5 {
				g = must(graph.New(count).AddSubgraph("inner", g).AddEdge(graph.Start, "inner").AddEdge("inner", graph.End).Compile())
			}
			run := invoker(tb, g, open)
			return func() { expect(count.Get(run()), n) }
		}
	}
}

func nothing(context.Context, state.Snapshot) (state.Update, error) { return nil, nil }

func heldBeside(n int) setup {
	return func(testing.TB) func() {
		b := graph.New(count).AddNode("join", plusOne).AddEdge("join", graph.End)
		b.AddEdge(line(b, graph.Start, []string{"short"}, nothing), "join").AddEdge(line(b, graph.Start, names(n), plusOne), "join")
		return counts(must(b.Compile()), n+1)
	}
}

func diamonds(n int) setup {
	return func(testing.TB) func() {
		b := graph.New(count)
		top := line(b, graph.Start, []string{"top"}, nothing)
		for _, join := range names(n) {
			b.AddNode(join, plusOne).AddEdge(top, join).AddEdge(line(b, top, []string{join + "a", join + "b"}, nothing), join)
			top = join
		}
		return counts(must(b.AddConditionalEdges(top, func(state.Snapshot) string { return graph.End }, "top", graph.End).Compile()), n)
	}
}

func routedSends(open opener) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			run := invoker(tb, must(sendEach(n).AddNode("work", addItem).AddNode("odd", plusOne).AddEdge("odd", graph.End).
				AddConditionalEdges("work", func(s state.Snapshot) string { return [2]string{graph.End, "odd"}[item.Get(s)%2] }, "odd", graph.End).
				Compile()), open)
			return func() { expect(total.Get(run()), sumBelow(n)) }
		}
	}
}

type mapChannel = state.Channel[map[string]int]

func lookUpKey(index mapChannel, s state.Snapshot, n int) {
	_, found := state.Lookup(index, s, name(count.Get(s)*7919%n))
	if !found {
		panic("the key is missing")
	}
}

func viewMap(index mapChannel, s state.Snapshot, n int) { expect(len(index.View(s)), n) }

func bigMap(read func(index mapChannel, s state.Snapshot, n int)) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			index, all := state.Reduced("index", reducer.Merge[string, int]()), map[string]int{}
			for i := range n {
				all[name(i)] = i
			}
			thread := buildLoop(100, func(_ context.Context, s state.Snapshot) (state.Update, error) {
				step := count.Get(s)
				read(index, s, n)
				return state.Update{count.Write(step + 1), index.Write(map[string]int{name(step % n): step})}, nil
			}, inMemory(tb), index).Thread("thread")
			must(thread.Invoke(ctx, state.Update{index.Write(all)}))
			return func() { expect(count.Get(must(thread.Invoke(ctx, nil)))%100, 0) }
		}
	}
}

type order struct {
	ID     int
	Placed time.Time
	Lines  []struct{ SKU string }
	Tags   map[string]string
}

func structs(n int) setup {
	return func(tb testing.TB) func() {
		orders := state.Reduced("orders", reducer.Append[order]())
		run := invoker(tb, buildLoop(n, func(_ context.Context, s state.Snapshot) (state.Update, error) {
			o := order{count.Get(s), time.Now(), []struct{ SKU string }{{"kettle"}, {"cup"}}, map[string]string{"gift": "yes"}}
			return state.Update{count.Write(o.ID + 1), orders.Write([]order{o})}, nil
		}, nil, orders), inMemory)
		return func() { expect(len(orders.View(run())), n) }
	}
}

func nextTurn(open opener) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			thread, turns := buildLoop(1, say, open(tb), items).Thread("thread"), 0
			turn := func() {
				turns++
				expect(len(items.View(must(thread.Invoke(ctx, nil)))), turns)
			}
			for range n {
				turn()
			}
			return turn
		}
	}
}

func onHistory(open opener, work func(thread *graph.Thread, n int)) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			thread := buildLoop(n-1, plusOne, open(tb)).Thread("thread")
			must(thread.Invoke(ctx, nil))
			return func() { work(thread, n) }
		}
	}
}

func readAll(thread *graph.Thread, n int) {
	read := 0
	for _, err := range thread.History(ctx, 0) {
		check(err)
		if read++; read == n {
			break
		}
	}
	expect(read, n)
}

func readPage(thread *graph.Thread, _ int)   { readAll(thread, 50) }
func forkMiddle(thread *graph.Thread, n int) { check(thread.Fork(ctx, int64(n/2))) }

func pruneOne(thread *graph.Thread, n int) {
	check(thread.Edit(ctx, state.Update{count.Write(0)}))
	expect(must(thread.Prune(ctx, graph.Retention{Count: n})), 1)
}

func listPaused(open opener) func(int) setup {
	return func(n int) setup {
		return func(tb testing.TB) func() {
			store := open(tb)
			for i := range n {
				lease, status := checkpoint.Lease{Thread: name(i), Owner: "owner", TTL: time.Second}, checkpoint.Done
				if i%(n/50) == 0 {
					status = checkpoint.Paused
				}
				must(store.Acquire(ctx, lease, true))
				check(store.Commit(ctx, lease, checkpoint.Batch{Status: status, Release: true}))
			}
			return func() { expect(len(must(store.List(ctx, checkpoint.Query{Status: checkpoint.Paused, Limit: 50}))), 50) }
		}
	}
}

func approvals(n int) setup {
	return func(tb testing.TB) func() {
		gate, calls := hitl.Gate[int]{Do: func(context.Context, hitl.Call) (int, error) { return 1, nil }}, make([]hitl.Call, n)
		for i := range calls {
			calls[i] = must(hitl.NewCall("pay", map[string]int{"invoice": i}))
		}
		thread := buildLoop(n, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			results, err := gate.Run(ctx, "pay", calls...)
			paid := 0
			for _, r := range results {
				paid += r.Value
			}
			return state.Update{count.Write(paid)}, err
		}, inMemory(tb)).Thread("thread")
		return func() {
			var answers []graph.Answer
			for _, request := range hitl.Requests(interrupts(thread.Invoke(ctx, nil))) {
				answers = append(answers, request.Accept("", ""))
			}
			expect(count.Get(must(thread.Resume(ctx, answers...))), n)
			check(thread.Delete(ctx))
		}
	}
}

// answerOne has each task ask again and again, so that n stay pending.
func answerOne(n int) setup {
	return func(tb testing.TB) func() {
		inner := must(graph.New(count).AddNode("ask", ask).AddEdge(graph.Start, "ask").
			AddConditionalEdges("ask", func(state.Snapshot) string { return "ask" }, "ask", graph.End).Compile())
		thread := must(sendEach(n).AddSubgraph("work", inner).AddEdge("work", graph.End).Compile(graph.WithCheckpointer(inMemory(tb)))).Thread("thread")
		pending := interrupts(thread.Invoke(ctx, nil))
		turn := 0
		return func() {
			turn++
			pending = interrupts(thread.Resume(ctx, howMany.Answer(pending[turn%n].ID, 1)))
			expect(len(pending), n)
		}
	}
}

func validate(n int) setup {
	return func(testing.TB) func() {
		var nodes, edges strings.Builder
		for i := range n {
			fmt.Fprintf(&nodes, "  - {id: %s, kind: llm, runner: {mode: execute}}\n", name(i))
			fmt.Fprintf(&edges, "  - {from: %s, to: %s, when: \"true\"}\n", name(i), strings.Replace(name(i+1), name(n), "finalize", 1))
		}
		source := []byte("id: wide.chain\nversion: 1\ncategory: bench\ndescription: A chain.\nnodes:\n" + nodes.String() + "edges:\n" + edges.String() + "finalize: {artifact: out.md}\n")
		return func() { expect(len(must(yamlgraph.Load("chain.yaml", source)).Nodes), n) }
	}
}
