package temporal

import (
	"errors"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// These names, and the JSON of the types below, are in running workflows' histories.
const (
	workflowType = "superstep.thread"
	activityType = "superstep.run"
	signalName   = "superstep.order"

	failedType      = "superstep.Failed"      // the first release's activity ended so if the run failed
	interruptedType = "superstep.Interrupted" // any other error of the activity
)

// forever stands in for a limit that Temporal demands. Heartbeats find dead
// workers, and graph.Timeout bounds a node.
const forever = 100 * 365 * 24 * time.Hour

// A job is the workflow's input, and the activity's.
type job struct {
	Thread string    `json:"thread"`
	Graph  string    `json:"graph"`
	Policy policy    `json:"policy"`
	Due    time.Time `json:"due,omitzero"`   // if set, when to run unless an order comes first
	Timed  bool      `json:"timed,omitzero"` // it runs because Due has come, and not on an order
	// Posted means that the store knows what is to be run. It did not in the first release.
	Posted bool `json:"posted,omitzero"`
}

// A policy says when a worker counts as lost.
type policy struct {
	Heartbeat time.Duration `json:"heartbeat"`
}

// An order is a client's signal. Both kinds share a channel, so the later one wins.
type order struct {
	Run *job `json:"run,omitzero"` // nil to cancel, which only the first release sent
}

// An outcome is the activity's result.
type outcome struct {
	More bool      `json:"more,omitzero"` // the thread is due again at once
	Due  time.Time `json:"due,omitzero"`  // when it is next due, if that is later
}

// A driver is the state of one workflow execution.
type driver struct {
	job    job
	orders workflow.ReceiveChannel
	wanted bool // the activity is to run, or to go on running
}

// drive is the workflow. An execution lasts while the thread has work, and ends
// whenever it comes to rest. A deadline is kept by the next execution, so no
// history grows with the thread's age.
//
// This code is replayed. Guard any change to its commands with workflow.GetVersion.
func drive(ctx workflow.Context, j job) (err error) {
	d := &driver{job: j, orders: workflow.GetSignalChannel(ctx, signalName), wanted: true}
	if !j.Due.IsZero() {
		d.sleep(ctx)
	}
	for d.takeOrders(); d.wanted && ctx.Err() == nil; d.takeOrders() {
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			d.job.Due = time.Time{}
			return workflow.NewContinueAsNewError(ctx, workflowType, d.job)
		}
		err = d.run(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil && !d.job.Due.IsZero():
		return workflow.NewContinueAsNewError(ctx, workflowType, d.job)
	}
	return err
}

// sleep returns when the deadline or an order has come.
func (d *driver) sleep(ctx workflow.Context) {
	timer, cancel := workflow.WithCancel(ctx)
	defer cancel()
	workflow.NewSelector(ctx).
		AddReceive(d.orders, func(workflow.ReceiveChannel, bool) { d.takeOrders() }).
		AddFuture(workflow.NewTimer(timer, d.job.Due.Sub(workflow.Now(ctx))), func(workflow.Future) { d.job.Timed = true }).
		Select(ctx)
}

// takeOrders applies those that have arrived, and reports whether one was to cancel.
func (d *driver) takeOrders() (cancelled bool) {
	for o := (order{}); d.orders.ReceiveAsync(&o); o = (order{}) {
		d.wanted = o.Run != nil
		if d.wanted {
			d.job = *o.Run
		} else {
			d.job.Due, cancelled = time.Time{}, true
		}
	}
	return cancelled
}

// run runs the activity until it succeeds. It is the runner that gives up on a run.
func (d *driver) run(ctx workflow.Context) error {
	running, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: forever,
		HeartbeatTimeout:    d.job.Policy.Heartbeat,
		WaitForCancellation: true,
		RetryPolicy: &sdk.RetryPolicy{
			InitialInterval: 250 * time.Millisecond,
			MaximumInterval: 2 * time.Second,
		},
	}))
	defer cancel()
	d.wanted, d.job.Due = false, time.Time{}
	result := workflow.ExecuteActivity(running, activityType, d.job)
	d.job.Timed = false
	events := workflow.NewSelector(ctx).
		AddFuture(result, func(workflow.Future) {}).
		AddReceive(d.orders, func(workflow.ReceiveChannel, bool) {
			if d.takeOrders() {
				cancel()
			}
		})
	for !result.IsReady() {
		events.Select(ctx)
	}
	var out outcome
	err := result.Get(ctx, &out)
	if running.Err() == nil {
		d.wanted, d.job.Due = d.wanted || out.More, out.Due
	} else if !threadFailed(err) {
		return nil
	}
	return err
}

func threadFailed(err error) bool {
	e, ok := errors.AsType[*sdk.ApplicationError](err)
	return ok && e.Type() == failedType
}
