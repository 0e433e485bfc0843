package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A Status is a thread's summary, with what Temporal knows of it. A thread that
// is Scheduled and not leased is waiting for a worker, or for a deadline.
type Status struct {
	graph.Summary
	// Scheduled means that Temporal is running the thread, or will without being
	// asked: when a worker is free, or at a question's deadline.
	Scheduled bool   `json:"scheduled"`
	Attempt   int    `json:"attempt,omitzero"` // from 1, while it runs or waits for a worker
	Worker    string `json:"worker,omitzero"`  // the identity of the last one to take it
}

// Status says where the thread stands. It needs no worker.
func (t *Thread) Status(ctx context.Context) (Status, error) {
	summary, err := t.summary(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Summary: summary}
	d, err := t.c.conn.DescribeWorkflow(ctx, t.c.workflowID(t.id), "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); none {
		return status, nil
	}
	if err != nil {
		return Status{}, fmt.Errorf("thread %q: asking Temporal: %w", t.id, err)
	}
	switch d.RawResponse.GetWorkflowExecutionInfo().GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW: // it has just gone on
		status.Scheduled = true
	}
	for _, a := range d.RawResponse.GetPendingActivities() {
		status.Attempt, status.Worker = int(a.GetAttempt()), a.GetLastWorkerIdentity()
	}
	return status, nil
}

// Wait returns the thread's outputs once its latest run has come to rest, as Invoke would
// have. The error is a [*graph.Paused] for a pause, a [*graph.NodeError] for a node's
// failure, [graph.ErrStopped] after [Thread.Cancel], or [ErrGaveUp]. Of a node's
// error only the text and the codes arrive: see [graph.Failure].
//
// Any process may wait, at any time. Ending ctx ends the wait, not the run.
func (t *Thread) Wait(ctx context.Context) (state.Snapshot, error) {
	r, giveBack, err := t.c.borrow(t.g)
	if err != nil {
		return state.Snapshot{}, err
	}
	defer giveBack()
	run, err := t.rest(ctx, r)
	if err != nil {
		return state.Snapshot{}, err
	}
	s, err := r.Graphs()[0].Thread(t.id).State(ctx)
	if err != nil && run.Status != runner.Failed {
		return state.Snapshot{}, err
	}
	return t.g.OutputsOf(s.Values), t.errorOf(run, s.Summary)
}

// errorOf returns the error with which Invoke would have left the thread as it is.
func (t *Thread) errorOf(run runner.Run, s graph.Summary) error {
	switch {
	case s.Status == checkpoint.Failed && s.Failure != nil:
		return nodeErrorOf(s)
	case run.Status == runner.Failed: // It was refused, which left the thread as it was.
		return run.Err()
	case s.Status == checkpoint.Done:
		return nil
	case run.Status == runner.Paused && s.Status != checkpoint.Stopped:
		return run.Err()
	case s.Status == checkpoint.Paused:
		return &graph.Paused{Thread: t.id, Interrupts: s.Interrupts, Breakpoints: s.Breakpoints}
	}
	return fmt.Errorf("thread %q: %w; Resume it to go on", t.id, graph.ErrStopped)
}

// rest returns the thread's latest run once that is at rest, or the zero Run if the
// thread is at rest without having had one.
func (t *Thread) rest(ctx context.Context, r *runner.Runner) (runner.Run, error) {
	var rested runner.Run
	for tries := 1; ; tries++ {
		run, err := latest(ctx, r, t.id)
		switch {
		case err != nil || rested.ID != 0 && run.ID == rested.ID:
			return rested, err
		case run.ID != 0:
			rested, err = r.Wait(ctx, t.id, run.ID)
			if err != nil {
				return rested, err
			}
			continue
		}
		// A workflow of the first release has no run until a worker takes it up.
		s, err := t.Status(ctx)
		if err != nil || !s.Scheduled || s.Status == checkpoint.Paused {
			return rested, err
		}
		backoff.Sleep(ctx, backoff.Busy.After(tries))
	}
}

// nodeErrorOf returns a failed thread's error, as that of a node if it was one's.
func nodeErrorOf(s graph.Summary) error {
	cause := *s.Failure
	for _, task := range s.Tasks {
		if task.Status == graph.TaskFailed && task.Node == cause.Node && slices.Equal(task.Path, cause.Path) {
			cause.Message = task.Error
			return &graph.NodeError{Path: task.Path, Node: task.Node, Attempt: task.Attempts, Err: &cause}
		}
	}
	return s.Failure
}
