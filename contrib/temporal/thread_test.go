package temporal_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/state"
)

func TestPausedThreadHoldsNoWorker(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	first := r.start(g, "first")
	status, err := first.Status(r.ctx)
	r.ok(err)
	r.equal([]any{status.Status, status.Scheduled, status.Next}, []any{checkpoint.Stopped, true, []string{"a"}})

	r.work(worker.Options{MaxConcurrentActivityExecutionSize: 1}, g)
	question := r.pauses(first)
	r.equal(r.pauses(r.start(g, "second")).Thread, "second")
	r.reaches(first, unscheduled)

	r.is(first.Resume(r.ctx, toy.Confirm.Answer("other", "yes")), graph.ErrUnknownInterrupt)
	r.is(first.Resume(r.ctx, graph.Answer{ID: question.Interrupts[0].ID, Value: []byte("1")}), graph.ErrBadAnswer)
	r.ok(first.Resume(r.ctx, answer(question, "yes")))
	r.is(first.Resume(r.ctx, answer(question, "yes")), graph.ErrAnswered)
	r.is(first.Resume(r.ctx, answer(question, "no")), graph.ErrAnswerConflict)
	r.finishes(first, "a", "yes")
	r.ended(first, "done")
	r.ok(first.Resume(r.ctx))
	r.ok(first.Cancel(r.ctx))
	r.finishes(first, "a", "yes")
}

// race calls f from several goroutines. One must win, and the rest get refusal.
func (r *rig) race(refusal error, f func() error) {
	r.Helper()
	errs := make([]error, 8)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = f() })
	}
	group.Wait()
	won := 0
	for _, err := range errs {
		if err == nil {
			won++
		} else {
			r.is(err, refusal)
		}
	}
	r.equal(won, 1)
}

func TestStartingOrAnsweringTwiceIsRefused(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	r.work(worker.Options{}, g)
	thread := r.Thread(g, "t")
	r.race(temporal.ErrStarted, func() error { return thread.Start(r.ctx, toy.Says("one")) })
	question := r.pauses(thread)
	status, err := thread.Status(r.ctx)
	r.ok(err)
	r.is(thread.StartAfter(r.ctx, status.Run, toy.Says("early")), graph.ErrUnfinished)
	r.race(graph.ErrAnswered, func() error { return thread.Resume(r.ctx, answer(question, "yes")) })
	r.finishes(thread, "one", "a", "yes")

	r.is(thread.Start(r.ctx, toy.Says("late")), temporal.ErrStarted)
	r.race(temporal.ErrStarted, func() error { return thread.StartAfter(r.ctx, status.Run, toy.Says("two")) })
	r.ok(thread.Resume(r.ctx, answer(r.pauses(thread), "again")))
	r.finishes(thread, "one", "a", "yes", "two", "a", "again")
}

func TestWaitReturnsOnlyTheOutputs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	b := graph.New(toy.Trail, toy.Text).Outputs(toy.Trail).AddNode("a", toy.Ask)
	g := toy.Compile(b.AddEdge(graph.Start, "a").AddEdge("a", graph.End), graph.WithName("g"))
	r.work(worker.Options{}, g)
	thread := r.start(g, "t", toy.Text.Write("private"))
	out, err := thread.Wait(r.ctx)
	paused := expect.ErrorAs[*graph.Paused](t, err)
	r.equal(out.String(), "{trail=[]}")
	r.ok(thread.Resume(r.ctx, answer(paused, "yes")))
	r.equal(r.finishes(thread, "yes").String(), `{trail=["yes"]}`)
}

func TestAnswerWhileTheThreadRuns(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t, patient), toy.NewLatch()
	g := toy.Compile(graph.New(toy.Trail).AddNode("ask", toy.Ask).AddNode("slow", slow.Node).
		AddEdge(graph.Start, "ask").AddEdge(graph.Start, "slow").AddEdge("ask", graph.End).AddEdge("slow", graph.End),
		graph.WithName("g"), graph.WithBusyWait(time.Hour)) // which must hold up no refusal
	r.work(worker.Options{Identity: "only"}, g)
	thread := r.start(g, "t")
	var status temporal.Status
	r.reaches(thread, func(s temporal.Status) bool { status = s; return len(s.Interrupts) > 0 })
	r.equal([]any{status.Status, status.Scheduled, status.Attempt, status.Worker}, []any{checkpoint.Running, true, 1, "only"})
	yes := toy.Confirm.Answer(status.Interrupts[0].ID, "yes")

	r.is(thread.Start(r.ctx, nil), temporal.ErrStarted)
	r.is(thread.StartAfter(r.ctx, status.Run, nil), checkpoint.ErrBusy)
	r.is(thread.Resume(r.ctx), checkpoint.ErrBusy)
	r.is(thread.Resume(r.ctx, toy.Confirm.Answer("other", "yes")), graph.ErrUnknownInterrupt)
	brief, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
	defer cancel()
	_, err := thread.Wait(brief)
	r.is(err, context.DeadlineExceeded)

	r.ok(thread.Resume(r.ctx, yes))
	r.is(r.Resumer(g)(r.ctx, "t", yes), graph.ErrAnswered)
	close(slow.Open)
	r.finishes(thread, "yes", "slow")
}

