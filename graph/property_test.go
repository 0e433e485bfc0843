package graph_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	ledger  = state.Reduced("ledger", reducer.Merge[string, int]())
	scratch = state.Reduced("scratch", reducer.Concat()) // only in subgraphs
)

func digest(parts ...any) int {
	h := fnv.New32a()
	fmt.Fprint(h, parts...)
	return int(h.Sum32() >> 4)
}

// A gremlin disturbs nodes. The zero gremlin does nothing.
type gremlin struct {
	mu       sync.Mutex
	random   *rand.Rand
	cancel   func()
	stop     func()
	effects  map[string]int // by task key
	finished map[string]int
}

func (g *gremlin) roll(n int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.random.IntN(n)
}

func (g *gremlin) note(in map[string]int, key string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	in[key]++
}

func (g *gremlin) disturb(ctx context.Context) error {
	if g.random == nil {
		return nil
	}
	key := taskOf(ctx).Key
	if _, err := graph.Once(ctx, "effect", func(context.Context) (bool, error) { g.note(g.effects, key); return true, nil }); err != nil {
		return err
	}
	time.Sleep(time.Duration(g.roll(5)) * time.Millisecond)
	for i := range digest(key) % 8 / 3 * (digest(key, 1) % 2) {
		if answer, err := word.Ask(ctx, fmt.Sprint(key, i)); err != nil {
			return err
		} else if answer != fmt.Sprint(key, i) {
			return graph.Permanent(fmt.Errorf("task %s got the answer %s", key, answer))
		}
	}
	switch g.roll(40) {
	case 0, 1, 2:
		return errBoom
	case 3:
		panic(errBoom)
	case 4:
		g.cancel()
	case 5:
		g.stop()
	}
	if g.roll(2) == 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	g.note(g.finished, key)
	return nil
}

// randomGraph makes the same graph from the same r, with or without a gremlin.
// Each write depends on all that the node saw, so any difference shows at the end.
func randomGraph(t *testing.T, r *rand.Rand, g *gremlin, depth int) (*graph.Builder, []graph.Option) {
	size := 2 + r.IntN(6-2*min(depth, 2))
	name := func(i int) string {
		if i >= size {
			return graph.End
		}
		return fmt.Sprint("n", i)
	}
	b := graph.New(path, total, item, ledger)
	if depth > 0 {
		b = graph.New(path, total, item, ledger, scratch)
	}
	b.AddEdge(graph.Start, name(0))
	for i := range size {
		later := func() string { return name(i + 1 + r.IntN(size-i)) }
		var options []graph.NodeOption
		switch r.IntN(10) {
		case 0:
			options = append(options, graph.Deferred())
		case 1:
			options = append(options, graph.EachArrival())
		case 2, 3:
			options = append(options, graph.Retry(graph.RetryPolicy{}))
		case 4:
			options = append(options, graph.Concurrency(1))
		}
		if depth < 2 && r.IntN(4) == 0 {
			sub, subOptions := randomGraph(t, r, g, depth+1)
			b.AddSubgraph(name(i), compile(t, sub, subOptions...), options...)
		} else {
			own := later()
			b.AddNode(name(i), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				seen := digest(s, i)
				update := state.Update{path.Write([]string{fmt.Sprint(i, ":", seen%1000)}), total.Write(1), ledger.Write(map[string]int{fmt.Sprint(seen % 40): seen})}
				if depth > 0 {
					update = append(update, scratch.Write(fmt.Sprint(seen%10)))
				}
				if seen%7 == 0 {
					update = append(update, graph.Goto(own))
				}
				if seen%19 == 0 {
					update = append(update, path.Replace(path.Get(s)[len(path.Get(s))/2:]))
				}
				return update, g.disturb(ctx)
			}, append(options, graph.Targets(own))...)
		}
		b.AddEdge(name(i), later())
		if i > 0 {
			b.AddEdge(name(r.IntN(i)), name(i))
		}
		switch x, y, back := later(), later(), name(r.IntN(i+1)); r.IntN(7) {
		case 0:
			b.AddConditionalEdges(name(i), func(s state.Snapshot) string { return []string{x, y}[digest(s)%2] }, x, y)
		case 1, 2:
			if x != graph.End {
				b.AddFanOut(name(i), func(s state.Snapshot) []graph.Route { return sends(x, digest(s)%3)(s) }, x)
			}
		case 3:
			b.AddConditionalEdges(name(i), func(s state.Snapshot) string {
				if total.Get(s) < 10 {
					return back
				}
				return graph.End
			}, back, graph.End)
		case 4:
			if i > 1 && depth == 0 {
				b.AddJoin([]string{name(i - 1), name(r.IntN(i - 1))}, name(i))
			}
		}
	}
	options := []graph.Option{graph.WithConcurrency(r.IntN(4))}
	if before, after := name(r.IntN(size)), name(r.IntN(size)); r.IntN(3) == 0 && g.random != nil {
		options = append(options, graph.WithPauseBefore(before), graph.WithPauseAfter(after))
	}
	return b, options
}

