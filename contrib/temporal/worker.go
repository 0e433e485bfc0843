package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// NewWorker returns a Temporal worker for the client's queue, with the graphs
// registered on it. Each needs a name of its own: see [graph.WithName]. Call the
// worker's Run or Start; it can take the host's own workflows and activities too.
//
// When the worker stops, running nodes get options.WorkerStopTimeout to finish,
// 30 seconds by default, and other workers go on from there.
func (c *Client) NewWorker(options worker.Options, graphs ...*graph.Graph) (worker.Worker, error) {
	named, err := byName(graphs)
	if err != nil {
		return nil, err
	}
	r := &runner{c.store, named}
	options.WorkerStopTimeout = cmp.Or(options.WorkerStopTimeout, 30*time.Second)
	// With the SDK's defaults one late heartbeat loses a run, and a dead worker is
	// offered its workflows for 5 seconds.
	options.MaxHeartbeatThrottleInterval = cmp.Or(options.MaxHeartbeatThrottleInterval, c.Heartbeat/3)
	options.StickyScheduleToStartTimeout = cmp.Or(options.StickyScheduleToStartTimeout, 2*time.Second)
	w := worker.New(c.conn, c.queue, options)
	w.RegisterWorkflowWithOptions(drive, workflow.RegisterOptions{Name: workflowType})
	w.RegisterActivityWithOptions(r.run, activity.RegisterOptions{Name: activityType})
	return w, nil
}

// A runner is the activity.
type runner struct {
	store  checkpoint.Store
	graphs map[string]*graph.Graph
}

// Reasons for which a worker does not run a thread that it holds.
var (
	errAtRest     = errors.New("the thread has nothing to run")
	errOtherGraph = errors.New("the thread belongs to another graph")
)

// run takes the thread as far as it goes. An error makes Temporal try again,
// unless it is the thread's own failure.
func (r *runner) run(ctx context.Context, j job) (outcome, error) {
	// until ends when no more tasks should start.
	until, stop := context.WithCancel(ctx)
	defer heartbeat(ctx, stop)()
	defer stop()
	options := []graph.Option{graph.WithStop(until.Done()), graph.WithBusyWait(0)}
	timed := j.Timed
	if activity.GetInfo(ctx).Attempt > 1 {
		timed = false // the attempt before may have begun the run
		// A new activity counts its attempts afresh, so only losses in a row add up.
		options = append(options, graph.WithObserver(func(_ context.Context, e graph.Event) {
			if e.Kind == graph.StepEnd {
				stop()
			}
		}))
	}
	for pause := (backoff{}); ; {
		g := r.graphs[j.Graph]
		if g == nil {
			return outcome{}, report(fmt.Errorf("%w: %q; give it to NewWorker on every worker of the queue", ErrUnknownGraph, j.Graph), false)
		}
		v := &visit{Store: r.store, thread: j.Thread, graph: j.Graph, timed: timed}
		_, err := g.With(graph.WithCheckpointer(v)).With(options...).Thread(j.Thread).Resume(ctx)
		switch {
		case errors.Is(err, errOtherGraph):
			j.Graph = v.found.Graph
			continue
		case v.admitted || !passing(err):
			return v.conclude(ctx, err, until.Done())
		case !errors.Is(err, checkpoint.ErrBusy) && ctx.Err() == nil:
			activity.GetLogger(ctx).Warn("Waiting for the store.", "Thread", j.Thread, "Error", err)
		}
		// No node has run, so waiting out a lease or an outage costs no attempt.
		if pause.wait(until) {
			continue
		}
		if timed {
			return outcome{Due: time.Now()}, ctx.Err()
		}
		return outcome{More: true}, ctx.Err()
	}
}

// passing reports whether an error that kept a run from starting may go by itself.
func passing(err error) bool {
	_, faulty := errors.AsType[*graph.CompileError](err)
	return !faulty && !isAny(err, errAtRest, checkpoint.ErrNotFound, checkpoint.ErrFormat, graph.ErrInvalid)
}

// heartbeat tells Temporal that the worker lives, until the func it returns is
// called. It calls stop when the worker begins to shut down.
func heartbeat(ctx context.Context, stop func()) (end func()) {
	var beating sync.WaitGroup
	done := make(chan struct{})
	beating.Go(func() {
		ticker := time.NewTicker(activity.GetInfo(ctx).HeartbeatTimeout / 12)
		defer ticker.Stop()
		for stopping := activity.GetWorkerStopChannel(ctx); ; {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx)
			case <-stopping:
				stopping = nil
				stop()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		beating.Wait()
	}
}
