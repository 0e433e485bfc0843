package runnertest

import (
	"context"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

const (
	// moment is the length of a timer that a check waits out.
	moment = 300 * time.Millisecond
	year   = 365 * 24 * time.Hour
)

var waiting = map[string]func(*rig){
	"an answer makes the same run go on, once": func(r *rig) {
		g := chain("g", ask, mark)
		r.host(g)
		client := r.client(g)
		paused := client.ends(client.say("t", "hi"), runner.Paused)
		_, isPause := errors.AsType[*graph.Paused](paused.Err())
		r.equal(isPause, true)
		id := paused.Interrupts[0].ID
		r.is(client.Answer(r.ctx, "t", confirm.Answer("other", "yes")), graph.ErrUnknownInterrupt)
		r.is(client.Answer(r.ctx, "t", graph.Answer{ID: id, Value: []byte("1")}), graph.ErrBadAnswer)
		client.answer(paused, "yes")
		r.is(client.Answer(r.ctx, "t", confirm.Answer(id, "no")), graph.ErrAnswerConflict)
		client.finishes(paused, "hi", "yes", "b")
	},

	"an answer is stored while the thread is busy": func(r *rig) {
		slow := newLatch()
		g := abreast(ask, slow.node)
		run := r.host(g).say("t", "hi")
		r.receive(slow.entered)
		client := r.client(g)
		r.eventually("the question is asked", func() bool { return len(client.state("t").Interrupts) > 0 })
		r.ok(client.Answer(r.ctx, "t", confirm.Answer(client.state("t").Interrupts[0].ID, "yes")))
		close(slow.open)
		client.finishes(run, "hi", "yes", "b")
	},

	"an answer wakes a thread that Invoke began": func(r *rig) {
		g := chain("g", ask)
		h := r.host(g)
		_, err := g.With(graph.WithCheckpointer(h.Store())).Thread("t").Invoke(r.ctx, says("hi"))
		paused, isPause := errors.AsType[*graph.Paused](err)
		r.equal(isPause, true)
		r.ok(h.Answer(r.ctx, "t", confirm.Answer(paused.Interrupts[0].ID, "yes")))
		r.eventually("the thread is done", func() bool { return h.state("t").Status == checkpoint.Done })
		r.equal(h.trail("t"), []string{"hi", "yes"})
	},

	"a signal wakes its wait": func(r *rig) {
		g := chain("g", listen(year))
		r.host(g)
		client := r.client(g)
		run := client.reaches(client.say("t", "hi"), runner.Sleeping)
		r.ok(webhook.Send(r.ctx, client.Runner, "t", "paid", ""))
		client.finishes(run, "hi", "paid")
		r.is(webhook.Send(r.ctx, client.Runner, "missing", "paid", ""), checkpoint.ErrNotFound)
	},

	"signals that come early are taken in order, each once": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node, listen(year), listen(year), listen(moment)))
		run := h.say("t", "hi")
		for _, value := range []string{"one", "one", "two"} {
			r.ok(webhook.Send(r.ctx, h.Runner, "t", value, "key "+value))
		}
		close(slow.open)
		h.finishes(run, "hi", "a", "one", "two", "no webhook")
	},

	"a signal of the wrong type does not settle the wait": func(r *rig) {
		h := r.host(chain("g", listen(year)))
		run := h.reaches(h.say("t", "hi"), runner.Sleeping)
		_ = h.Signal(r.ctx, "t", "webhook", []byte("7"), "") // It may be refused now, or dropped later.
		r.ok(webhook.Send(r.ctx, h.Runner, "t", "paid", ""))
		h.finishes(run, "hi", "paid")
	},

	"a timer outlasts its process, and holds no lease": func(r *rig) {
		g := chain("g", sleep(2*time.Second), mark)
		first := r.host(g)
		began := time.Now()
		run := first.say("t", "hi")
		r.eventually("the run sleeps unleased", func() bool {
			status := first.now(run).Status
			return status == runner.Done || status == runner.Sleeping && !first.state("t").Leased
		})
		r.ok(first.Shutdown(r.ctx))
		r.host(g).finishes(run, "hi", "woke", "b")
		if took := time.Since(began); took < 2*time.Second {
			r.Errorf("it woke after %v", took)
		}
	},

	"deadlines of questions and approvals fire by themselves": func(r *rig) {
		approve := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			gate := hitl.Gate[string]{ApprovalTimeout: moment, Do: func(context.Context, hitl.Call) (string, error) { return "", errBroken }}
			results, err := gate.Run(ctx, "pay", hitl.Call{Name: "pay", Args: []byte("{}")})
			if err != nil {
				return nil, err
			}
			return says(string(results[0].Status)), nil
		}
		h := r.host(chain("g", askWithin(moment), approve))
		h.reaches(h.say("t", "hi"), runner.Done)
		r.equal(h.trail("t"), []string{"hi", "expired", string(hitl.Rejected)})
	},

	"a deadline passes no breakpoint": func(r *rig) {
		inner := chain("inner", mark, mark).With(graph.WithPauseBefore("b"))
		h := r.host(compile(graph.New(trail).AddNode("ask", askWithin(moment)).AddSubgraph("sub", inner).
			AddEdge(graph.Start, "ask").AddEdge(graph.Start, "sub").AddEdge("ask", graph.End).AddEdge("sub", graph.End), "g"))
		run := h.submit("t", runner.Request{})
		r.eventually("only the breakpoint is left", func() bool {
			run = h.now(run)
			return run.Status.Ended() || run.Status == runner.Paused && len(run.Interrupts) == 0
		})
		r.equal([]any{run.Status, len(run.Breakpoints)}, []any{runner.Paused, 1})
		h.finishes(h.submit("t", runner.Request{Resume: true}), "expired", "a", "b")
	},

	"queued input waits for a sleeping or paused run": func(r *rig) {
		h := r.host(chain("g", on("sleep", sleep(moment)), on("woke", ask)))
		first, second := h.say("t", "sleep"), h.say("t", "next")
		paused := h.ends(first, runner.Paused)
		r.equal(h.now(second).Status, runner.Queued)
		h.answer(paused, "yes")
		h.finishes(second, "sleep", "woke", "yes", "next", "a", "b")
	},

	"interrupt abandons a run's timers and questions": func(r *rig) {
		h := r.host(abreast(on("wait", sleep(year)), on("wait", ask)))
		first := h.ends(h.say("t", "wait"), runner.Paused)
		h.finishes(h.submit("t", runner.Request{Input: says("stop"), IfBusy: runner.Interrupt}), "wait", "stop", "a", "b")
		h.ends(first, runner.Cancelled)
		for _, in := range first.Interrupts {
			r.is(h.Answer(r.ctx, "t", confirm.Answer(in.ID, "late")), graph.ErrUnknownInterrupt)
		}
		r.eventually("nothing is due", func() bool { return h.state("t").Due.IsZero() })
	},

	"cancelling a sleeping run drops its timer": func(r *rig) {
		h := r.host(chain("g", sleep(year)))
		run := h.reaches(h.say("t", "hi"), runner.Sleeping)
		r.ok(h.Cancel(r.ctx, "t", run.ID))
		h.ends(run, runner.Cancelled)
		r.eventually("nothing is due", func() bool { return h.state("t").Due.IsZero() })
	},

	"signals and edits leave a timer standing": func(r *rig) {
		h := r.host(chain("g", sleep(3*time.Second)))
		run := h.reaches(h.say("t", "hi"), runner.Sleeping)
		deadline := run.Interrupts[0].Deadline
		r.ok(webhook.Send(r.ctx, h.Runner, "t", "unheard", ""))
		r.ok(h.thread("t").With(graph.WithBusyWait(patience)).Edit(r.ctx, says("edited")))
		h.ends(run, runner.Done)
		r.equal(count(h.trail("t"), "edited"), 1)
		replies, err := h.thread("t").Replies(r.ctx)
		r.ok(err)
		r.equal(len(replies), 1)
		r.equal(replies[0].Asked, run.Interrupts[0].Asked)
		r.equal(replies[0].At.Before(deadline), false)
	},

	"a paused run that is forked holds up no input": func(r *rig) {
		h := r.host(chain("g", on("ask", ask)))
		paused := h.ends(h.say("t", "ask"), runner.Paused)
		r.ok(h.thread("t").With(graph.WithBusyWait(patience)).Fork(r.ctx, 1))
		h.finishes(h.say("t", "next"), "ask", "next", "a")
		h.ends(paused, runner.Continued)
	},

	"a schedule fires once, however many processes share it": func(r *rig) {
		g := chain("g", mark)
		hosts := []host{r.host(g), r.host(g), r.host(g)}
		schedule := runner.Schedule{ID: "s", Graph: "g", Cron: "@every 1s", Thread: "t", Missed: runner.RunAll}
		schedule.Until = time.Now().Add(3500 * time.Millisecond)
		set, err := hosts[0].SetSchedule(r.ctx, schedule)
		r.ok(err)
		want := int(schedule.Until.Sub(set.Next)/time.Second) + 1
		r.eventually("the schedule has run out", func() bool {
			all, err := hosts[1].Schedules(r.ctx)
			r.ok(err)
			return all[0].Next.IsZero()
		})
		runs, err := hosts[2].Runs(r.ctx, "t", 0, 100)
		r.ok(err)
		r.equal(len(runs), want)
		hosts[2].ends(runs[0], runner.Done)
		r.equal(count(hosts[2].trail("t"), "a"), want)

		r.ok(hosts[1].DeleteSchedule(r.ctx, "g", "s"))
		all, err := hosts[0].Schedules(r.ctx)
		r.ok(err)
		r.equal(len(all), 0)
	},
}
