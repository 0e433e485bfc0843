package temporal_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/runner"
)

var errDead = errors.New("the connection is dead")

// A hookedStore lets a test refuse calls.
type hookedStore struct {
	checkpoint.Store
	acquire func() error
	commit  func(checkpoint.Batch) error
}

func (s hookedStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	if s.acquire != nil {
		if err := s.acquire(); err != nil {
			return "", err
		}
	}
	return s.Store.Acquire(ctx, lease, create)
}

func (s hookedStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if s.commit != nil {
		if err := s.commit(batch); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, lease, batch)
}

func (r *rig) clientOn(store checkpoint.Store, options ...temporal.Option) *temporal.Client {
	c, err := temporal.New(r.conn, r.queue, store, options...)
	r.ok(err)
	return c
}

// signal gives the thread's workflow a job, and waits until that is done.
func (r *rig) signal(g *graph.Graph, id string, job map[string]any) {
	r.Helper()
	thread := r.Thread(g, id)
	job["thread"], job["graph"], job["policy"] = id, g.Name(), map[string]any{"heartbeat": 6e9, "attempts": 10}
	_, err := r.conn.SignalWithStartWorkflow(r.ctx, thread.WorkflowID(), "superstep.order", map[string]any{"run": job},
		client.StartWorkflowOptions{TaskQueue: r.queue}, temporal.WorkflowType, job)
	r.ok(err)
}

// deliverAgain has the activity run although no one has changed the thread, as
// happens when a worker dies between its last commit and its report.
func (r *rig) deliverAgain(g *graph.Graph, id string) {
	r.Helper()
	r.signal(g, id, map[string]any{"posted": true})
	r.reaches(r.Thread(g, id), unscheduled)
}

// deaf is a Temporal that takes no signals.
type deaf struct{ client.Client }

func (deaf) SignalWithStartWorkflow(context.Context, string, string, any, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, errDead
}

// This is also what a client leaves that dies between the store and Temporal.
func TestRequestThatTemporalNeverHeardOfIsRun(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	r.work(worker.Options{}, g)
	c, err := temporal.New(deaf{r.conn}, r.queue, r.store)
	r.ok(err)
	cut, err := c.Start([]*graph.Graph{g}, runner.WithoutWorkers(), runner.WithLogger(slog.New(slog.DiscardHandler)))
	r.ok(err)
	defer func() { r.ok(cut.Shutdown(r.ctx)) }()

	_, err = cut.Submit(r.ctx, "t", runner.Request{Input: toy.Says("input")})
	r.ok(err)
	thread := r.Thread(g, "t")
	r.ok(cut.Answer(r.ctx, "t", answer(r.pauses(thread), "yes")))
	r.finishes(thread, "input", "a", "yes")
}
