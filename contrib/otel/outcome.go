package otel

import (
	"context"
	"errors"
	"go/token"
	"reflect"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// An outcome is how an operation ended. Only a failure is an error.
type outcome string

const (
	done    outcome = "done"
	paused  outcome = "paused"
	stopped outcome = "stopped"
	failed  outcome = "failed"
)

// errPanicked stands for the error of a func that has not returned.
var errPanicked = errors.New("it panicked")

// outcomeOf judges the error of work that did not pause, beside its context's.
func outcomeOf(err, ctxErr error) outcome {
	_, inNode := errors.AsType[*graph.NodeError](err)
	switch {
	case err == nil:
		return done
	case errors.Is(err, context.Canceled) && errors.Is(ctxErr, context.Canceled):
		return stopped
	case errors.Is(err, graph.ErrStopped) && !inNode:
		return stopped
	}
	return failed
}

// errorType classifies err without using its text, which may quote users' data.
func errorType(err error) attribute.KeyValue {
	if _, ok := errors.AsType[*graph.PanicError](err); ok {
		err = errPanicked
	}
	if e, ok := errors.AsType[*agent.ModelError](err); ok && e.Status != 0 && e.Cause == nil {
		return semconv.ErrorTypeKey.String(strconv.Itoa(e.Status))
	}
	for _, known := range []struct {
		err  error
		name string
	}{
		{errPanicked, "panic"},
		{budget.ErrExhausted, "budget_exhausted"},
		{graph.ErrStepLimit, "step_limit"},
		{graph.ErrIncompleteJoin, "incomplete_join"},
		{graph.ErrConflict, "conflict"},
		{graph.ErrUnstorable, "unstorable"},
		{graph.ErrPromptChanged, "prompt_changed"},
		{graph.ErrInvalid, "invalid_use"},
		{checkpoint.ErrLeaseLost, "lease_lost"},
		{agent.ErrTurnLimit, "turn_limit"},
		{agent.ErrNoVerdict, "no_verdict"},
		{agent.ErrBadOutput, "bad_output"},
		{agent.ErrTooFewCalls, "too_few_calls"},
		{agent.ErrTruncated, "truncated"},
		{agent.ErrRefused, "refused"},
		{agent.ErrRejected, "rejected"},
		{agent.ErrContextOverflow, "context_overflow"},
		{agent.ErrUnsupportedFile, "unsupported_file"},
		{agent.ErrInvalidRequest, "invalid_request"},
		{hitl.ErrUnknownOutcome, "unknown_outcome"},
		{context.DeadlineExceeded, "timeout"},
	} {
		if errors.Is(err, known.err) {
			return semconv.ErrorTypeKey.String(known.name)
		}
	}
	if name := exportedType(err); name != "" {
		return semconv.ErrorTypeKey.String(name)
	}
	return semconv.ErrorTypeOther
}

// exportedType names the first type in err's tree that is more than a wrapper.
func exportedType(err error) string {
	if err == nil {
		return ""
	}
	t := reflect.TypeOf(err)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if token.IsExported(t.Name()) && t != reflect.TypeFor[graph.NodeError]() {
		return t.String()
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if name := exportedType(err); name != "" {
				return name
			}
		}
	}
	return exportedType(errors.Unwrap(err))
}
