package temporal

import (
	"context"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A visit is one try by a worker at holding a thread and running it. It is the
// runner's store, so that it has its say when the lease is taken.
type visit struct {
	checkpoint.Store
	thread, graph string
	timed         bool // only a deadline has brought the worker here

	found    checkpoint.Thread
	due      time.Time // if it was found paused
	halted   bool      // it was found at a breakpoint
	admitted bool
}

// Acquire keeps a deadline from passing a breakpoint. The runner passes those of a
// paused thread, but pauses again at those of a stopped one.
func (v *visit) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	previous, err := gatedStore{v.Store, v.admit}.Acquire(ctx, lease, create)
	if err != nil || !v.halted {
		return previous, err
	}
	return unknownOwner, v.Commit(ctx, lease, checkpoint.Batch{Status: checkpoint.Stopped, Graph: v.found.Graph})
}

// admit decides, under the lease, whether the thread is to run. Only a client can
// lift a pause or a failure, and it does so in the store.
func (v *visit) admit(ctx context.Context) (err error) {
	if v.found, _, err = v.Read(ctx, v.thread); err != nil {
		return err
	}
	switch v.found.Status {
	case checkpoint.Running:
	case checkpoint.Stopped:
		if v.timed { // it was forked or edited since it paused, and no one has resumed it
			return errAtRest
		}
	case checkpoint.Paused:
		s, err := graph.Stored(v.Store, v.thread).Summary(ctx)
		if err != nil {
			return err
		}
		if v.due, v.halted = dueAt(s.Interrupts), len(s.Breakpoints) > 0; !passed(v.due) {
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
func (v *visit) conclude(ctx context.Context, err error, stopping <-chan struct{}) (outcome, error) {
	paused, isPaused := errors.AsType[*graph.Paused](err)
	switch {
	case !v.admitted && v.found.Status == checkpoint.Failed:
		return outcome{}, report(errFailed, true)
	case !v.admitted && isAny(err, errAtRest, checkpoint.ErrNotFound):
		return outcome{Due: v.due}, nil
	case err == nil:
		return outcome{}, nil
	case isPaused:
		return outcome{Due: dueAt(paused.Interrupts)}, nil
	case ctx.Err() != nil:
		return outcome{}, ctx.Err()
	}
	// A run that lost its store or its lease could not have recorded how it ended.
	now, _, readErr := v.Read(ctx, v.thread)
	if errors.Is(err, graph.ErrStopped) && now.Status != checkpoint.Failed {
		select {
		case <-stopping:
		case <-time.After(time.Second): // the graph's own stop; this worker may be offered the run again
		}
		return outcome{More: true}, nil
	}
	return outcome{}, report(err, readErr == nil && now.Status == checkpoint.Failed)
}

// dueAt returns when a paused thread should run unasked, or zero for never.
func dueAt(interrupts []graph.Interrupt) (first time.Time) {
	for _, in := range interrupts {
		if !in.Deadline.IsZero() && (first.IsZero() || in.Deadline.Before(first)) {
			first = in.Deadline
		}
	}
	return first
}

func passed(due time.Time) bool { return !due.IsZero() && !time.Now().Before(due) }
