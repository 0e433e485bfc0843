package graph

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// Faults in a graph. [Builder.Compile] reports them in a [CompileError]. Those
// that show only when the graph runs are reported by the run.
var (
	ErrUnknownNode = errors.New("unknown node")
	ErrDuplicate   = errors.New("duplicate name")
	ErrUnreachable = errors.New("unreachable node")
	ErrNoExit      = errors.New("no way to End")
	ErrConflict    = errors.New("conflicting writes")
	ErrUnstorable  = codec.ErrLossy // a type or value would not come back from a store as it went in
	ErrInvalid     = errors.New("invalid use")
)

// Ways for a run to end early, besides a [NodeError], a [Paused], and an error
// from the context or the store. A thread can be resumed after any of them.
var (
	ErrStepLimit      = errors.New("step limit reached")
	ErrStopped        = errors.New("run was stopped")
	ErrIncompleteJoin = errors.New("join is incomplete")
)

// Refusals by a thread. Each leaves it unchanged.
var (
	ErrNoThread     = errors.New("no thread")
	ErrUnfinished   = errors.New("the last run is unfinished")
	ErrGraphChanged = persist.ErrGraphChanged

	ErrUnknownInterrupt = thread.ErrUnknownInterrupt
	ErrBadAnswer        = thread.ErrBadAnswer
	// ErrExpired refuses a late answer. It is also what a node gets when its question or
	// signal has passed its deadline.
	ErrExpired  = thread.ErrExpired
	ErrAnswered = thread.ErrAnswered
	// ErrAnswerConflict is an [ErrAnswered] in which the two answers differ.
	ErrAnswerConflict = thread.ErrAnswerConflict
)

// Errors that a node gets from [Ask].
var (
	// ErrWaiting means that the node's task will pause. Return it.
	ErrWaiting = errors.New("waiting for an answer")
	// ErrPromptChanged means that a node ran again to take its answer, but asked
	// with another prompt, or called a paused graph with other input.
	ErrPromptChanged = thread.ErrPromptChanged
)

// A CompileError lists every fault in a graph. It works with [errors.Is].
type CompileError struct{ Faults []error }

func (e *CompileError) Error() string {
	if len(e.Faults) == 1 {
		return "graph: " + e.Faults[0].Error()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "graph has %d faults:", len(e.Faults))
	for _, fault := range e.Faults {
		fmt.Fprintf(&b, "\n  - %v", fault)
	}
	return b.String()
}

// Unwrap returns the faults.
func (e *CompileError) Unwrap() []error { return e.Faults }

// A NodeError is the failure of a node or of its router.
type NodeError struct {
	Path    []string // the subgraph nodes around it, outermost first
	Node    string
	Attempt int
	Err     error

	// If the task, or a subgraph around it, was started by a Send: its place among
	// the Sends of its superstep, from 1, and its writes.
	Send int
	Sent state.Update
}

func (e *NodeError) Error() string {
	// A loop keeps the cost linear where graphs call one another very deeply.
	var text strings.Builder
	for {
		text.WriteString(e.where() + ": ")
		inner, direct := e.Err.(*NodeError) //nolint:errorlint // A wrapper has its own text.
		if !direct {
			return text.String() + e.Err.Error()
		}
		e = inner
	}
}

func (e *NodeError) where() string {
	where := fmt.Sprintf("node %q", e.Node)
	if e.Node == Start {
		where = "the input"
	}
	const mostShown = 8
	if hidden := len(e.Path) - mostShown; hidden > 0 {
		where += fmt.Sprintf(" in %q", ".../"+strings.Join(e.Path[hidden:], "/"))
	} else if len(e.Path) > 0 {
		where += fmt.Sprintf(" in %q", strings.Join(e.Path, "/"))
	}
	if e.Send > 0 {
		where += fmt.Sprintf(" (Send %d %.120s)", e.Send, e.Sent)
	}
	if e.Attempt > 1 {
		where += fmt.Sprintf(", attempt %d", e.Attempt)
	}
	return where
}

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }

// A PanicError is a panic in a node, router or reducer.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string {
	if errors.Is(e.Unwrap(), state.ErrUnknownChannel) {
		return fmt.Sprint(e.Value) // it says all that is needed
	}
	return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Retryable reports false: see [RetryPolicy].
func (*PanicError) Retryable() bool { return false }

func panicked(value any) error { return &PanicError{value, debug.Stack()} }

// A fault is a mistake in the program, which neither a retry nor an error route
// may hide.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }
func (fault) fatal() bool     { return true }

// A pastFault ended its own run. To a node that started that run, it is an error
// like any other.
type pastFault struct{ error }

func (f pastFault) Unwrap() error { return f.error }
func (pastFault) fatal() bool     { return false }

func isFault(err error) bool {
	f, ok := errors.AsType[interface {
		error
		fatal() bool
	}](err)
	return ok && f.fatal()
}

// catch is deferred around the marshalers of users' types.
func catch(err *error) {
	if v := recover(); v != nil {
		*err = panicked(v)
	}
}

func isPanic(err error) bool {
	_, ok := errors.AsType[*PanicError](err)
	return ok
}

// withCause makes err, which came once ctx was done, tell both how and why.
func withCause(ctx context.Context, err error) error {
	for _, reason := range []error{ctx.Err(), context.Cause(ctx)} {
		if !errors.Is(err, reason) {
			err = fmt.Errorf("%w: %w", err, reason)
		}
	}
	return err
}

// quoted lists names for a message, cutting a long list short.
func quoted(names []string) string {
	const most = 10
	parts := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, fmt.Sprintf("%q", name))
	}
	if len(names) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(parts, ", ")
}
