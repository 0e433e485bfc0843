package runnertest

import (
	"errors"
	"fmt"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var submitting = map[string]func(*rig){
	"a run is stored before any worker exists": func(r *rig) {
		g := chain("g", mark, mark)
		client := r.client(g)
		run := client.submit("t", runner.Request{Input: says("hi"), By: "ada"})
		stored := client.now(run)
		r.equal([]any{stored.Thread, stored.Graph, stored.Status, stored.By}, []any{"t", "g", runner.Queued, "ada"})
		r.host(g)
		client.finishes(run, "hi", "a", "b")
		done := client.now(run)
		r.ok(done.Err())
		r.equal(done.Checkpoint, client.state("t").Checkpoint)
	},

	"a key makes a repeat harmless": func(r *rig) {
		g := chain("g", mark)
		hosts := []host{r.host(g), r.host(g)}
		request := runner.Request{Input: says("once"), Key: "k"}
		runs, errs := make([]runner.Run, 8), make([]error, 8)
		var group sync.WaitGroup
		for i := range runs {
			group.Go(func() { runs[i], errs[i] = hosts[i%2].Submit(r.ctx, "t", request) })
		}
		group.Wait()
		r.ok(errors.Join(errs...))
		for _, run := range runs {
			r.equal(run.ID, runs[0].ID)
		}
		hosts[0].finishes(runs[0], "once", "a")
		again := hosts[1].submit("t", request)
		r.equal([]any{again.ID, again.Status, again.Repeated}, []any{runs[0].ID, runner.Done, true})
		hosts[1].finishes(hosts[1].say("t", "next"), "once", "a", "next", "a")
	},

	"input queues in order, and runs list newest first": func(r *rig) {
		slow := newLatch()
		g := chain("g", on("slow", slow.node))
		hosts := []host{r.host(g), r.host(g)}
		last := hosts[0].say("t", "slow")
		r.receive(slow.entered)
		want, ids := []string{"slow", "a"}, []int64{last.ID}
		for i := range 6 {
			last = hosts[i%2].say("t", fmt.Sprint(i))
			r.equal(last.Status, runner.Queued)
			want, ids = append(want, fmt.Sprint(i), "a"), append(ids, last.ID)
		}
		close(slow.open)
		hosts[0].finishes(last, want...)
		page, err := hosts[1].Runs(r.ctx, "t", 0, 2)
		r.ok(err)
		r.equal(idsOf(page), []int64{ids[6], ids[5]})
		page, err = hosts[1].Runs(r.ctx, "t", ids[2], 10)
		r.ok(err)
		r.equal(idsOf(page), []int64{ids[1], ids[0]})
	},

	"a request for one checkpoint never acts on another": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", on("slow", slow.node)))
		first := h.ends(h.say("t", "one"), runner.Done)
		second := h.submit("t", runner.Request{Input: says("slow"), IfAt: first.Checkpoint})
		r.receive(slow.entered)
		h.refuses("t", runner.Request{Input: says("stale"), IfAt: first.Checkpoint}, graph.ErrMovedOn)

		overtaken := h.submit("t", runner.Request{Input: says("overtaken"), IfAt: h.state("t").Checkpoint})
		close(slow.open)
		r.is(h.ends(overtaken, runner.Failed).Err(), graph.ErrMovedOn)
		h.finishes(second, "one", "a", "slow", "a")
		h.finishes(h.say("t", "next"), "one", "a", "slow", "a", "next", "a")
	},

	"reject refuses a busy thread": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", slow.node, on("a", ask)))
		rejecting := runner.Request{Input: says("late"), IfBusy: runner.Reject}
		run := h.submit("t", runner.Request{Input: says("first"), IfBusy: runner.Reject})
		h.refuses("t", rejecting, runner.ErrBusy)
		r.receive(slow.entered)
		h.refuses("t", rejecting, runner.ErrBusy)
		busy, err := h.Busy(r.ctx, "t")
		r.ok(err)
		r.equal(busy, true)
		close(slow.open)
		paused := h.ends(run, runner.Paused)
		h.refuses("t", rejecting, runner.ErrBusy)
		h.answer(paused, "yes")
		h.finishes(run, "first", "a", "yes")
		h.ends(h.submit("t", rejecting), runner.Paused)
	},

	"interrupt cancels the running run": func(r *rig) {
		slow := newLatch()
		g := chain("g", on("slow", slow.node))
		first := r.host(g).say("t", "slow")
		r.receive(slow.entered)
		client := r.client(g)
		second := client.submit("t", runner.Request{Input: says("stop"), IfBusy: runner.Interrupt})
		client.finishes(second, "slow", "stop", "a")
		r.is(client.ends(first, runner.Cancelled).Err(), runner.ErrCancelled)
	},

	"any process cancels a run, queued or running": func(r *rig) {
		slow := newLatch()
		g := chain("g", on("slow", slow.node))
		h, client := r.host(g), r.client(g)
		running := h.say("t", "slow")
		r.receive(slow.entered)
		dropped, kept := h.say("t", "dropped"), h.say("t", "kept")
		r.ok(client.Cancel(r.ctx, "t", dropped.ID))
		client.ends(dropped, runner.Cancelled)
		r.ok(client.Cancel(r.ctx, "t", running.ID))
		r.receive(slow.cancelled)
		client.ends(running, runner.Cancelled)
		client.finishes(kept, "slow", "kept", "a")
		r.ok(client.Cancel(r.ctx, "t", kept.ID))
		client.ends(kept, runner.Done)
		r.is(client.Cancel(r.ctx, "t", kept.ID+100), checkpoint.ErrNotFound)
	},

	"a cancelled run can be resumed": func(r *rig) {
		slow := newLatch()
		h := r.host(chain("g", mark, slow.node))
		run := h.say("t", "hi")
		r.receive(slow.entered)
		r.ok(h.Cancel(r.ctx, "t", run.ID))
		h.ends(run, runner.Cancelled)
		close(slow.open)
		h.finishes(h.submit("t", runner.Request{Resume: true}), "hi", "a", "b")
	},

	"queued input abandons a failed run": func(r *rig) {
		h := r.host(chain("g", on("fail", fail)))
		failed, next := h.say("t", "fail"), h.say("t", "next")
		h.finishes(next, "fail", "next", "a")
		failure := h.ends(failed, runner.Failed).Failure
		r.equal(failure.Node, "a")
		h.ends(h.say("t", "fail"), runner.Failed)
		r.equal(h.state("t").Failure.Node, "a")
	},

	"a turn is regenerated or edited in one call": func(r *rig) {
		h := r.host(chain("g", mark))
		first := h.ends(h.say("t", "one"), runner.Done)
		h.ends(h.say("t", "two"), runner.Done)
		afterInput := h.state("t").Run
		h.finishes(h.say("t", "three"), "one", "a", "two", "a", "three", "a")
		h.finishes(h.submit("t", runner.Request{From: afterInput, Resume: true}), "one", "a", "two", "a")
		h.finishes(h.submit("t", runner.Request{From: first.Checkpoint, Input: says("2")}), "one", "a", "2", "a")
		h.finishes(h.submit("t", runner.Request{From: graph.Origin, Input: says("1")}), "1", "a")
	},

	"a resume passes a breakpoint that the run was given": func(r *rig) {
		h := r.host(chain("g", mark, mark))
		run := h.submit("t", runner.Request{Input: says("hi"), Limits: []graph.Option{graph.WithPauseBefore("b")}})
		r.equal(h.ends(run, runner.Paused).Breakpoints, []graph.Breakpoint{{Node: "b"}})
		queued := h.say("t", "next")
		h.ends(h.submit("t", runner.Request{Resume: true}), runner.Done)
		h.ends(run, runner.Continued)
		h.finishes(queued, "hi", "a", "b", "next", "a", "b")
	},

	"a bad request is refused and stores nothing": func(r *rig) {
		h := r.host(chain("g", mark))
		h.refuses("t", runner.Request{Graph: "other"}, runner.ErrUnknownGraph)
		h.refuses("t", runner.Request{Input: state.Update{state.Value[int]("stray").Write(1)}}, state.ErrUnknownChannel)
		h.refuses("t", runner.Request{Resume: true}, checkpoint.ErrNotFound)
		h.refuses("t", runner.Request{Settings: []byte("{")}, graph.ErrInvalid)
		h.refuses("", runner.Request{}, graph.ErrInvalid)
		_, _, err := h.Store().Read(r.ctx, "t")
		r.is(err, checkpoint.ErrNotFound)
		_, err = h.Wait(r.ctx, "t", 1)
		r.is(err, checkpoint.ErrNotFound)
		h.finishes(h.say("t", "hi"), "hi", "a")
		h.refuses("t", runner.Request{From: 99, Resume: true}, checkpoint.ErrNotFound)
	},
}

func idsOf(runs []runner.Run) (ids []int64) {
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}
