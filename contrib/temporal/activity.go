package temporal

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/runner"
)

// shortestTimer is about what a timer in Temporal costs. The activity waits out less by itself.
const shortestTimer = 100 * time.Millisecond

// visit is the activity: one call of [runner.Runner.Work]. An error makes Temporal
// try again. A run's own failure is stored, and is no error here.
func visit(ctx context.Context, r *runner.Runner, j job) (outcome, error) {
	defer heartbeat(ctx)()
	due, err := work(ctx, r, j)
	if sdk.IsCanceledError(context.Cause(ctx)) {
		// The workflow was cancelled with Temporal's own tools. Unless the store says so too, the run is recovered.
		return outcome{}, errors.Join(ctx.Err(), cancelWorking(context.WithoutCancel(ctx), r, j.Thread))
	}
	switch {
	case errors.Is(err, checkpoint.ErrNotFound):
		return outcome{}, nil
	case errors.Is(err, runner.ErrShutdown):
		return outcome{More: true}, nil
	case err != nil:
		// The error's words may hold users' data, so only its code goes into the history.
		activity.GetLogger(ctx).Warn("A thread could not be worked on.", "Thread", j.Thread, "Error", err)
		return outcome{}, sdk.NewApplicationError(graph.OutcomeOf(err).Code, interruptedType)
	case due.IsZero() || time.Until(due) > shortestTimer:
		return outcome{Due: due}, nil
	}
	backoff.Sleep(ctx, time.Until(due))
	return outcome{More: true}, nil
}

// work waits out the lease of a worker that has died.
func work(ctx context.Context, r *runner.Runner, j job) (time.Time, error) {
	if !j.Posted && !j.Timed {
		if err := takeUp(ctx, r, j.Thread); err != nil {
			return time.Time{}, err
		}
	}
	for tries := 1; ; tries++ {
		due, err := r.Work(ctx, j.Thread, j.Graph, activity.GetWorkerStopChannel(ctx))
		if !errors.Is(err, checkpoint.ErrBusy) || !backoff.Sleep(ctx, backoff.Busy.After(tries)) {
			return due, err
		}
	}
}

// takeUp submits the run that a workflow of the first release stands for. That release
// left the thread stopped, and only its workflow said that it was to go on.
func takeUp(ctx context.Context, r *runner.Runner, thread string) error {
	info, _, err := r.Store().Read(ctx, thread)
	if err != nil || info.Status != checkpoint.Stopped {
		return err
	}
	run, err := latest(ctx, r, thread)
	if err != nil || run.ID != 0 {
		return err
	}
	_, err = r.Submit(ctx, thread, runner.Request{Resume: true, Key: "temporal/upgrade"})
	return err
}

// latest returns the thread's newest run, or the zero Run if it has had none.
func latest(ctx context.Context, r *runner.Runner, thread string) (runner.Run, error) {
	runs, err := r.Runs(ctx, thread, 0, 1)
	if len(runs) == 0 {
		return runner.Run{}, err
	}
	return runs[0], nil
}

// cancelWorking cancels the run that was working. Those queued behind it keep their turn.
func cancelWorking(ctx context.Context, r *runner.Runner, thread string) error {
	runs, err := r.Runs(ctx, thread, 0, 0)
	for _, run := range runs {
		if run.Status == runner.Running {
			return r.Cancel(ctx, thread, run.ID)
		}
	}
	return err
}

// heartbeat tells Temporal that the worker lives, until the func it returns is called.
func heartbeat(ctx context.Context) (end func()) {
	var beating sync.WaitGroup
	alive, stop := context.WithCancel(context.Background())
	beating.Go(func() {
		for backoff.Sleep(alive, activity.GetInfo(ctx).HeartbeatTimeout/12) {
			activity.RecordHeartbeat(ctx)
		}
	})
	return func() {
		stop()
		beating.Wait()
	}
}
