package graph

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/state"
)

// An Outcome says how a call of a run ended.
type Outcome struct {
	Status checkpoint.Status `json:"status"` // Done, Paused, Stopped or Failed
	// Code names the cause of a stop or a failure, such as "cancelled", "step_limit"
	// or "panic". It is "error" if the cause has no code: see [NewError].
	Code string `json:"code,omitzero"`
}

// OutcomeOf tells how a call ended from the error that it returned. It is what the
// engine stores, so hosts need not look into errors themselves. A node's own error
// is a failure, even if it wraps [context.Canceled].
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Outcome{Status: checkpoint.Done}
	}
	for e := range chain(err) {
		switch e := e.(type) { //nolint:errorlint // chain unwraps, and the outermost decides.
		case *Paused:
			return Outcome{Status: checkpoint.Paused}
		case *Failure:
			return e.Outcome
		case cancelled:
			return Outcome{checkpoint.Stopped, e.code}
		case *NodeError:
			return failed(err)
		}
		if code := codeOf(e); slices.Contains(stopCodes, code) {
			return Outcome{checkpoint.Stopped, code}
		}
	}
	return failed(err)
}

var stopCodes = []string{"stopped", "cancelled", "deadline"}

func failed(err error) Outcome {
	codes := slices.DeleteFunc(codesOf(err), func(code string) bool { return code == "stopped" || code == "cancelled" })
	return Outcome{checkpoint.Failed, append(codes, "error")[0]}
}

// cancelled marks the error of a run whose context ended.
type cancelled struct {
	error
	code string
}

func (c cancelled) Unwrap() error { return c.error }

// NewError returns a sentinel error that has a code. The codes in a run's error are
// stored with it, so [errors.Is] finds the sentinel in a [Failure] too, in any process.
// Any error with a method ErrorCode() string is treated the same.
func NewError(code, text string) error { return &codedError{code, text} }

type codedError struct{ code, text string }

func (e *codedError) Error() string     { return e.text }
func (e *codedError) ErrorCode() string { return e.code }

// ErrorCode returns "panic".
func (*PanicError) ErrorCode() string { return "panic" }

// knownCodes are those of the sentinels that were not made by [NewError].
var knownCodes = []struct {
	err  error
	code string
}{
	{ErrStopped, "stopped"}, {context.Canceled, "cancelled"}, {context.DeadlineExceeded, "deadline"},
	{ErrStepLimit, "step_limit"}, {ErrIncompleteJoin, "incomplete_join"}, {ErrConflict, "conflict"},
	{ErrUnstorable, "unstorable"}, {ErrInvalid, "invalid"}, {ErrUnknownNode, "unknown_node"},
	{state.ErrUnknownChannel, "unknown_channel"}, {ErrGraphChanged, "graph_changed"}, {ErrPromptChanged, "prompt_changed"},
	{ErrNoThread, "no_thread"}, {ErrUnfinished, "unfinished"}, {ErrUnknownInterrupt, "unknown_interrupt"},
	{ErrBadAnswer, "bad_answer"}, {ErrExpired, "expired"}, {ErrAnswerConflict, "answer_conflict"}, {ErrAnswered, "answered"},
	{checkpoint.ErrNotFound, "not_found"}, {checkpoint.ErrBusy, "busy"}, {checkpoint.ErrLeaseLost, "lease_lost"},
	{checkpoint.ErrFormat, "format"}, {checkpoint.ErrLabels, "labels"},
}

// codeOf returns the code of err itself, and not of what it wraps.
func codeOf(err error) string {
	if coded, ok := err.(interface{ ErrorCode() string }); ok {
		return coded.ErrorCode()
	}
	for _, known := range knownCodes {
		if err == known.err { //nolint:errorlint // The caller unwraps.
			return known.code
		}
	}
	return ""
}

// codesOf returns every code in err, outermost first.
func codesOf(err error) (codes []string) {
	for e := range chain(err) {
		found := []string{codeOf(e)}
		if stored, ok := e.(*Failure); ok { //nolint:errorlint // chain unwraps.
			found = stored.Codes
		}
		for _, code := range found {
			if code != "" && !slices.Contains(codes, code) {
				codes = append(codes, code)
			}
		}
	}
	return codes
}

// chain visits err and all that it wraps, in the order of [errors.Is].
func chain(err error) iter.Seq[error] {
	return func(yield func(error) bool) {
		for stack := []error{err}; len(stack) > 0; {
			top := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if top == nil {
				continue
			}
			if !yield(top) {
				return
			}
			stack = append(stack, errors.Unwrap(top))
			if joined, ok := top.(interface{ Unwrap() []error }); ok {
				for _, inner := range slices.Backward(joined.Unwrap()) {
					stack = append(stack, inner)
				}
			}
		}
	}
}

// A Failure is an error as it is stored, or sent as JSON. [errors.Is] matches it
// with every error whose code it holds.
type Failure struct {
	Outcome
	Message string   `json:"message"`
	Codes   []string `json:"codes,omitzero"` // all that were in the error, outermost first
	Path    []string `json:"path,omitzero"`  // the subgraph nodes around Node, outermost first
	Node    string   `json:"node,omitzero"`  // the node that failed, if one did
}

// FailureOf returns err as it would be stored, or nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Outcome: OutcomeOf(err), Message: err.Error(), Codes: codesOf(err)}
	if named, ok := errors.AsType[*NodeError](err); ok {
		f.Path, f.Node = slices.Clone(named.Path), named.Node
	} else if stored, ok := errors.AsType[*Failure](err); ok {
		f.Path, f.Node = slices.Clone(stored.Path), stored.Node
	}
	return f
}

func (f *Failure) Error() string { return f.Message }

// Is reports whether the error held target, by its code.
func (f *Failure) Is(target error) bool {
	code := codeOf(target)
	return code != "" && slices.Contains(f.Codes, code)
}
