package temporal

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "go.temporal.io/sdk/temporal"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

var (
	// ErrStarted means that the run has been started before. The input was not used.
	ErrStarted = errors.New("run was already started")
	// ErrGaveUp means that no worker could take the run further: see [WithAttempts].
	// [Thread.Resume] tries again.
	ErrGaveUp = errors.New("workers gave up on the run")
	// ErrUnknownGraph means that the workers have no graph of the thread's name.
	ErrUnknownGraph = errors.New("worker has no such graph")
)

var errNoReport = errors.New("the run failed, and Temporal has no record of why")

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
		"format":          checkpoint.ErrFormat,
		"graph_changed":   graph.ErrGraphChanged,
		"incomplete_join": graph.ErrIncompleteJoin,
		"invalid":         graph.ErrInvalid,
		"lease_lost":      checkpoint.ErrLeaseLost,
		"prompt_changed":  graph.ErrPromptChanged,
		"step_limit":      graph.ErrStepLimit,
		"unknown_graph":   ErrUnknownGraph,
		"unknown_node":    graph.ErrUnknownNode,
		"unstorable":      graph.ErrUnstorable,
	}
}

// details travel with the activity's error.
type details struct {
	Kinds []string `json:"kinds,omitzero"`
	Path  []string `json:"path,omitzero"`
	Node  string   `json:"node,omitzero"`
}

// report makes the activity's error. A node's own words may hold users' data, so
// they stay in the store.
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
		d.Path, d.Node = e.Path, e.Node
		message = fmt.Sprintf("node %q did not finish; see the thread's summary", e.Node)
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "\uFFFD")
	if failed {
		return sdk.NewNonRetryableApplicationError(message, failedType, nil, d)
	}
	return sdk.NewApplicationError(message, interruptedType, d)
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

// received undoes report, given how the workflow ended.
func received(ended error) (*remoteError, details) {
	var d details
	e, ok := errors.AsType[*sdk.ApplicationError](ended)
	if !ok || e.Details(&d) != nil {
		return nil, details{}
	}
	remote, known := &remoteError{text: e.Message()}, kinds()
	for _, name := range d.Kinds {
		if kind := known[name]; kind != nil {
			remote.kinds = append(remote.kinds, kind)
		}
	}
	return remote, d
}

// explain returns the error of a thread that is neither done nor paused, and that
// no worker will run. ended is the error of its last workflow execution.
func explain(s graph.Summary, ended error) error {
	remote, d := received(ended)
	_, timedOut := errors.AsType[*sdk.TimeoutError](ended)
	switch {
	case s.Status == checkpoint.Failed:
		return failure(s, remote, d)
	case timedOut:
		return fmt.Errorf("thread %q: %w: each one that took it died or fell silent, with %q next to run", s.ID, ErrGaveUp, s.Next[:min(len(s.Next), 10)])
	case remote != nil && !threadFailed(ended):
		return fmt.Errorf("thread %q: %w: %w", s.ID, ErrGaveUp, remote)
	}
	if _, panicked := errors.AsType[*sdk.PanicError](ended); panicked {
		return fmt.Errorf("thread %q: %w: %w", s.ID, ErrGaveUp, ended)
	}
	return fmt.Errorf("thread %q: %w; Resume it to go on", s.ID, graph.ErrStopped)
}

// failure joins what the store and Temporal know. The worker's report is missing
// if the worker died first, or if Temporal has since dropped the history.
func failure(s graph.Summary, remote *remoteError, d details) error {
	if remote == nil {
		remote = &remoteError{text: errNoReport.Error()}
	}
	reported := remote.text != errNoReport.Error()
	// Backwards, a subgraph's tasks come before the subgraph's own.
	for _, t := range slices.Backward(s.Tasks) {
		if t.Status == graph.TaskFailed && (!reported || t.Node == d.Node && slices.Equal(t.Path, d.Path)) {
			return &graph.NodeError{Path: t.Path, Node: t.Node, Attempt: t.Attempts, Err: &remoteError{t.Error, remote.kinds}}
		}
	}
	return fmt.Errorf("thread %q: %w", s.ID, remote)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
