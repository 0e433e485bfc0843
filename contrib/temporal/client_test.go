package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
)

var errDead = errors.New("the connection is dead")

// A hookedStore lets a test refuse calls, or see their results.
type hookedStore struct {
	checkpoint.Store
	acquire  func() error
	acquired func(error)
	commit   func(checkpoint.Batch) error
}

func (s hookedStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	if s.acquire != nil {
		if err := s.acquire(); err != nil {
			return "", err
		}
	}
	previous, err := s.Store.Acquire(ctx, lease, create)
	if s.acquired != nil {
		s.acquired(err)
	}
	return previous, err
}

func (s hookedStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if s.commit != nil {
		if err := s.commit(batch); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, lease, batch)
}

// A dyingStore is that of a client that dies after some commits. Its lease is not
// released but runs out, and only once it has died, however slow the machine.
type dyingStore struct {
	checkpoint.Store
	left atomic.Int32
}

func dying(store checkpoint.Store, commits int32) checkpoint.Store {
	s := &dyingStore{Store: store}
	s.left.Store(commits)
	return s
}

func (s *dyingStore) Commit(ctx context.Context, lease checkpoint.Lease, b checkpoint.Batch) error {
	if b.Renew && s.left.Load() >= 0 || !b.Renew && s.left.Add(-1) >= 0 {
		return s.Store.Commit(ctx, lease, b)
	}
	lease.TTL = 500 * time.Millisecond
	_ = s.Store.Commit(ctx, lease, checkpoint.Batch{Renew: true}) // another may own the thread by now
	return errDead
}

func (r *rig) clientOn(store checkpoint.Store) *temporal.Client {
	c, err := temporal.New(r.conn, r.queue, store)
	r.ok(err)
	return c
}

// deliverAgain has the activity run although no one has changed the thread, as
// happens when a worker dies between its last commit and its report.
func (r *rig) deliverAgain(g *graph.Graph, id string) {
	r.Helper()
	refusing := hookedStore{Store: r.store, commit: func(b checkpoint.Batch) error {
		if b.Status != "" {
			return errDead
		}
		return nil
	}}
	r.is(r.clientOn(refusing).Thread(g, id).Resume(r.ctx), errDead)
	r.reaches(r.Thread(g, id), unscheduled)
}

func TestClientThatDiesLeavesNothingStranded(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	r.work(worker.Options{}, g)
	for commits := range int32(2) {
		id := fmt.Sprint("after-", commits)
		thread := r.Thread(g, id)
		r.is(r.clientOn(dying(r.store, commits)).Thread(g, id).Start(r.ctx, says("input")), errDead)
		if commits == 0 { // nothing was stored, so the caller can start again
			r.is(r.failure(thread), checkpoint.ErrNotFound)
			r.ok(thread.Start(r.ctx, says("input")))
		}
		yes := answer(r.pauses(thread), "yes")
		r.is(r.clientOn(dying(r.store, commits)).Thread(g, id).Resume(r.ctx, yes), errDead)
		if commits == 0 {
			r.ok(thread.Resume(r.ctx, yes))
		}
		r.finishes(thread, "input", "a", "yes")
	}
}

func TestClientThatStallsPastItsLeaseIsFenced(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	r.work(worker.Options{}, g)
	thread := r.start(g, "t")
	yes := answer(r.pauses(thread), "yes")
	r.reaches(thread, unscheduled)

	stalled, wake, result := make(chan struct{}, 10), make(chan struct{}), make(chan error, 1)
	frozen := r.clientOn(hookedStore{Store: r.store, commit: func(b checkpoint.Batch) error {
		if b.Status != "" {
			stalled <- struct{}{}
		}
		select {
		case <-wake:
		case <-r.ctx.Done():
		}
		return nil
	}})
	go func() { result <- frozen.Thread(g.With(graph.WithLease(time.Second)), "t").Resume(r.ctx, yes) }()
	r.receive(stalled)
	r.reaches(thread, unscheduled) // the worker has come, and found nothing to do
	close(wake)
	r.is(<-result, checkpoint.ErrLeaseLost)
	r.ok(thread.Resume(r.ctx, yes))
	r.finishes(thread, "a", "yes")
}

// deaf is a Temporal that takes no signals.
type deaf struct{ client.Client }

func (deaf) SignalWithStartWorkflow(context.Context, string, string, any, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return nil, errDead
}

func TestNothingIsStoredUnlessTemporalWasTold(t *testing.T) {
	t.Parallel()
	r, g := newRig(t), asking()
	r.work(worker.Options{}, g)
	cut, err := temporal.New(deaf{r.conn}, r.queue, r.store)
	r.ok(err)
	r.is(cut.Thread(g, "t").Start(r.ctx, says("lost")), errDead)
	thread := r.start(g, "t")
	question := r.pauses(thread)
	r.is(cut.Thread(g, "t").Resume(r.ctx, answer(question, "lost")), errDead)
	r.ok(thread.Resume(r.ctx, answer(question, "yes")))
	r.finishes(thread, "a", "yes")
}
