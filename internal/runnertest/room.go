package runnertest

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// delegate gives a word to thread "child", and waits for that run.
func delegate(word string) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		r := runner.From(ctx)
		child, err := r.Submit(ctx, "child", runner.Request{Input: says(word), Key: "only"})
		if err != nil {
			return nil, err
		}
		child, err = r.Wait(ctx, child.Thread, child.ID)
		return says(string(child.Status)), err
	}
}

// crowding checks what must go on while no worker is free.
var crowding = map[string]func(*rig){
	"a full process takes the orders of others": func(r *rig) {
		hog := newLatch()
		g := chain("g", on("hog", hog.node), sleep(year))
		r.host(g, runner.WithConcurrency(1))
		client := r.client(g)
		asleep := client.reaches(client.say("asleep", "hi"), runner.Sleeping)
		client.say("hog", "hog")
		r.receive(hog.entered)
		for _, run := range []runner.Run{asleep, client.say("queued", "hi")} {
			r.ok(client.Cancel(r.ctx, run.Thread, run.ID))
			client.ends(run, runner.Cancelled)
		}
		r.ok(client.Delete(r.ctx, "asleep"))
	},

	"a schedule fires while its graph is full": func(r *rig) {
		hog := newLatch()
		h := r.host(chain("g", hog.node), runner.WithGraphConcurrency("g", 1))
		_, err := h.SetSchedule(r.ctx, runner.Schedule{Cron: "@every 1s", Thread: "t", IfBusy: runner.Interrupt})
		r.ok(err)
		r.receive(hog.cancelled)
	},

	"a node that waits for a run lends it its place": func(r *rig) {
		h := r.host(chain("g", on("parent", delegate("hi"))), runner.WithConcurrency(1), runner.WithGraphConcurrency("g", 1))
		h.finishes(h.say("t", "parent"), "parent", "done")
	},

	"a drain does not wait for a node that waits for a run": func(r *rig) {
		g := chain("g", on("parent", delegate("listen")), on("a", listen(0)))
		h := r.host(g)
		parent := h.say("t", "parent")
		r.eventually("the child sleeps", func() bool {
			runs, _ := h.Runs(r.ctx, "child", 0, 1) // It is not found at first.
			return len(runs) == 1 && runs[0].Status == runner.Sleeping
		})
		r.ok(h.Shutdown(r.ctx))
		heir := r.host(g)
		r.ok(webhook.Send(r.ctx, heir.Runner, "child", "paid", ""))
		heir.finishes(parent, "parent", "done", "b")
	},

	"a run has only one place to lend": func(r *rig) {
		children := &crowd{latch: newLatch(), room: 1}
		parent := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			var group errgroup.Group
			for _, id := range []string{"x", "y", "z"} {
				group.Go(func() error {
					child, err := runner.From(ctx).Submit(ctx, id, runner.Request{Input: says("child")})
					if err == nil {
						_, err = runner.From(ctx).Wait(ctx, id, child.ID)
					}
					return err
				})
			}
			return nil, group.Wait()
		}
		h := r.host(chain("g", on("parent", parent), on("a", children.node)), runner.WithConcurrency(1))
		run := h.say("t", "parent")
		r.receive(children.entered)
		children.drain(h, []runner.Run{run})
	},
}
