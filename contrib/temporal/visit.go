package temporal

import (
	"context"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A visit is one try by a worker at holding a thread and running it.
type visit struct {
	store         checkpoint.Store
	thread, graph string

	found    checkpoint.Thread
	due      time.Time // if it was found paused
	admitted bool
}

// admit decides, under the lease, whether the thread is to run. Only a client can
// lift a pause or a failure, and it does so in the store.
func (v *visit) admit(ctx context.Context) (err error) {
	if v.found, _, err = v.store.Read(ctx, v.thread); err != nil {
		return err
	}
	switch v.found.Status {
	case checkpoint.Running, checkpoint.Stopped:
	case checkpoint.Paused:
		s, err := graph.Stored(v.store, v.thread).Summary(ctx)
		if err != nil {
			return err
		}
		if v.due = dueAt(s.Interrupts, s.Breakpoints); !passed(v.due) {
			return errAtRest
		}
	default:
		return errAtRest
	}
	if v.found.Graph != "" && v.found.Graph != v.graph {
		return errOtherGraph
	}
	v.admitted = true
	return nil
}

// conclude turns the runner's error into the activity's result.
func (v *visit) conclude(ctx context.Context, err error, stopping bool) (outcome, error) {
	paused, isPaused := errors.AsType[*graph.Paused](err)
	switch {
	case !v.admitted && v.found.Status == checkpoint.Failed:
		return outcome{}, report(errFailed, true)
	case !v.admitted && isAny(err, errAtRest, checkpoint.ErrNotFound):
		return outcome{Due: v.due}, nil
	case err == nil:
		return outcome{}, nil
	case isPaused:
		return outcome{Due: dueAt(paused.Interrupts, paused.Breakpoints)}, nil
	case ctx.Err() != nil:
		return outcome{}, ctx.Err()
	case stopping && errors.Is(err, graph.ErrStopped):
		return outcome{More: true}, nil
	}
	// A run that lost its store or its lease could not have recorded a failure.
	now, _, readErr := v.store.Read(ctx, v.thread)
	return outcome{}, report(err, readErr == nil && now.Status == checkpoint.Failed)
}

// dueAt returns when a paused thread should run unasked, or zero for never. At a
// breakpoint it is never, since running would pass the breakpoint.
func dueAt(interrupts []graph.Interrupt, breakpoints []graph.Breakpoint) (first time.Time) {
	if len(breakpoints) > 0 {
		return first
	}
	for _, in := range interrupts {
		if !in.Deadline.IsZero() && (first.IsZero() || in.Deadline.Before(first)) {
			first = in.Deadline
		}
	}
	return first
}

func passed(due time.Time) bool { return !due.IsZero() && !time.Now().Before(due) }