// endure runs a thread to its end, through whatever the gremlin does.
func (g *gremlin) endure(t *testing.T, open func() *graph.Thread) outcome {
	th := open()
	var answers []graph.Answer
	for call := range 5000 {
		ctx, cancel := context.WithCancel(t.Context())
		stop := make(chan struct{})
		g.cancel, g.stop = cancel, sync.OnceFunc(func() { close(stop) })
		if g.roll(2) == 0 {
			th = open()
		}
		limited := th.With(graph.WithStop(stop), graph.WithStepLimit(1+g.roll(8)))
		var o outcome
		switch {
		case call == 0:
			o = ran(limited.Invoke(ctx, nil))
		case g.roll(2) == 0:
			o = ran(limited.Resume(ctx, answers...))
		default:
			check(t, th.Answer(ctx, answers...))
			_, o = drain(limited.StreamResume(ctx))
		}
		cancel()
		stored := stateOf(t, open())
		equal(t, stored.Values, o.values)
		if o.err == nil || errors.Is(o.err, graph.ErrIncompleteJoin) {
			return o
		}
		if p, ok := errors.AsType[*graph.Paused](o.err); ok {
			equal(t, stored.Interrupts, p.Interrupts)
		} else if !slices.ContainsFunc([]error{errBoom, context.Canceled, graph.ErrStopped, graph.ErrStepLimit}, func(e error) bool { return errors.Is(o.err, e) }) {
			t.Fatal(o.err)
		}
		answers = nil
		for _, in := range stored.Interrupts {
			if g.roll(3) > 0 {
				answers = append(answers, graph.Answer{ID: in.ID, Value: in.Prompt})
			}
		}
	}
	t.Fatal("the run makes no progress")
	return outcome{}
}

func TestDisturbedRunEndsLikeAnUndisturbedOne(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, _ := randomGraph(t, rand.New(rand.NewPCG(seed, 1)), &gremlin{}, 0)
				want := ran(compile(t, b).Invoke(t.Context(), nil))
				if !errors.Is(want.err, graph.ErrIncompleteJoin) {
					check(t, want.err)
				}

				g := &gremlin{random: rand.New(rand.NewPCG(seed, 2)), effects: map[string]int{}, finished: map[string]int{}}
				b, options := randomGraph(t, rand.New(rand.NewPCG(seed, 1)), g, 0)
				got := g.endure(t, reopener(t, b, options...))
				if diff := cmp.Diff(want.values, got.values); diff != "" || fmt.Sprint(want.err) != fmt.Sprint(got.err) {
					t.Fatalf("ended with %v, want %v (-want +got):\n%s", got.err, want.err, diff)
				}
				equal(t, len(g.finished), total.Get(want.values))
				for key := range g.effects {
					equal(t, []int{g.effects[key], g.finished[key]}, []int{1, 1})
				}
			})
		})
	}
}
