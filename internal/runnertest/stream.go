package runnertest

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A token is streamed live, and a message is stored.
type (
	token   struct{ N int }
	message struct{ N int }
)

func (token) Transient() bool { return true }

// speak emits n tokens, each followed by a message.
func speak(n int) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		for i := range n {
			graph.Emit(ctx, token{i})
			graph.Emit(ctx, message{i})
		}
		return mark(ctx, s)
	}
}

// beginsAnew deletes thread "t", and checks that the next of that ID has none of its data.
func (r *rig) beginsAnew(h host) {
	r.eventually("the thread is deleted behind the runner's back", func() bool {
		return graph.Stored(r.Open(), "t").Delete(r.ctx) == nil
	})
	run := h.say("t", "anew")
	for _, e := range r.collect(h.Join(r.ctx, "t", run.ID, 0)) {
		r.equal(e.Data, json.RawMessage(nil))
	}
	h.finishes(run, "anew", "a")
}

// collect reads a stream to its end, and checks that its positions rise.
func (r *rig) collect(stream iter.Seq2[runner.Event, error]) (events []runner.Event) {
	r.Helper()
	for e, err := range stream {
		r.ok(err)
		if len(events) > 0 && e.Position <= events[len(events)-1].Position {
			r.Fatalf("position %d follows %d", e.Position, events[len(events)-1].Position)
		}
		events = append(events, e)
	}
	return events
}

func isToken(e runner.Event) bool {
	_, ok := runner.DataOf[token](e)
	return ok
}

// outline names each event but the tokens, which a listener may miss.
func outline(events []runner.Event) (lines []string) {
	for _, e := range events {
		if !isToken(e) {
			lines = append(lines, string(e.Kind)+" "+e.Node+string(e.Data))
		}
	}
	return lines
}

// messages checks that the events have messages 0 to n-1, in order.
func (r *rig) messages(events []runner.Event, n int) {
	r.Helper()
	seen := 0
	for _, e := range events {
		m, ok := runner.DataOf[message](e)
		if ok {
			r.equal(m.N, seen)
			seen++
		}
	}
	r.equal(seen, n)
}

// hears checks that a listener gets a token while the node that emits it runs.
func (r *rig) hears(listener func(worker host, g *graph.Graph) host) {
	heard := make(chan struct{})
	g := chain("g", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		// Tokens may be missed, as before a listener has begun, so it repeats.
		for i := 0; ctx.Err() == nil; i++ {
			graph.Emit(ctx, token{i})
			if pause(heard) {
				break
			}
		}
		return mark(ctx, s)
	})
	worker := r.host(g)
	run := worker.say("t", "hi")
	for e, err := range listener(worker, g).Join(r.ctx, "t", run.ID, 0) {
		r.ok(err)
		if isToken(e) {
			close(heard)
			break
		}
	}
	worker.finishes(run, "hi", "a")
}

var streaming = map[string]func(*rig){
	"listeners in any process get the same events, from any position": func(r *rig) {
		slow := newLatch()
		g := chain("g", speak(3), slow.node, speak(0))
		worker, client := r.host(g), r.client(g)
		run := client.say("t", "hi")
		r.receive(slow.entered)
		var live []runner.Event
		for e, err := range client.Join(r.ctx, "t", run.ID, 0) {
			r.ok(err)
			live = append(live, e)
			if e.Kind == graph.TaskStart && e.Node == "b" {
				close(slow.open) // So the events before it came while the run was under way.
			}
		}
		r.messages(live, 3)
		first, last := live[0], live[len(live)-1]
		r.equal([]any{first.Kind, last.Kind, last.Run.Status}, []any{runner.RunStart, graph.RunEnd, runner.Done})
		values, err := last.Values(r.ctx)
		r.ok(err)
		r.equal(trail.Get(values), []string{"hi", "a", "b", "c"})

		r.equal(outline(r.collect(worker.Join(r.ctx, "t", run.ID, 0))), outline(live))
		r.ok(worker.Shutdown(r.ctx))
		reloaded := r.client(g)
		for i, e := range live {
			r.equal(outline(r.collect(reloaded.Join(r.ctx, "t", run.ID, e.Position))), outline(live[i+1:]))
		}
	},

	"a stream ends at a pause, and is joined again after the answer": func(r *rig) {
		h := r.host(chain("g", speak(1), ask, mark))
		run := h.say("t", "hi")
		before := r.collect(h.Join(r.ctx, "t", run.ID, 0))
		end := before[len(before)-1]
		r.equal(end.Run.Status, runner.Paused)
		h.answer(*end.Run, "yes")
		after := r.collect(h.Join(r.ctx, "t", run.ID, end.Position))
		r.messages(after, 0)
		r.equal(after[len(after)-1].Run.Status, runner.Done)
	},

	"a thread is followed from before it exists, across runs": func(r *rig) {
		g := chain("g", mark)
		worker := r.host(g)
		submitted := make(chan struct{})
		go func() {
			defer close(submitted)
			for range 2 {
				_, err := worker.Submit(r.ctx, "t", runner.Request{})
				if err != nil {
					r.Error(err)
				}
			}
		}()
		var ended []int64
		for e, err := range r.client(g).Follow(r.ctx, "t", 0) {
			r.ok(err)
			if e.Kind == graph.RunEnd {
				ended = append(ended, e.RunID)
			}
			if len(ended) == 2 {
				break
			}
		}
		r.receive(submitted)
		runs, err := worker.Runs(r.ctx, "t", 0, 10)
		r.ok(err)
		slices.Reverse(runs)
		r.equal(ended, idsOf(runs))
	},

	"a deleted thread's events do not reach the next of its ID": func(r *rig) {
		g := chain("g", on("secret", speak(3)))
		first := r.host(g)
		first.ends(first.say("t", "secret"), runner.Done)
		r.beginsAnew(first)
	},

	"tokens are live in the same process": func(r *rig) {
		r.hears(func(worker host, _ *graph.Graph) host { return worker })
	},

	"tokens are live in another process": func(r *rig) {
		if !r.TokensCross {
			r.Skip("on this store only whole messages reach another process")
		}
		r.hears(func(_ host, g *graph.Graph) host { return r.client(g) })
	},

	"a stalled listener holds up no run, and misses no message": func(r *rig) {
		const n = 5000
		slow := newLatch()
		h := r.host(chain("g", slow.node, speak(n)))
		run := h.say("t", "hi")
		var events []runner.Event
		for e, err := range h.Join(r.ctx, "t", run.ID, 0) {
			r.ok(err)
			if events == nil {
				close(slow.open)
				h.ends(run, runner.Done)
			}
			events = append(events, e)
		}
		r.messages(events, n)
	},
}
