package temporal

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A Status is a thread's summary, with what Temporal knows of it. A thread that
// is stopped and Scheduled is waiting for a worker.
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
	summary, err := graph.Stored(t.c.store, t.id).Summary(ctx)
	if err != nil {
		return Status{}, err
	}
	e, err := t.describe(ctx)
	if err != nil {
		return Status{}, err
	}
	return Status{summary, e.open, e.attempt, e.worker}, nil
}

// An execution is the thread's latest in Temporal. It is zero if there is none.
type execution struct {
	id      string
	open    bool
	attempt int
	worker  string
}

func (t *Thread) describe(ctx context.Context) (execution, error) {
	d, err := t.c.conn.DescribeWorkflow(ctx, t.workflowID(), "")
	if notFound(err) {
		return execution{}, nil
	} else if err != nil {
		return execution{}, &temporalError{t.id, err}
	}
	info := d.RawResponse.GetWorkflowExecutionInfo()
	e := execution{id: info.GetExecution().GetRunId()}
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW: // it has just gone on
		e.open = true
	}
	for _, a := range d.RawResponse.GetPendingActivities() {
		e.attempt, e.worker = int(a.GetAttempt()), a.GetLastWorkerIdentity()
	}
	return e, nil
}

// Wait returns the thread's state once it has come to rest, as Invoke would have.
// The error is a [*graph.Paused] for a pause, a [*graph.NodeError] for a node's
// failure, [graph.ErrStopped] after [Thread.Cancel], or [ErrGaveUp]. Of a node's
// error only the text arrives, and which of this module's errors it was.
//
// Any process may wait, at any time. Ending ctx ends the wait, not the run. Wait
// outlasts a restart of Temporal.
func (t *Thread) Wait(ctx context.Context) (state.Snapshot, error) {
	if t.err != nil {
		return state.Snapshot{}, t.err
	}
	for pause := (backoff{}); ; {
		s, ended, err := t.rest(ctx)
		switch {
		case err != nil && unreachable(err) && pause.wait(ctx):
			continue
		case err != nil && ctx.Err() != nil:
			return state.Snapshot{}, fmt.Errorf("thread %q: %w", t.id, ctx.Err())
		case err != nil:
			return state.Snapshot{}, err
		case s.Status == checkpoint.Done:
			return s.Values, nil
		case s.Status == checkpoint.Paused:
			return s.Values, &graph.Paused{Thread: t.id, Interrupts: s.Interrupts, Breakpoints: s.Breakpoints}
		}
		return s.Values, explain(s.Summary, ended)
	}
}

// rest waits until the thread will not change unasked. If that is because its
// execution has ended, it also returns that execution's error.
func (t *Thread) rest(ctx context.Context) (s graph.State, ended, err error) {
	local := t.g.With(graph.WithCheckpointer(t.c.store)).Thread(t.id)
	var e execution
	for {
		// Temporal was asked first, so an open e ends after whatever this read misses.
		if s, ok, err := t.settled(ctx, local); ok || err != nil {
			return s, nil, err
		}
		if e.open {
			_, err = t.await(ctx, e.id)
			e = execution{}
		} else if e, err = t.describe(ctx); err == nil && !e.open {
			if s, err = local.State(ctx); err != nil {
				return s, nil, err
			}
			// A client tells Temporal before it commits, so if e is still the
			// latest, no one is about to run what was just read.
			closed := e
			if e, err = t.describe(ctx); err == nil && e == closed {
				ended, err = t.await(ctx, e.id)
				return s, ended, err
			}
		}
		if err != nil {
			return s, nil, err
		}
	}
}

// settled returns the state if the store alone shows that the wait is over.
func (t *Thread) settled(ctx context.Context, local *graph.Thread) (s graph.State, ok bool, err error) {
	info, _, err := t.c.store.Read(ctx, t.id)
	if err != nil {
		return s, false, fmt.Errorf("thread %q: %w", t.id, err)
	}
	if info.Status != checkpoint.Done && info.Status != checkpoint.Paused {
		return s, false, nil // which spares loading the values
	}
	s, err = local.State(ctx)
	return s, s.Status == checkpoint.Done || s.Status == checkpoint.Paused && !passed(dueAt(s.Interrupts)), err
}

// await waits for an execution to end, and returns its error apart from any in asking.
func (t *Thread) await(ctx context.Context, id string) (ended, err error) {
	if id == "" {
		return nil, nil
	}
	err = t.c.conn.GetWorkflow(ctx, t.workflowID(), id).GetWithOptions(ctx, nil, client.WorkflowRunGetOptions{DisableFollowingRuns: true})
	if _, failed := errors.AsType[*sdk.WorkflowExecutionError](err); failed {
		return err, nil
	}
	if err == nil || workflow.IsContinueAsNewError(err) || notFound(err) {
		return nil, nil
	}
	return nil, &temporalError{t.id, err}
}

// A temporalError is a failure to reach Temporal, as opposed to the store.
type temporalError struct {
	thread string
	err    error
}

func (e *temporalError) Error() string {
	return fmt.Sprintf("thread %q: asking Temporal: %v", e.thread, e.err)
}

func (e *temporalError) Unwrap() error { return e.err }

func unreachable(err error) bool {
	_, asking := errors.AsType[*temporalError](err)
	_, down := errors.AsType[*serviceerror.Unavailable](err)
	_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
	_, dropped := errors.AsType[*serviceerror.Canceled](err)
	_, overloaded := errors.AsType[*serviceerror.ResourceExhausted](err)
	return asking && (down || slow || dropped || overloaded || errors.Is(err, context.DeadlineExceeded))
}

func notFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}
