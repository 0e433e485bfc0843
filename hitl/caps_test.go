package hitl_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func reads(n int) (calls []hitl.Call) {
	for i := range n {
		calls = append(calls, call("read", strconv.Itoa(i)))
	}
	return calls
}

func TestPitfallParallelCallsKeepToTheCap(t *testing.T) {
	w := newWorld(t, capCalls(6))
	got := w.branch("n", propose(w.gate(), reads(8)...)).finish(append(slices.Repeat(of(hitl.Done), 6), hitl.OverBudget, hitl.OverBudget))
	w.wantRan(each(reads(6), show)...)
	w.is(got[7].Err(), budget.ErrExhausted)

	w = newWorld(t, capCalls(6))
	sub := newWorld(t).branch("n", propose(w.gate(), reads(4)...)).compile()
	for _, name := range of("a", "b") {
		w.builder.AddSubgraph(name, sub).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	}
	out, err := w.thread().Invoke(t.Context(), nil)
	w.is(err, nil)
	w.same("calls and results", of(6, 8), of(len(w.ran), len(results.Get(out))))
}

func TestPitfallCounterSurvivesAPause(t *testing.T) {
	w := newWorld(t, capCalls(1))
	w.branch("n", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		first, err := w.gate().Run(ctx, "first", call("pay", "1"))
		if err != nil {
			return nil, err
		}
		second, err := w.gate().Run(ctx, "second", call("pay", "2"))
		return state.Update{results.Replace(append(first, second...))}, err
	})
	for turn := 1; turn <= 2; turn++ {
		_, _ = w.thread().Invoke(t.Context(), nil)
		w.finish(of(hitl.Done, hitl.OverBudget), w.pause(of("pay 1"))[0].Accept("", ""))
		w.same("calls", turn, len(w.ran))
	}
}

func TestStopAtCap(t *testing.T) {
	w := newWorld(t, capCalls(1))
	g := w.gate()
	g.StopAtCap = true
	w.branch("n", propose(g, reads(2)...), graph.Retry(graph.RetryPolicy{}))
	_, err := w.thread().Invoke(t.Context(), nil)
	exhausted, _ := errors.AsType[*budget.ExhaustedError](err)
	w.same("error", &budget.ExhaustedError{Unit: budget.Calls, Cap: 1, Used: 1, Wanted: 1}, exhausted)
	w.wantRan("read 0")
	w.options = append(w.options, capCalls(2))
	w.finish(of(hitl.Done, hitl.Done))
	w.wantRan("read 0", "read 1")
}

func crowd(t *testing.T, tasks int, limit int64) *world {
	w := newWorld(t, capCalls(limit))
	g := w.gate()
	g.Repeatable = func(hitl.Call) bool { return true }
	w.builder.AddNode("n", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		_, err := g.Run(ctx, "batch", call("read", strconv.Itoa(item.Get(s))))
		return nil, err
	}).AddEdge("n", graph.End).AddFanOut(graph.Start, func(state.Snapshot) (routes []graph.Route) {
		for i := range tasks {
			routes = append(routes, graph.Send("n", item.Write(i)))
		}
		return routes
	}, "n")
	return w
}

// A slowStore takes time to commit, as a disk does, so that tasks share commits.
type slowStore struct{ checkpoint.Store }

func (s slowStore) Commit(ctx context.Context, l checkpoint.Lease, b checkpoint.Batch) error {
	time.Sleep(time.Millisecond)
	return s.Store.Commit(ctx, l, b)
}

// survives crashes a crowd at its nth store call, if it makes that many, and resumes it.
func survives(w *world, limit int64, n int, after bool) (crashed bool) {
	w.Helper()
	crashed = w.crash(n, after)
	if slow, ok := w.store.(slowStore); ok {
		w.store = slow.Store
	}
	w.finish(nil)
	if ran, used := int64(len(w.ran)), w.used()[budget.Calls]; ran > limit || used != limit || !crashed && ran != limit {
		w.Fatalf("crash at store call %d: %d calls started and %d were counted, under a cap of %d", n, ran, used, limit)
	}
	return crashed
}

func TestThousandTasksAgainstACapOfAHundred(t *testing.T) {
	w := crowd(t, 1000, 100)
	w.finish(nil)
	w.same("calls", 100, len(w.ran))
	synctest.Test(t, func(t *testing.T) {
		for _, after := range of(false, true) {
			n := 0
			for crashed := true; crashed; n++ {
				w := crowd(t, 1000, 100)
				w.store = slowStore{w.store}
				crashed = survives(w, 100, n+1, after)
			}
			t.Logf("crashed at each of %d store calls", n-1)
		}
	})
}

// With an instant store nearly every write is its own commit, so crashes fall between all of them.
func TestCrashBetweenAnyTwoWrites(t *testing.T) {
	for _, after := range of(false, true) {
		for n := 1; survives(crowd(t, 20, 5), 5, n, after); n++ {
		}
	}
}

func TestNegativeCostIsRefusedLikeAnyBadArgument(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	g.Cost = func(c hitl.Call) budget.Amounts {
		n, _ := strconv.ParseInt(string(c.Args), 10, 64)
		return budget.Amounts{"cents": n}
	}
	r := w.branch("n", propose(g, call("pay", "-5"), call("pay", "5"))).pause(of("pay 5"))[0]
	r = w.pause(of("pay 5"), r.Edit([]byte("-1"), "", ""))[0]
	w.finish(of(hitl.Invalid, hitl.Done), r.Accept("", ""))
	w.same("used", int64(5), w.used()["cents"])
}

func TestCapOnAToolsBareNameIsRefused(t *testing.T) {
	w := newWorld(t, budget.WithCaps(budget.Amounts{"read": 0}))
	_, err := w.branch("n", propose(w.gate(), call("read", "1"))).thread().Invoke(t.Context(), nil)
	w.is(err, graph.ErrInvalid)
	w.options = of(budget.WithCaps(budget.Amounts{budget.CallsTo("read"): 0}))
	w.finish(of(hitl.OverBudget))
	w.wantRan()
}

func TestAcceptedCallsShareCommits(t *testing.T) {
	commits := func(n int) (took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			w.store = slowStore{w.store}
			requests := w.branch("n", propose(hitl.Gate[string]{Do: w.do}, reads(n)...)).pause(each(reads(n), show))
			start := time.Now()
			w.finish(slices.Repeat(of(hitl.Done), n), each(requests, func(r hitl.Request) graph.Answer { return r.Accept("", "") })...)
			took = time.Since(start)
		})
		return took / time.Millisecond
	}
	if few, many := commits(2), commits(200); many > 3*few {
		t.Errorf("2 calls took %d commits, and 200 took %d", few, many)
	}
}
