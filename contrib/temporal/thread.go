package temporal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A Thread drives one thread's runs on the workers. It is only a handle, and is
// safe for concurrent use. To read the thread's history, or to edit or fork it,
// use a [graph.Thread] on the same store, and then call [Thread.Resume].
type Thread struct {
	c    *Client
	g    *graph.Graph
	id   string
	name string // of the graph
	err  error  // why the graph cannot be used
}

// Thread returns the thread of that ID, which need not exist yet.
//
// Here g only checks and stores input and answers, and decodes the state. The
// nodes run with the options of the workers' graph of the same name.
func (c *Client) Thread(g *graph.Graph, id string) *Thread {
	name, err := nameOf(g)
	return &Thread{c, g, id, name, err}
}

// workflowID is escaped because the SDK sends it in a header, which takes only
// ASCII. A long one is cut to fit the narrowest of Temporal's databases.
func (t *Thread) workflowID() string {
	const most = 255
	id := "superstep/" + url.PathEscape(t.c.queue) + "/" + url.PathEscape(t.id)
	if len(id) <= most {
		return id
	}
	sum := fmt.Sprintf("/%x", sha256.Sum256([]byte(id)))
	return id[:most-len(sum)] + sum
}

// Start stores the input of a new thread, and has a worker run it. It does not
// wait for the run: see [Thread.Wait]. If the thread exists it fails with
// [ErrStarted], so it is safe to call again after an error or a crash.
func (t *Thread) Start(ctx context.Context, input state.Update) error {
	return t.StartAfter(ctx, 0, input)
}

// StartAfter is [Thread.Start] for a later run, such as the next turn of a chat.
// It fails with [ErrStarted] unless run is the thread's latest, as given by
// [Thread.Status]. That run must have finished, unless the graph has
// [graph.WithAbandon] and no worker is running it.
func (t *Thread) StartAfter(ctx context.Context, run int64, input state.Update) error {
	follows := func(ctx context.Context) error {
		s, err := graph.Stored(t.c.store, t.id).Summary(ctx)
		switch {
		case errors.Is(err, checkpoint.ErrNotFound) && run == 0:
			return nil
		case err == nil && s.Run != run:
			return fmt.Errorf("%w: the latest is run %d, which is %s; to follow it with new input, use StartAfter", ErrStarted, s.Run, s.Status)
		}
		return err
	}
	return t.submit(ctx, change{
		store: gatedStore{t.c.store, follows},
		apply: func(local *graph.Thread) (state.Snapshot, error) { return local.Invoke(ctx, input) },
		whileBusy: func() error {
			var busy error
			if run != 0 { // otherwise another Start is under way, and may yet fail
				busy = t.refuseIfRunning(ctx)
			}
			// This is asked second, so that it sees the run that made the thread busy.
			if err := follows(ctx); err != nil {
				return fmt.Errorf("thread %q: %w", t.id, err)
			}
			return busy
		},
	})
}

// Resume stores any answers, and has a worker go on with the run: after a pause,
// a failure, an edit or [Thread.Cancel]. It refuses what [graph.Thread.Resume]
// refuses, such as a second answer to one question.
//
// A question can be answered while other tasks of its superstep still run. Resume
// then waits for them; if ctx ends first it fails with [checkpoint.ErrBusy], and
// nothing is stored. With no answers, a running thread gives that error at once.
func (t *Thread) Resume(ctx context.Context, answers ...graph.Answer) error {
	return t.resume(ctx, answers, nil)
}

// resume fails with busy, if that is set, where it would otherwise wait for the lease.
func (t *Thread) resume(ctx context.Context, answers []graph.Answer, busy error) error {
	return t.submit(ctx, change{
		store: t.c.store,
		apply: func(local *graph.Thread) (state.Snapshot, error) { return local.Resume(ctx, answers...) },
		whileBusy: func() error {
			if len(answers) == 0 {
				return cmp.Or(t.refuseIfRunning(ctx), busy)
			}
			return cmp.Or(graph.Stored(dryStore{t.c.store}, t.id).Answer(ctx, answers...), busy)
		},
	})
}

func (t *Thread) refuseIfRunning(ctx context.Context) error {
	info, _, err := t.c.store.Read(ctx, t.id)
	if err == nil && info.Status == checkpoint.Running {
		err = fmt.Errorf("%w: it is running; Wait for it, or Cancel it", checkpoint.ErrBusy)
	}
	if err != nil {
		return fmt.Errorf("thread %q: %w", t.id, err)
	}
	return nil
}

// A change is a call of the ordinary runner that leaves a thread ready to run.
type change struct {
	store     checkpoint.Store
	apply     func(*graph.Thread) (state.Snapshot, error)
	whileBusy func() error // a reason not to wait for the lease
}

// submit makes the change, stopping before any node runs. Temporal is told
// between taking the lease and the first commit: see the package's comment.
func (t *Thread) submit(ctx context.Context, c change) error {
	if t.err != nil {
		return t.err
	}
	stop := make(chan struct{})
	close(stop)
	for pause, waited := (backoff{}), false; ; waited = true {
		store := announcedStore{c.store, sync.OnceValue(func() error { return t.wake(ctx) })}
		_, err := c.apply(t.g.With(graph.WithCheckpointer(store), graph.WithStop(stop), graph.WithBusyWait(0)).Thread(t.id))
		if errors.Is(err, graph.ErrStopped) {
			return nil
		}
		if !errors.Is(err, checkpoint.ErrBusy) {
			if err != nil && waited && ctx.Err() != nil {
				err = fmt.Errorf("%w, after waiting because the thread was %w", err, checkpoint.ErrBusy)
			}
			return err
		}
		if refusal := c.whileBusy(); refusal != nil && ctx.Err() == nil {
			return refusal
		}
		if !pause.wait(ctx) {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// wake signals the thread's workflow, and starts it if it is not running.
func (t *Thread) wake(ctx context.Context) error {
	j := job{Thread: t.id, Graph: t.name, Policy: t.c.policy}
	_, err := t.c.conn.SignalWithStartWorkflow(ctx, t.workflowID(), signalName, order{Run: &j}, client.StartWorkflowOptions{
		TaskQueue:           t.c.queue,
		WorkflowTaskTimeout: 4 * time.Second, // how long a dead worker holds up a workflow task
	}, workflowType, j)
	if err != nil {
		return fmt.Errorf("nothing was stored, since Temporal could not be told: %w", err)
	}
	return nil
}

// Cancel has the worker cancel the run's context, at its next heartbeat. Finished
// tasks are kept, [Thread.Wait] then gives [graph.ErrStopped], and [Thread.Resume]
// goes on. A paused thread stays paused, but no longer wakes at its deadline.
// On any other thread it does nothing.
func (t *Thread) Cancel(ctx context.Context) error {
	err := t.c.conn.SignalWorkflow(ctx, t.workflowID(), "", signalName, order{})
	if notFound(err) {
		_, err = graph.Stored(t.c.store, t.id).Summary(ctx) // a mistyped ID is no success
		return err
	}
	if err != nil {
		return fmt.Errorf("thread %q: cancelling it: %w", t.id, err)
	}
	return nil
}
