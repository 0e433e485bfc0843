package graph_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// A course makes random graphs whose nodes wait, and write a digest of all that they read.
type course struct {
	*rand.Rand
	lanes   []state.Channel[[]string]
	laps    state.Channel[int]
	bib     state.Channel[int]
	hurdles bool // some nodes ask, or fail at first
	unit    time.Duration
	retry   graph.NodeOption

	mu       sync.Mutex
	finishes map[string]int // by task key
}

func newCourse(seed uint64, hurdles bool, unit time.Duration) *course {
	c := &course{Rand: rand.New(rand.NewPCG(seed, 7)), hurdles: hurdles, unit: unit, finishes: map[string]int{},
		laps: state.Reduced("laps", reducer.Sum[int]()), bib: state.Value[int]("bib")}
	for i := range 6 {
		c.lanes = append(c.lanes, state.Reduced(fmt.Sprint("lane", i), reducer.Append[string]()))
	}
	return c
}

func mix(parts ...any) uint32 {
	h := fnv.New32a()
	fmt.Fprint(h, parts...)
	return h.Sum32() >> 8
}

func (c *course) runner(name string, reads []state.Channel[[]string], write state.Channel[[]string], lap bool) graph.NodeFunc {
	asks, stumbles := c.hurdles && c.IntN(8) == 0, c.hurdles && c.IntN(8) == 0
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		seen := []any{name, task.Path, task.Step, c.bib.Get(s)}
		for _, lane := range reads {
			seen = append(seen, lane.Get(s))
		}
		select {
		case <-backoff.Elapsed(time.Duration(mix(seen...)%50) * c.unit):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if stumbles && task.Attempt == 1 {
			return nil, errBoom
		}
		if asks {
			if _, err := word.Ask(ctx, fmt.Sprint(mix(seen...))); err != nil {
				return nil, err
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finishes[task.Key]++
		update := state.Update{write.Write([]string{fmt.Sprint(name, ":", mix(seen...))})}
		if lap {
			update = append(update, c.laps.Write(1))
		}
		return update, nil
	}
}

func (c *course) build(t *testing.T, depth int) *graph.Graph {
	channels := []state.AnyChannel{c.laps, c.bib}
	for _, lane := range c.lanes {
		channels = append(channels, lane)
	}
	b, size := graph.New(channels...), 3+c.IntN(10-7*depth)
	name := func(i int) string { return fmt.Sprint("n", i) }
	looks := make([]state.Channel[[]string], size) // what each node's routers read
	for i := range size {
		looks[i] = c.lanes[c.IntN(len(c.lanes))]
		options := [][]graph.NodeOption{{graph.Deferred()}, {graph.EachArrival()}, 11: nil}[c.IntN(12)]
		last, write := i == size-1, c.lanes[c.IntN(len(c.lanes))]
		if depth == 0 && !last && c.IntN(7) == 0 {
			b.AddSubgraph(name(i), c.build(t, 1), options...)
			continue
		}
		reads := []state.Channel[[]string]{looks[i]}[:c.IntN(2)]
		readable, writable := []state.AnyChannel{c.bib}, []state.AnyChannel{write}
		if len(reads) == 0 {
			looks[i] = state.Channel[[]string]{}
		} else {
			readable = append(readable, looks[i])
		}
		if last {
			readable, writable = append(readable, c.laps), append(writable, c.laps)
		}
		if c.IntN(12) > 0 {
			options = append(options, graph.Reads(readable...), graph.Writes(writable...))
		}
		b.AddNode(name(i), c.runner(name(i), reads, write, last), append(options, c.retry)...)
	}
	for i := range size {
		b.AddEdge(name(i), graph.End)
		if i == 0 || c.IntN(4) == 0 {
			b.AddEdge(graph.Start, name(i))
			continue
		}
		from, other := c.IntN(i), c.IntN(i)
		switch kind := c.IntN(8); {
		case kind == 0:
			b.AddFanOut(name(from), func(state.Snapshot) []graph.Route {
				return []graph.Route{graph.Send(name(i), c.bib.Write(1)), graph.Send(name(i), c.bib.Write(2))}
			}, name(i))
		case kind == 1 && from != other:
			b.AddJoin([]string{name(from), name(other)}, name(i))
		case kind == 2 && looks[from] != state.Channel[[]string]{}:
			b.AddConditionalEdges(name(from), func(s state.Snapshot) string {
				return []string{name(i), name(i), graph.End}[mix(looks[from].Get(s))%3]
			}, name(i), graph.End)
		case kind <= 4:
			b.AddEdge(name(from), name(i)).AddEdge(name(other), name(i))
		default:
			b.AddEdge(name(from), name(i))
		}
	}
	back := name(c.IntN(size))
	b.AddConditionalEdges(name(size-1), func(s state.Snapshot) string {
		if c.laps.Get(s) < 3 {
			return back
		}
		return graph.End
	}, back, graph.End)
	return compile(t, b)
}

// A race is how a run went.
type race struct {
	Values  string
	History []string
	Err     string
	took    time.Duration
}

func (c *course) race(t *testing.T, g *graph.Graph) race {
	th, began := g.With(graph.WithCheckpointer(checkpoint.NewMemory())).Thread("t"), time.Now()
	out, err := th.Invoke(t.Context(), nil)
	for {
		var answers []graph.Answer
		if p, paused := errors.AsType[*graph.Paused](err); paused {
			answers = append(answers, reply(*p, 0, "x"))
		} else if !errors.Is(err, errBoom) {
			break
		}
		out, err = th.Resume(t.Context(), answers...)
	}
	return raceOf(out, storyOf(t, &th.StoredThread), err, began)
}

// raceOf keeps only the cause of a failure, since timing decides which task fails first.
func raceOf(out state.Snapshot, history []string, err error, began time.Time) race {
	if err != nil {
		return race{Err: graph.OutcomeOf(err).Code}
	}
	return race{Values: out.String(), History: history, took: time.Since(began)}
}

// storyOf is a history at every depth, without its times.
func storyOf(t *testing.T, th *graph.StoredThread) (lines []string) {
	for c, err := range th.History(t.Context(), 0) {
		check(t, err)
		values, err := th.Values(t.Context(), c.ID)
		check(t, err)
		lines = append(lines, fmt.Sprintf("%d %v %v %s", c.ID, c.Ran, c.Next, values))
		for _, task := range c.Tasks {
			lines = append(lines, fmt.Sprint(task.Node, task.Send, task.Ending, task.Routes))
			for _, inner := range task.Inner {
				for step, err := range th.In(inner.ID).History(t.Context(), 0) {
					check(t, err)
					values, err := th.In(inner.ID).Values(t.Context(), step.ID)
					check(t, err)
					lines = append(lines, fmt.Sprintf("  %d %v %v %s", step.ID, step.Ran, step.Next, values))
				}
			}
		}
	}
	return lines
}

func TestRunningAheadChangesOnlyTheTime(t *testing.T) {
	for _, hurdles := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			faster := 0
			for seed := range uint64(300) {
				c := newCourse(seed, hurdles, time.Second)
				g := c.build(t, 0)
				want := c.race(t, g)
				clear(c.finishes)
				got := c.race(t, g.With(graph.WithRunAhead()))
				if diff := cmp.Diff(want, got, cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".took" }, cmp.Ignore())); diff != "" {
					t.Fatalf("seed %d (-at the barrier +ahead):\n%s", seed, diff)
				}
				for key, count := range c.finishes {
					if count > 1 {
						t.Fatalf("seed %d: task %s finished %d times", seed, key, count)
					}
				}
				if hurdles {
					continue
				}
				began := time.Now()
				out, err := g.With(graph.WithRunAhead()).Invoke(t.Context(), nil)
				bare := raceOf(out, nil, err, began)
				equal(t, []string{bare.Values, bare.Err}, []string{want.Values, want.Err})
				if slowest := max(got.took, bare.took); slowest > want.took {
					t.Fatalf("seed %d took %v, and at the barrier %v", seed, slowest, want.took)
				}
				if got.took < want.took {
					faster++
				}
			}
			if !hurdles && faster < 100 {
				t.Errorf("only %d runs were faster", faster)
			}
		})
	}
}

func TestRunningAheadSurvivesEveryCrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := graphtest.Answers(func(in graph.Interrupt) graph.Answer { return word.Answer(in.ID, "x") })
		for seed, tried := uint64(0), 0; tried < 12; seed++ {
			c := newCourse(seed, true, time.Millisecond)
			c.retry = graph.Retry(graph.RetryPolicy{Delay: time.Millisecond})
			g := c.build(t, 0).With(graph.WithRunAhead())
			if run := c.race(t, g); run.Err != "" || len(run.History) > 40 {
				continue
			}
			tried++
			if err := graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return g, nil }, nil, answers); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	})
}

// ladder has two branches of two nodes each, which take 1 and 9 seconds, and 9 and 1.
func ladder(second graph.NodeFunc, options ...graph.NodeOption) (*graph.Builder, state.Channel[int], state.Channel[int]) {
	left, right := state.Value[int]("left"), state.Value[int]("right")
	add := func(c state.Channel[int], wait time.Duration) graph.NodeFunc {
		return func(_ context.Context, s state.Snapshot) (state.Update, error) {
			time.Sleep(wait)
			return state.Update{c.Write(c.Get(s) + 1)}, nil
		}
	}
	if second == nil {
		second = add(right, 9*time.Second)
	}
	b := graph.New(left, right).
		AddNode("l1", add(left, time.Second), graph.Reads(left), graph.Writes(left)).
		AddNode("l2", add(left, 9*time.Second), graph.Reads(left), graph.Writes(left)).
		AddNode("r1", second, options...).
		AddNode("r2", add(right, time.Second), graph.Reads(right), graph.Writes(right)).
		AddEdge(graph.Start, "l1").AddEdge("l1", "l2").AddEdge("l2", graph.End).
		AddEdge(graph.Start, "r1").AddEdge("r1", "r2").AddEdge("r2", graph.End)
	return b, left, right
}

func TestATaskSaysWhyItCouldNotRunAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := ladder(nil)
		var notes []string
		for e, err := range compile(t, b, graph.WithRunAhead()).Stream(t.Context(), nil) {
			check(t, err)
			if e.Note != "" {
				notes = append(notes, e.Node+": "+e.Note)
			}
		}
		equal(t, notes, []string{`l2: it waited for "r1", which may write any channel; declare that node's graph.Writes`})
	})
}

func TestAnEditCannotChangeWhatAnEarlyTaskRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, left, right := ladder(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			time.Sleep(2 * time.Second)
			_, err := word.Ask(ctx, "q")
			return nil, err
		}, graph.Writes())
		th := newThread(t, b, graph.WithRunAhead())
		_, err := th.Invoke(t.Context(), nil)
		p, _ := errors.AsType[*graph.Paused](err)
		if err := th.Edit(t.Context(), state.Update{left.Write(7)}); !errors.Is(err, graph.ErrConflict) {
			t.Errorf("the edit gave %v", err)
		}
		check(t, th.Edit(t.Context(), state.Update{right.Write(7)}))
		began := time.Now()
		out, err := th.Resume(t.Context(), reply(*p, 0, "x"))
		check(t, err)
		equal(t, []any{left.Get(out), right.Get(out), time.Since(began)}, []any{2, 8, 3 * time.Second})
	})
}

func TestNothingRunsAheadOfABreakpointOrAnExit(t *testing.T) {
	exits := func(context.Context, state.Snapshot) (state.Update, error) {
		time.Sleep(5 * time.Second)
		return state.Update{graph.Goto(graph.Exit)}, nil
	}
	slow := func(context.Context, state.Snapshot) (state.Update, error) {
		time.Sleep(5 * time.Second)
		return nil, nil
	}
	for name, c := range map[string]struct {
		body    graph.NodeFunc
		targets []string
		option  graph.Option
	}{
		"exit":   {exits, []string{graph.Exit}, nil},
		"before": {slow, nil, graph.WithPauseBefore("r2")},
		"after":  {slow, nil, graph.WithPauseAfter("r1")},
		"limit":  {slow, nil, graph.WithStepLimit(1)},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, _, _ := ladder(c.body, graph.Writes(), graph.Targets(c.targets...))
			var started []string
			for e := range newThread(t, b, graph.WithRunAhead(), c.option).Stream(t.Context(), nil) {
				if e.Kind == graph.TaskStart {
					started = append(started, e.Node)
				}
			}
			slices.Sort(started)
			if got := strings.Join(started, " "); got != "l1 r1" {
				t.Errorf("%s: %s started", name, got)
			}
		})
	}
}

