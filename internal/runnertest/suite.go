// Package runnertest is the one suite for every way of hosting a [runner.Runner]:
// the embedded engine on each store, and Temporal.
package runnertest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
)

// A Site is an empty database, and the means to host runs on it.
type Site struct {
	// Open returns the store as one more process would see it.
	Open func() checkpoint.Store
	// Start is [runner.Start], or what stands for it.
	Start func(checkpoint.Store, []*graph.Graph, ...runner.Option) (*runner.Runner, error)
	// TokensCross says that transient events reach other processes.
	TokensCross bool
}

// Run checks every promise of package runner, each on a site of its own.
func Run(t *testing.T, newSite func(*testing.T) Site) {
	for _, checks := range []map[string]func(*rig){submitting, waiting, recovering, streaming, housekeeping, ending, crowding} {
		for name, check := range checks {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				site := newSite(t)
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				check(&rig{T: t, Site: site, ctx: ctx})
			})
		}
	}
}

// patience is far longer than any check takes, even on a loaded machine.
const patience = 90 * time.Second

// A rig is one check's site, with helpers that fail the test.
type rig struct {
	*testing.T
	Site
	ctx context.Context
}

// A host stands for one process.
type host struct {
	*runner.Runner
	r *rig
}

// host starts a process that runs g until the test ends.
func (r *rig) host(g *graph.Graph, options ...runner.Option) host {
	r.Helper()
	return r.hostOn(r.Open(), []*graph.Graph{g}, options...)
}

// client starts a process that runs nothing.
func (r *rig) client(g *graph.Graph, options ...runner.Option) host {
	r.Helper()
	return r.host(g, append(options, runner.WithoutWorkers())...)
}

func (r *rig) hostOn(store checkpoint.Store, graphs []*graph.Graph, options ...runner.Option) host {
	r.Helper()
	quiet := runner.WithLogger(slog.New(slog.DiscardHandler))
	started, err := r.Start(store, graphs, append([]runner.Option{quiet}, options...)...)
	r.ok(err)
	h := host{started, r}
	r.Cleanup(h.abort)
	return h
}

// abort shuts the host down without waiting for its nodes.
func (h host) abort() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = h.Shutdown(ended) // It reports the context's error if it had to cancel a node.
}

func (h host) submit(thread string, request runner.Request) runner.Run {
	h.r.Helper()
	run, err := h.Submit(h.r.ctx, thread, request)
	h.r.ok(err)
	return run
}

// say submits input that adds a word to the trail.
func (h host) say(thread, word string) runner.Run {
	h.r.Helper()
	return h.submit(thread, runner.Request{Input: says(word)})
}

func (h host) refuses(thread string, request runner.Request, want error) {
	h.r.Helper()
	_, err := h.Submit(h.r.ctx, thread, request)
	h.r.is(err, want)
}

// ends waits for the run, which must come to that status.
func (h host) ends(run runner.Run, want runner.Status) runner.Run {
	h.r.Helper()
	got, err := h.Wait(h.r.ctx, run.Thread, run.ID)
	h.r.ok(err)
	if got.Status != want {
		h.r.Fatalf("run %d is %s (%v), want %s", run.ID, got.Status, got.Err(), want)
	}
	return got
}

// finishes waits for the run to be done, with that trail.
func (h host) finishes(run runner.Run, want ...string) {
	h.r.Helper()
	h.ends(run, runner.Done)
	h.r.equal(h.trail(run.Thread), want)
}

// reaches waits for a status that Wait does not stop at, or would stop short of.
func (h host) reaches(run runner.Run, want runner.Status) runner.Run {
	h.r.Helper()
	h.r.eventually("the run is "+string(want), func() bool {
		run = h.now(run)
		return run.Status == want
	})
	return run
}

func (h host) now(run runner.Run) runner.Run {
	h.r.Helper()
	got, err := h.Run(h.r.ctx, run.Thread, run.ID)
	h.r.ok(err)
	return got
}

func (h host) thread(id string) *graph.Thread {
	h.r.Helper()
	thread, err := h.Thread(h.r.ctx, id)
	h.r.ok(err)
	return thread
}

func (h host) state(thread string) graph.State {
	h.r.Helper()
	s, err := h.thread(thread).State(h.r.ctx)
	h.r.ok(err)
	return s
}

func (h host) trail(thread string) []string {
	h.r.Helper()
	return trail.Get(h.state(thread).Values)
}

// answer replies to the first question of a paused run.
func (h host) answer(run runner.Run, value string) {
	h.r.Helper()
	h.r.ok(h.Answer(h.r.ctx, run.Thread, confirm.Answer(run.Interrupts[0].ID, value)))
}

func (r *rig) ok(err error) {
	r.Helper()
	expect.NoError(r, err)
}

func (r *rig) is(err, want error) {
	r.Helper()
	expect.ErrorIs(r, err, want)
}

func (r *rig) equal(got, want any) {
	r.Helper()
	expect.Equal(r, got, want, cmpopts.EquateEmpty())
}

// eventually waits for something of which there is no notice.
func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-r.ctx.Done():
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) receive(signal <-chan struct{}) {
	r.Helper()
	select {
	case <-signal:
	case <-r.ctx.Done():
		r.Fatal("the signal never came")
	}
}