func TestCancelStopsTheRunAndResumeGoesOn(t *testing.T) {
	t.Parallel()
	r, slow := newRig(t), toy.NewLatch()
	g := toy.Chain("g", toy.Mark, slow.Node)
	early := r.start(g, "early")
	r.ok(early.Cancel(r.ctx))
	undone := r.start(toy.Chain("quick", toy.Mark), "undone")
	r.ok(undone.Cancel(r.ctx))
	r.ok(undone.Resume(r.ctx))
	r.work(worker.Options{}, g, toy.Chain("quick", toy.Mark))
	out, err := early.Wait(r.ctx)
	r.is(err, graph.ErrStopped)
	r.equal(len(toy.Trail.Get(out)), 0)
	r.finishes(undone, "a")

	thread, outside := r.start(g, "t"), r.start(g, "outside")
	r.receive(slow.Entered)
	r.receive(slow.Entered)
	r.ok(thread.Cancel(r.ctx))
	r.ok(r.conn.CancelWorkflow(r.ctx, outside.WorkflowID(), "")) // as from Temporal's own tools
	for _, cancelled := range []*temporal.Thread{thread, outside} {
		out, err = cancelled.Wait(r.ctx)
		r.is(err, graph.ErrStopped)
		r.equal(toy.Trail.Get(out), []string{"a"})
	}
	r.ended(thread, "cancelled")
	close(slow.Open)
	for _, cancelled := range []*temporal.Thread{thread, outside, early} {
		r.ok(cancelled.Resume(r.ctx))
		r.finishes(cancelled, "a", "b")
	}
}

func TestDeadlineIsATimerPastAContinueAsNew(t *testing.T) {
	t.Parallel()
	r, soon, late := newRig(t), toy.Chain("soon", toy.Mark, toy.AskWithin(20*time.Second), toy.Mark), toy.Chain("late", toy.AskWithin(3*365*24*time.Hour))
	r.work(worker.Options{}, soon, late)
	expired, answered, unwatched := r.start(soon, "expired"), r.start(late, "answered"), r.start(late, "unwatched")
	for _, thread := range []*temporal.Thread{answered, unwatched} {
		r.reaches(thread, func(s temporal.Status) bool {
			all := r.histories(thread)
			return s.Scheduled && count(all[len(all)-1], enums.EVENT_TYPE_TIMER_STARTED) == 1
		})
	}
	r.ok(answered.Resume(r.ctx, answer(r.pauses(answered), "yes")))
	r.finishes(answered, "answered")
	r.equal(count(r.ended(answered, "answered")[1], enums.EVENT_TYPE_TIMER_CANCELED), 1)

	r.ok(unwatched.Cancel(r.ctx))
	r.ended(unwatched, "unwatched")
	r.is(r.failure(unwatched), graph.ErrStopped)
	r.ok(unwatched.Resume(r.ctx))
	r.equal(len(r.pauses(unwatched).Interrupts), 1)

	all := r.ended(expired, "expired")
	r.finishes(expired, "a", "expired", "c")
	r.equal(count(all[0], enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW), 1)
	// On a slow machine a repeated signal comes first, and the timer is set again by a later execution.
	r.equal(count(all[len(all)-1], enums.EVENT_TYPE_TIMER_FIRED), 1)
}

func TestDeadlineFiresBesideABreakpointWithoutPassingIt(t *testing.T) {
	t.Parallel()
	for name, breakpoint := range map[string]graph.Option{"before": graph.WithPauseBefore("b"), "after": graph.WithPauseAfter("a")} {
		r := newRig(t)
		g := toy.Compile(graph.New(toy.Trail, toy.Text).AddNode("ask", toy.AskWithin(time.Second)).AddSubgraph("sub", toy.Chain("", toy.Mark, toy.Mark).With(breakpoint)).
			AddEdge(graph.Start, "ask").AddEdge(graph.Start, "sub").AddEdge("ask", graph.End).AddEdge("sub", graph.End), graph.WithName("g"))
		r.work(worker.Options{}, g)
		thread := r.start(g, name)
		r.reaches(thread, restsAs(checkpoint.Paused))
		paused := r.pauses(thread)
		r.equal([]int{len(paused.Interrupts), len(paused.Breakpoints)}, []int{0, 1})
		r.ok(thread.Resume(r.ctx))
		r.finishes(thread, "expired", "a", "b")
	}
}

