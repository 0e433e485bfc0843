package temporal

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// serve starts the worker of a runner.
func (c *Client) serve(r *runner.Runner) (stop func(), _ error) {
	options := c.worker
	// The context that is given to Shutdown says how long nodes get.
	options.WorkerStopTimeout = cmp.Or(options.WorkerStopTimeout, forever)
	w := c.newWorker(options, func() *runner.Runner { return r })
	return w.Stop, w.Start()
}

func (c *Client) newWorker(options worker.Options, host func() *runner.Runner) worker.Worker {
	// With the SDK's defaults one late heartbeat loses a run, and a dead worker is
	// offered its workflows for 5 seconds.
	options.MaxHeartbeatThrottleInterval = cmp.Or(options.MaxHeartbeatThrottleInterval, c.heartbeat/3)
	options.StickyScheduleToStartTimeout = cmp.Or(options.StickyScheduleToStartTimeout, 2*time.Second)
	w := worker.New(c.conn, c.queue, options)
	w.RegisterWorkflowWithOptions(drive, workflow.RegisterOptions{Name: workflowType})
	run := func(ctx context.Context, j job) (outcome, error) { return visit(ctx, host(), j) }
	w.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: activityType})
	return w
}

// NewWorker returns a Temporal worker for the graphs, for a host that has workflows
// and activities of its own to register on it. Others use [Client.Start]. Call the
// worker's Run or Start.
//
// When the worker stops, running nodes get options.WorkerStopTimeout to finish,
// 30 seconds by default, and other workers go on from there.
func (c *Client) NewWorker(options worker.Options, graphs ...*graph.Graph) (worker.Worker, error) {
	if err := checkNames(graphs...); err != nil {
		return nil, err
	}
	options.WorkerStopTimeout = cmp.Or(options.WorkerStopTimeout, 30*time.Second)
	w := &hostsWorker{c: c, graphs: graphs}
	w.Worker = c.newWorker(options, w.runner.Load)
	return w, nil
}

// A hostsWorker is one that the host starts and stops. It has a runner in between.
type hostsWorker struct {
	worker.Worker
	c      *Client
	graphs []*graph.Graph
	runner atomic.Pointer[runner.Runner]
}

func (w *hostsWorker) Start() error {
	if err := w.startRunner(); err != nil {
		return err
	}
	err := w.Worker.Start()
	if err != nil {
		w.stopRunner()
	}
	return err
}

func (w *hostsWorker) Run(interrupt <-chan any) error {
	if err := w.startRunner(); err != nil {
		return err
	}
	defer w.stopRunner()
	return w.Worker.Run(interrupt)
}

func (w *hostsWorker) Stop() {
	w.Worker.Stop()
	w.stopRunner()
}

func (w *hostsWorker) startRunner() error {
	if w.runner.Load() != nil {
		return nil
	}
	keep := func(r *runner.Runner) (func(), error) {
		w.runner.Store(r)
		return func() {}, nil
	}
	_, err := w.c.start(engine{w.c, keep}, w.graphs)
	return err
}

// stopRunner is called once the SDK has cancelled the nodes that took too long.
func (w *hostsWorker) stopRunner() {
	if r := w.runner.Load(); r != nil {
		_ = r.Shutdown(context.Background()) // It fails only if its context ends.
	}
}
