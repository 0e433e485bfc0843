package temporal

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

var (
	// ErrStarted means that the run has been started before. The input was not used.
	ErrStarted = errors.New("run was already started")
	// ErrGaveUp means that no worker could take the run further: see [WithAttempts].
	// [Thread.Resume] tries again.
	ErrGaveUp = errors.New("workers gave up on the run")
	// ErrUnknownGraph means that a worker or [Client.Resumer] has no graph of the thread's name.
	ErrUnknownGraph = errors.New("unknown graph")
)

var errFailed = errors.New("the run failed; the thread's summary says why")

// The types of the activity's errors.
const (
	failedType      = "superstep.Failed"      // the thread's own failure, which is stored
	interruptedType = "superstep.Interrupted" // anything else
)

// maxMessage bounds the text of an error in Temporal's history.
const maxMessage = 1000

// kinds are the errors that errors.Is still finds after the trip from a worker.
func kinds() map[string]error {
	return map[string]error{
		"conflict":        graph.ErrConflict,
		"exhausted":       budget.ErrExhausted,
		"format":          checkpoint.ErrFormat,
		"graph_changed":   graph.ErrGraphChanged,
		"incomplete_join": graph.ErrIncompleteJoin,
		"invalid":         graph.ErrInvalid,
		"lease_lost":      checkpoint.ErrLeaseLost,
		"prompt_changed":  graph.ErrPromptChanged,
		"step_limit":      graph.ErrStepLimit,
		"unknown_channel": state.ErrUnknownChannel,
		"unknown_graph":   ErrUnknownGraph,
		"unknown_node":    graph.ErrUnknownNode,
		"unknown_outcome": hitl.ErrUnknownOutcome,
		"unstorable":      graph.ErrUnstorable,
	}
}

// details travel with the activity's error.
type details struct {
	Kinds []string `json:"kinds,omitzero"`
}

// report makes the activity's error. The words of a failure may hold users' data,
// so they stay in the store.
func report(err error, failed bool) error {
	var d details
	for name, kind := range kinds() {
		if errors.Is(err, kind) {
			d.Kinds = append(d.Kinds, name)
		}
	}
	slices.Sort(d.Kinds)
	message := err.Error()
	if e, ok := errors.AsType[*graph.NodeError](err); ok {
		message = fmt.Sprintf("node %q was cut off", e.Node)
	}
	if failed {
		return sdk.NewNonRetryableApplicationError(errFailed.Error(), failedType, nil, d)
	}
	return sdk.NewApplicationError(strings.ToValidUTF8(message[:min(len(message), maxMessage)], "\uFFFD"), interruptedType, d)
}

func threadFailed(err error) bool {
	e, ok := errors.AsType[*sdk.ApplicationError](err)
	return ok && e.Type() == failedType
}

// A remoteError is an error from another process: its text, and its kinds.
type remoteError struct {
	text  string
	kinds []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.kinds }

func (d details) errors() (found []error) {
	known := kinds()
	for _, name := range d.Kinds {
		if kind := known[name]; kind != nil {
			found = append(found, kind)
		}
	}
	return found
}

// explain returns the error of a thread that is neither done nor paused, and that
// no worker will run. ended is the error of its last workflow execution.
func explain(s graph.Summary, ended error) error {
	var d details
	app, reported := errors.AsType[*sdk.ApplicationError](ended)
	reported = reported && app.Details(&d) == nil
	_, timedOut := errors.AsType[*sdk.TimeoutError](ended)
	lost, gaveUp := errors.AsType[*sdk.ActivityError](ended)
	switch {
	case s.Status == checkpoint.Failed:
		return failure(s, d)
	case !gaveUp || threadFailed(ended):
		return fmt.Errorf("thread %q: %w; Resume it to go on", s.ID, graph.ErrStopped)
	case timedOut:
		return fmt.Errorf("thread %q: %w: each one died or fell silent, with %q next to run", s.ID, ErrGaveUp, s.Next[:min(len(s.Next), 10)])
	case reported:
		return fmt.Errorf("thread %q: %w: %w", s.ID, ErrGaveUp, &remoteError{app.Message(), d.errors()})
	}
	return fmt.Errorf("thread %q: %w: %w", s.ID, ErrGaveUp, lost.Unwrap())
}

// failure rebuilds a run's error from the store. The details are empty if the
// worker died before reporting, or if Temporal has since dropped the history.
func failure(s graph.Summary, d details) error {
	// Backwards, a subgraph's tasks come before the subgraph's own.
	for _, t := range slices.Backward(s.Tasks) {
		e := &graph.NodeError{Path: t.Path, Node: t.Node, Attempt: t.Attempts, Err: &remoteError{t.Error, d.errors()}}
		if t.Status == graph.TaskFailed && e.Error() == s.Error {
			return e
		}
	}
	return &remoteError{s.Error, d.errors()}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
