package temporal_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/state"
)

// patient is for tests that count attempts, of which a slow machine must cost none.
var patient = temporal.WithHeartbeatTimeout(time.Minute)

func TestStoppingWorkerHandsOverAtAStepBoundary(t *testing.T) {
	t.Parallel()
	r, entered := newRig(t, temporal.WithAttempts(1), patient), make(chan struct{})
	signed := func(by string) *graph.Graph {
		return toy.Chain("g", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			close(entered) // a second attempt would panic
			<-activity.GetWorkerStopChannel(ctx)
			return toy.Says(by), ctx.Err()
		}, func(context.Context, state.Snapshot) (state.Update, error) { return toy.Says(by), nil })
	}
	stop := r.work(worker.Options{}, signed("old"))
	thread := r.start(signed(""), "t")
	r.receive(entered)
	stop()
	status, err := thread.Status(r.ctx)
	r.ok(err)
	r.equal([]any{status.Status, status.Leased, status.Scheduled, status.Next}, []any{checkpoint.Stopped, false, true, []string{"b"}})
	r.work(worker.Options{}, signed("new"))
	r.finishes(thread, "old", "new")
	// A repeated signal may add an activity that finds nothing to do, but none may fail.
	history := r.ended(thread, "handover")[0]
	r.equal(count(history, enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED), count(history, enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED))
	for _, e := range history.Events {
		r.equal(e.GetActivityTaskStartedEventAttributes().GetAttempt() > 1, false)
	}
}

func TestGraphsOwnStopHandsOverToo(t *testing.T) {
	t.Parallel()
	r, own := newRig(t, patient), make(chan struct{})
	g := toy.Chain("g", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		close(own)
		return toy.Mark(ctx, s)
	}, toy.Mark)
	stop := r.work(worker.Options{}, g.With(graph.WithStop(own)))
	thread := r.start(g, "t")
	r.reaches(thread, func(s temporal.Status) bool {
		return !s.Scheduled || count(r.histories(thread)[0], enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED) > 0
	})
	stop()
	status, err := thread.Status(r.ctx)
	r.ok(err)
	r.equal([]any{status.Scheduled, status.Next}, []any{true, []string{"b"}})
	r.work(worker.Options{}, g)
	r.finishes(thread, "a", "b")
}

func TestNodeThatOutlastsTheStopTimeoutRunsElsewhere(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t), toy.NewLatch()
	g := toy.Chain("g", toy.Mark, slow.Node)
	stop := r.work(worker.Options{WorkerStopTimeout: 50 * time.Millisecond}, g)
	thread := r.start(g, "t")
	r.receive(slow.Entered)
	stop()
	r.work(worker.Options{}, g)
	r.receive(slow.Entered)
	close(slow.Open)
	r.finishes(thread, "a", "b")
}

func TestFailureOfANodeIsNotRetriedByTemporal(t *testing.T) {
	t.Parallel()
	r := newRig(t, patient)
	var calls atomic.Int32
	inner := toy.Compile(graph.New(toy.Trail).AddNode("flaky", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if calls.Add(1) <= 2 {
			return nil, errors.New("secret trouble")
		}
		return toy.Mark(ctx, s)
	}, graph.Retry(graph.RetryPolicy{Attempts: 2, Delay: time.Millisecond})).AddEdge(graph.Start, "flaky").AddEdge("flaky", graph.End))
	g := toy.Compile(graph.New(toy.Trail).AddSubgraph("sub", inner).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End), graph.WithName("g"))
	r.work(worker.Options{}, g)
	thread := r.start(g, "t")
	check := func() {
		t.Helper()
		err := r.failure(thread)
		e, ok := errors.AsType[*graph.NodeError](err)
		if !ok {
			t.Fatalf("got %v, want a node's error", err)
		}
		r.equal([]any{e.Path, e.Node, e.Attempt, e.Err.Error(), calls.Load()}, []any{[]string{"sub"}, "flaky", 2, "secret trouble", int32(2)})
	}
	check()
	if strings.Contains(r.ended(thread, "failed")[0].String(), "secret") {
		t.Error("the node's words are in the history")
	}
	r.deliverAgain(g, "t")
	check()
	r.ok(thread.Resume(r.ctx))
	r.finishes(thread, "flaky")
}

