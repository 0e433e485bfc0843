package temporal_test

import (
	"testing"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/toy"
)

// The first release stored no runs. It left a thread stopped or paused, and gave its
// workflow a job that lacks "posted".
func TestWorkflowsOfTheFirstReleaseFinish(t *testing.T) {
	t.Parallel()
	r, g, timed := newRig(t), asking(), toy.Chain("timed", toy.AskWithin(2*time.Second), toy.Mark)
	local := func(g *graph.Graph, id string) *graph.Thread {
		return g.With(graph.WithCheckpointer(r.store)).Thread(id)
	}
	pause := func(g *graph.Graph, id string) graph.Interrupt {
		_, err := local(g, id).Invoke(r.ctx, nil)
		return expect.ErrorAs[*graph.Paused](t, err).Interrupts[0]
	}

	r.ok(local(g, "started").Accept(r.ctx, toy.Says("input")))
	r.signal(g, "started", map[string]any{})

	r.ok(local(g, "answered").Answer(r.ctx, toy.Confirm.Answer(pause(g, "answered").ID, "yes")))
	r.signal(g, "answered", map[string]any{})

	r.work(worker.Options{}, g, timed)
	started := r.Thread(g, "started")
	r.ok(started.Resume(r.ctx, answer(r.pauses(started), "yes")))
	r.finishes(started, "input", "a", "yes")
	r.finishes(r.Thread(g, "answered"), "a", "yes")

	pause(timed, "timed")
	r.signal(timed, "timed", map[string]any{})
	r.reaches(r.Thread(timed, "timed"), hasStatus(checkpoint.Done))
	r.finishes(r.Thread(timed, "timed"), "expired", "b")

	// A thread that was forked while its deadline was pending is not resumed by that.
	pause(g, "forked")
	r.ok(local(g, "forked").Fork(r.ctx, 1))
	r.signal(g, "forked", map[string]any{"timed": true})
	r.is(r.failure(r.Thread(g, "forked")), graph.ErrStopped)
}