func TestOldDeadlineDoesNotRunAForkedThread(t *testing.T) {
	t.Parallel()
	r, g := newRig(t, patient), toy.Chain("g", toy.Mark, toy.AskWithin(time.Second))
	stored := graph.Stored(r.store, "t")
	forked := make(chan struct{})
	fork := sync.OnceValue(func() error {
		defer close(forked)
		return stored.Fork(r.ctx, 1)
	})
	forking := *r
	forking.Client = r.clientOn(hookedStore{Store: r.store, acquire: func() error {
		if s, _, err := r.store.Read(r.ctx, "t"); err != nil || s.Status != checkpoint.Paused {
			return err
		}
		return fork() // just before the deadline's worker looks
	}})
	forking.work(worker.Options{}, g)
	thread := r.start(g, "t")
	r.receive(forked)
	r.reaches(thread, restsAs(checkpoint.Stopped))
	out, err := thread.Wait(r.ctx)
	r.is(err, graph.ErrStopped)
	r.equal(len(toy.Trail.Get(out)), 0)
	r.ok(thread.Resume(r.ctx))
	r.reaches(thread, restsAs(checkpoint.Done))
	r.finishes(thread, "a", "expired")
}

func TestStateOfTenMiBStaysOutOfTheHistory(t *testing.T) {
	t.Parallel()
	r, big := newRig(t), strings.Repeat("secret..", 10<<20/8)
	g := toy.Chain("g", toy.Ask, func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{toy.Text.Write(strings.ToUpper(toy.Text.Get(s)))}, nil
	})
	r.work(worker.Options{}, g)
	thread := r.start(g, "t", toy.Text.Write(big))
	question := r.pauses(thread)
	r.reaches(thread, unscheduled)
	all := r.histories(thread)
	r.ok(thread.Resume(r.ctx, answer(question, big[:3<<20])))
	out, err := thread.Wait(r.ctx)
	if r.ok(err); toy.Text.Get(out) != strings.ToUpper(big) || toy.Trail.Get(out)[0] != big[:3<<20] {
		t.Error("the state did not come back whole")
	}
	r.reaches(thread, unscheduled)
	for _, h := range append(all, r.histories(thread)...) {
		if h.Size() > 10_000 || strings.Contains(strings.ToLower(h.String()), "secret") {
			t.Errorf("a history of %d bytes holds more than references", h.Size())
		}
	}
}

func TestMisuseIsRefusedByName(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), idle(1)
	for _, option := range []temporal.Option{temporal.WithAttempts(0), temporal.WithHeartbeatTimeout(time.Millisecond)} {
		_, err := temporal.New(r.conn, "q", r.store, nil, option)
		r.is(err, graph.ErrInvalid)
	}
	for _, queue := range []string{"", "注文"} {
		_, err := temporal.New(r.conn, queue, r.store)
		r.is(err, graph.ErrInvalid)
	}
	for _, graphs := range [][]*graph.Graph{nil, {nil}, {toy.Chain("", toy.Mark)}} {
		_, err := r.NewWorker(worker.Options{}, graphs...)
		r.is(err, graph.ErrInvalid)
		r.is(r.Resumer(graphs...)(r.ctx, "t"), graph.ErrInvalid)
	}
	_, err := r.NewWorker(worker.Options{}, g, g)
	r.is(err, graph.ErrDuplicate)
	r.is(r.Thread(toy.Chain("", toy.Mark), "t").Start(r.ctx, nil), graph.ErrInvalid)
	r.is(r.Thread(g, "").Start(r.ctx, nil), graph.ErrInvalid)

	missing := r.Thread(g, "missing")
	r.is(missing.Start(r.ctx, state.Update{state.Value[int]("stray").Write(1)}), state.ErrUnknownChannel)
	_, err = missing.Status(r.ctx)
	for _, err := range []error{err, r.failure(missing), missing.Resume(r.ctx), missing.Cancel(r.ctx), missing.StartAfter(r.ctx, 1, nil)} {
		r.is(err, checkpoint.ErrNotFound)
	}
	r.start(g, "t")
	r.is(r.Resumer(asking())(r.ctx, "t"), temporal.ErrUnknownGraph)
}

func TestAnyThreadIDHasAWorkflowOfItsOwn(t *testing.T) {
	t.Parallel()
	r, g, long := newRig(t), idle(1), strings.Repeat("注", checkpoint.MaxThreadID/3)
	var threads []*temporal.Thread
	for _, id := range []string{"a/b", "a%2Fb", " a\n", "注文", long + "1", long + "2"} {
		threads = append(threads, r.start(g, id))
	}
	r.work(worker.Options{}, g)
	for _, thread := range threads {
		r.finishes(thread, "a")
	}
}