func TestErrorsKeepTheirKind(t *testing.T) {
	t.Parallel()
	r := newRig(t, temporal.WithAttempts(2), patient)
	long := toy.Chain("long", toy.Mark, toy.Mark).With(graph.WithStepLimit(1))
	costly := toy.Chain("costly", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := budget.Spend(ctx, budget.Amounts{budget.Calls: 2})
		return nil, err
	}).With(budget.WithCaps(budget.Amounts{budget.Calls: 1}))
	renamed := toy.Compile(graph.New(toy.Trail).AddNode("z", toy.Mark).AddEdge(graph.Start, "z").AddEdge("z", graph.End), graph.WithName("changed"))
	changed := r.start(toy.Chain("changed", toy.Mark), "changed")
	r.work(worker.Options{}, long, costly, renamed)
	r.is(r.failure(changed), graph.ErrGraphChanged)
	for _, c := range []struct {
		g    *graph.Graph
		want []error
	}{
		{long, []error{graph.ErrStepLimit}},
		{costly, []error{budget.ErrExhausted}},
	} {
		err := r.failure(r.start(c.g, c.g.Topology().Name))
		for _, want := range c.want {
			r.is(err, want)
		}
	}

	w, err := r.NewWorker(worker.Options{}, idle(1).With(graph.WithStepLimit(0)))
	r.ok(err)
	r.is(w.Start(), graph.ErrInvalid)
}

func TestRunWaitsForAWorkerThatHasItsGraph(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), idle(1)
	stop := r.work(worker.Options{}, asking())
	thread := r.start(g, "t")
	r.reaches(thread, func(s temporal.Status) bool { return s.Attempt > 1 })
	stop()
	r.work(worker.Options{}, g)
	r.finishes(thread, "a")
}

func TestSecondDeliveryPassesNoBreakpoint(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), toy.Chain("g", toy.Mark, toy.Mark).With(graph.WithPauseBefore("b"))
	r.work(worker.Options{}, g)
	thread := r.start(g, "t")
	r.equal(r.pauses(thread).Breakpoints, []graph.Breakpoint{{Node: "b"}})
	r.deliverAgain(g, "t")
	r.equal(r.pauses(thread).Breakpoints, []graph.Breakpoint{{Node: "b"}})
	r.ok(g.With(graph.WithCheckpointer(r.store)).Thread("t").Edit(r.ctx, toy.Says("edited")))
	r.ok(thread.Resume(r.ctx))
	r.finishes(thread, "a", "edited", "b")
}

func TestWorkerRunsTheGraphThatTheThreadWasStoredWith(t *testing.T) {
	t.Parallel()
	r, g, other := newRig(t), toy.Chain("g", toy.Mark), toy.Chain("other", toy.Ask)
	thread := r.start(g, "t")
	r.signal(other, "t", map[string]any{"posted": true})
	r.work(worker.Options{}, g, other)
	r.finishes(thread, "a")
}

func TestOutageOfTheStoreCostsNoAttempts(t *testing.T) {
	t.Parallel()
	r, g := newRig(t, temporal.WithAttempts(1), patient), idle(1)
	var refusals atomic.Int32
	outage := *r
	outage.Client = r.clientOn(hookedStore{Store: r.store, acquire: func() error {
		if refusals.Add(1) <= 5 {
			return errDead
		}
		return nil
	}})
	outage.work(worker.Options{}, g)
	r.finishes(r.start(g, "t"), "a")
}

func TestOnlyLossesInARowCount(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var broken atomic.Bool
	var calls atomic.Int32
	// Each node's first result is lost with the store, and so is that of every later call of node d.
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		broken.Store(calls.Add(1)%2 == 1 || len(toy.Trail.Get(s)) == 3)
		return toy.Mark(ctx, s)
	}
	g := toy.Chain("g", node, node, node, node)
	flaky := *r
	flaky.Client = r.clientOn(hookedStore{Store: r.store, commit: func(b checkpoint.Batch) error {
		if len(b.Ops) > 0 && broken.Swap(false) {
			return errDead
		}
		return nil
	}}, temporal.WithAttempts(2))
	flaky.work(worker.Options{}, g)
	out, err := r.start(g, "t").Wait(r.ctx)
	r.is(err, temporal.ErrGaveUp)
	r.equal([]any{toy.Trail.Get(out), calls.Load()}, []any{[]string{"a", "b", "c"}, int32(8)})
}
