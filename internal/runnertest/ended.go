package runnertest

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// ending checks that a run ends, however it goes wrong, and then takes no part in what follows.
var ending = map[string]func(*rig){
	"a signal after a cancellation is for the next run": func(r *rig) {
		h := r.host(chain("g", listen(0)))
		first := h.reaches(h.say("t", "one"), runner.Sleeping)
		r.ok(h.Cancel(r.ctx, "t", first.ID))
		h.ends(first, runner.Cancelled)
		r.ok(webhook.Send(r.ctx, h.Runner, "t", "paid", ""))
		h.finishes(h.say("t", "two"), "one", "two", "paid")
	},

	"a signal after an interruption is for the next run": func(r *rig) {
		g := chain("g", listen(0))
		h, client := r.host(g), r.client(g)
		h.reaches(h.say("t", "one"), runner.Sleeping)
		r.ok(h.Shutdown(r.ctx))
		second := client.submit("t", runner.Request{Input: says("two"), IfBusy: runner.Interrupt})
		r.ok(webhook.Send(r.ctx, client.Runner, "t", "paid", ""))
		r.host(g).finishes(second, "one", "two", "paid")
	},

	"a working run that has been cancelled takes no signal": func(r *rig) {
		entered := make(chan struct{}, 1)
		stubborn := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			entered <- struct{}{}
			<-ctx.Done()
			time.Sleep(moment) // The signal has time to come.
			return listen(0)(ctx, s)
		}
		h := r.host(chain("g", on("one", stubborn), listen(0)))
		first := h.say("t", "one")
		r.receive(entered)
		r.ok(h.Cancel(r.ctx, "t", first.ID))
		r.ok(webhook.Send(r.ctx, h.Runner, "t", "paid", ""))
		h.finishes(h.say("t", "two"), "one", "two", "a", "paid")
	},

	"a cancelled run takes no answer": func(r *rig) {
		h := r.host(chain("g", ask))
		run := h.ends(h.say("t", "hi"), runner.Paused)
		yes := confirm.Answer(run.Interrupts[0].ID, "yes")
		r.ok(h.Cancel(r.ctx, "t", run.ID))
		r.is(h.Answer(r.ctx, "t", yes), runner.ErrCancelled)
		h.ends(run, runner.Cancelled)
		r.is(h.Answer(r.ctx, "t", yes), runner.ErrCancelled)
		h.finishes(h.submit("t", runner.Request{Resume: true, Answers: []graph.Answer{yes}}), "hi", "yes")
	},

	"the answers of a cancelled resume set nothing going": func(r *rig) {
		g := chain("g", ask)
		h, client := r.host(g), r.client(g)
		run := h.ends(h.say("t", "hi"), runner.Paused)
		r.ok(h.Shutdown(r.ctx))
		resume := client.submit("t", runner.Request{Resume: true, Answers: []graph.Answer{confirm.Answer(run.Interrupts[0].ID, "yes")}})
		r.ok(client.Cancel(r.ctx, "t", resume.ID))
		r.host(g).ends(resume, runner.Cancelled)
		client.ends(run, runner.Cancelled)
		r.equal(client.trail("t"), []string{"hi"})
	},

	"a cancellation holds though the next run's start is cut off": func(r *rig) {
		g := chain("g", on("one", ask))
		h, client := r.host(g), r.client(g)
		first := h.ends(h.say("t", "one"), runner.Paused)
		r.ok(h.Shutdown(r.ctx))
		second := client.say("t", "two")
		r.ok(client.Cancel(r.ctx, "t", first.ID))

		slow := newLatch()
		stuck := r.host(g, runner.WithContext(func(ctx context.Context, _ runner.Run) (context.Context, error) {
			_, err := slow.node(ctx, state.Snapshot{})
			return nil, err
		}))
		r.receive(slow.entered)
		stuck.abort()
		r.host(g).finishes(second, "one", "two", "a")
		r.equal(client.now(first).Status, runner.Cancelled)
	},

	"a run fails when the host's own context ends": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node), runner.WithContext(func(ctx context.Context, _ runner.Run) (context.Context, error) {
			ctx, cancel := context.WithCancel(ctx)
			go func() {
				<-slow.entered
				cancel()
			}()
			return ctx, nil
		}))
		r.is(h.ends(h.say("t", "hi"), runner.Failed).Err(), context.Canceled)
	},

	"a middleware's timeout is a failure": func(r *rig) {
		timesOut := graph.WithRunMiddleware(func(context.Context, func(context.Context) error) error { return context.DeadlineExceeded })
		h := r.host(chain("g", mark).With(timesOut))
		r.is(h.ends(h.say("t", "hi"), runner.Failed).Err(), context.DeadlineExceeded)
	},

	"a node that ends its goroutine fails only its run": func(r *rig) {
		h := r.host(chain("g", on("exit", func(context.Context, state.Snapshot) (state.Update, error) {
			runtime.Goexit()
			return nil, nil
		})))
		h.ends(h.say("t", "exit"), runner.Failed)
		h.finishes(h.say("t", "next"), "exit", "next", "a")
	},

	"a wait whose deadline has passed already ends": func(r *rig) {
		h := r.host(chain("g", listen(-time.Minute)))
		h.finishes(h.say("t", "hi"), "hi", "no webhook")
	},

	"a run ends when its thread is answered or finished directly": func(r *rig) {
		h := r.host(chain("g", ask))
		for id, finish := range map[string]func(*graph.Thread, graph.Answer) error{
			"answered": func(t *graph.Thread, a graph.Answer) error { return t.Answer(r.ctx, a) },
			"updated":  func(t *graph.Thread, _ graph.Answer) error { return t.Update(r.ctx, "a", says("yes")) },
			"resumed": func(t *graph.Thread, a graph.Answer) error {
				_, err := t.Resume(r.ctx, a)
				return err
			},
		} {
			run := h.ends(h.say(id, "hi"), runner.Paused)
			r.ok(finish(h.thread(id).With(graph.WithBusyWait(patience)), confirm.Answer(run.Interrupts[0].ID, "yes")))
			h.finishes(h.reaches(run, runner.Done), "hi", "yes")
		}
	},

	"a stream ends when its thread is deleted": func(r *rig) {
		h := r.host(chain("g", mark))
		h.ends(h.say("t", "hi"), runner.Done)
		var end error
		for e, err := range h.Follow(r.ctx, "t", 0) {
			end = err
			if e.Kind == graph.RunEnd {
				r.ok(h.Delete(r.ctx, "t"))
				h.ends(h.say("t", "anew"), runner.Done)
			}
		}
		r.equal(errors.Is(end, checkpoint.ErrNotFound), true)
	},
}
