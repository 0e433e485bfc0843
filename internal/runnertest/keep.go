package runnertest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func (h host) list(query checkpoint.Query) (ids []string) {
	h.r.Helper()
	threads, err := h.Store().List(h.r.ctx, query)
	h.r.ok(err)
	for _, thread := range threads {
		ids = append(ids, thread.ID)
	}
	return ids
}

// A crowd is a node that notes whether too many of it run at once.
type crowd struct {
	latch
	room    int32
	inside  atomic.Int32
	crushed atomic.Bool
}

func (c *crowd) node(ctx context.Context, s state.Snapshot) (state.Update, error) {
	inside := c.inside.Add(1)
	defer c.inside.Add(-1)
	if inside > c.room {
		c.crushed.Store(true)
	}
	return c.latch.node(ctx, s)
}

// fill submits more runs than the crowd has room for, and waits until it is full.
func (c *crowd) fill(h host, name string) (runs []runner.Run) {
	for i := range c.room + 3 {
		runs = append(runs, h.submit(fmt.Sprint(name, i), runner.Request{Graph: name}))
	}
	for range c.room {
		h.r.receive(c.entered)
	}
	return runs
}

func (c *crowd) drain(h host, runs []runner.Run) {
	time.Sleep(moment) // Any run past the limit has time to show itself.
	close(c.open)
	for _, run := range runs {
		h.ends(run, runner.Done)
	}
	h.r.equal(c.crushed.Load(), false)
}

var housekeeping = map[string]func(*rig){
	"threads list by label and by recency": func(r *rig) {
		h := r.host(chain("g", mark))
		ada := map[string]string{"user": "ada"}
		made, err := h.Create(r.ctx, "x", "g", ada)
		r.ok(err)
		r.equal(made.Status, checkpoint.New)
		_, err = h.Create(r.ctx, "x", "g", nil)
		r.is(err, checkpoint.ErrExists)
		h.ends(h.submit("y", runner.Request{Labels: map[string]string{"user": "bo"}}), runner.Done)
		h.ends(h.submit("z", runner.Request{Labels: ada}), runner.Done)
		r.equal(h.list(checkpoint.Query{Labels: ada, Order: checkpoint.ByUpdated}), []string{"z", "x"})
		h.ends(h.say("x", "hi"), runner.Done)
		r.equal(h.list(checkpoint.Query{Labels: ada, Order: checkpoint.ByUpdated}), []string{"x", "z"})
		_, err = h.Label(r.ctx, "y", ada)
		r.ok(err)
		r.equal(h.list(checkpoint.Query{Labels: ada}), []string{"x", "y", "z"})
	},

	"a schedule is not listed among the threads": func(r *rig) {
		h := r.host(chain("g", mark))
		_, err := h.SetSchedule(r.ctx, runner.Schedule{ID: "s", Graph: "g", Cron: "0 0 29 2 *"})
		r.ok(err)
		r.equal(h.list(checkpoint.Query{}), []string{})
		for _, bad := range []runner.Schedule{{ID: "s", Graph: "g", Cron: "61 * * * *"}, {ID: "s", Graph: "g", Cron: "* * * * *", Zone: "Mars/Olympus"}} {
			_, err = h.SetSchedule(r.ctx, bad)
			r.is(err, graph.ErrInvalid)
		}
	},

	"deleting a thread stops its run": func(r *rig) {
		slow := newLatch()
		g := chain("g", on("slow", slow.node))
		run := r.host(g).say("t", "slow")
		r.receive(slow.entered)
		client := r.client(g)
		client.say("t", "queued")
		r.ok(client.Delete(r.ctx, "t"))
		r.receive(slow.cancelled)
		_, err := client.Run(r.ctx, "t", run.ID)
		r.is(err, checkpoint.ErrNotFound)
		client.finishes(client.say("t", "anew"), "anew", "a")
	},

	"a process runs only so many at once": func(r *rig) {
		c := &crowd{latch: newLatch(), room: 2}
		h := r.host(chain("g", c.node), runner.WithConcurrency(2))
		c.drain(h, c.fill(h, "g"))
	},

	"a graph at its limit holds up no other": func(r *rig) {
		c := &crowd{latch: newLatch(), room: 1}
		h := r.hostOn(r.Open(), []*graph.Graph{chain("heavy", c.node), chain("light", mark)}, runner.WithGraphConcurrency("heavy", 1))
		runs := c.fill(h, "heavy")
		h.finishes(h.submit("t", runner.Request{Graph: "light"}), "a")
		c.drain(h, runs)
	},

	"a full queue refuses, but not a repeat": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node), runner.WithQueueLimit(2))
		h.say("t", "1")
		r.receive(slow.entered)
		h.say("t", "2")
		keyed := runner.Request{Input: says("3"), Key: "k"}
		last := h.submit("t", keyed)
		h.refuses("t", runner.Request{Input: says("4")}, runner.ErrQueueFull)
		r.equal(h.submit("t", keyed).ID, last.ID)
		close(slow.open)
		h.finishes(last, "1", "a", "2", "a", "3", "a")
	},

	"retention deletes old threads, but none that waits": func(r *rig) {
		g := chain("g", on("ask", ask))
		h := r.host(g, runner.WithRetention(time.Second))
		paused := h.ends(h.say("waiting", "ask"), runner.Paused)
		h.say("old", "hi")
		r.eventually("the old thread is gone", func() bool {
			_, _, err := h.Store().Read(r.ctx, "old")
			return errors.Is(err, checkpoint.ErrNotFound)
		})
		h.ends(paused, runner.Paused)
	},
}