// A fast branch goes on while a slow one is still in its first step.
func ExampleWithRunAhead() {
	draft, facts := state.Value[string]("draft"), state.Value[string]("facts")
	polished := make(chan struct{})
	g, err := graph.New(draft, facts).
		AddNode("write", func(context.Context, state.Snapshot) (state.Update, error) {
			return state.Update{draft.Write("hello")}, nil
		}, graph.Reads(), graph.Writes(draft)).
		AddNode("polish", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			defer close(polished)
			return state.Update{draft.Write(strings.ToUpper(draft.Get(s)))}, nil
		}, graph.Reads(draft), graph.Writes(draft)).
		AddNode("research", func(context.Context, state.Snapshot) (state.Update, error) {
			<-polished // At the barrier, this would never come.
			return state.Update{facts.Write("found")}, nil
		}, graph.Reads(), graph.Writes(facts)).
		AddEdge(graph.Start, "write").AddEdge("write", "polish").AddEdge("polish", graph.End).
		AddEdge(graph.Start, "research").AddEdge("research", graph.End).
		Compile(graph.WithRunAhead())
	if err != nil {
		panic(err)
	}
	fmt.Println(g.Invoke(context.Background(), nil))
	// Output: {draft="HELLO" facts="found"} <nil>
}

// overtaking has node early run ahead of node slow, which is in the superstep before it.
func overtaking(slow part, early graph.NodeFunc) *graph.Builder {
	apart := []graph.NodeOption{graph.Reads(item), graph.Writes(path)}
	if slow.sub == nil {
		slow.options = apart
	}
	return sketch("^ fast early $, ^ slow $", parts{"fast": marked(apart...), "slow": slow, "early": does(early, apart...)})
}

// inAnHour is body after that long.
func inAnHour(body graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		time.Sleep(time.Hour)
		return body(ctx, s)
	}
}

func TestAnEarlyQuestionHasItsWholeTimeOnceItIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hurried := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			answer, err := word.Within(time.Minute).Ask(ctx, "x")
			return mark(answer), err
		}
		th := reopener(t, overtaking(does(inAnHour(says("slow"))), hurried), graph.WithRunAhead())
		p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
		equal(t, time.Until(p.Interrupts[0].Deadline), time.Minute)
		ran(th().Resume(t.Context(), reply(p, 0, "yes"))).done(t, "fast slow yes")
	})
}

func TestAnEditInASubgraphCannotChangeWhatAnEarlyTaskRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sub := compile(t, sketch("^ q $", parts{"q": does(inAnHour(asks("x")), graph.Reads(), graph.Writes(path))}))
		th := newThread(t, overtaking(nests(sub), says("early")), graph.WithRunAhead())
		ran(th.Invoke(t.Context(), nil)).paused(t, "x")
		wantError(t, th.In("slow").Edit(t.Context(), state.Update{item.Write(1)}), graph.ErrConflict, "has run ahead")
		check(t, th.In("slow").Edit(t.Context(), state.Update{count.Write(1)}))
	})
}

func TestAbandoningKeepsWhatFinishedEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := reopener(t, overtaking(does(inAnHour(failsFirst(1, says("slow")))), says("early")), graph.WithRunAhead(), graph.WithAbandon())
		ran(th().Invoke(t.Context(), nil)).failed(t, errBoom)
		ran(th().Invoke(t.Context(), mark("again"))).done(t, "fast early again fast slow early")
	})
}
