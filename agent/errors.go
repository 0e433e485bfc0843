package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/graph"
)

var (
	// ErrInvalidRequest marks a request that was not sent because a provider would reject it.
	ErrInvalidRequest = errors.New("invalid model request")
	// ErrInvalidArguments marks arguments that do not fit a tool. The tool did not run.
	ErrInvalidArguments = errors.New("invalid arguments")
	// ErrTruncated marks a reply that ended before the model had finished.
	ErrTruncated = errors.New("the model's reply was truncated")
	// ErrRefused marks a reply that the model or a content filter declined to give.
	ErrRefused = errors.New("the model refused to reply")
	// ErrContextOverflow matches every [*OverflowError].
	ErrContextOverflow = errors.New("the request does not fit the model's context window")
	// ErrUnsupportedFile matches every [*FileError].
	ErrUnsupportedFile = errors.New("the model cannot take a file")
)

// Ways for an agent's loop to fail. After any but ErrRejected, a resume asks the
// model again.
var (
	// ErrTurnLimit matches every [*TurnLimitError].
	ErrTurnLimit = graph.NewError("turn_limit", "turn limit reached")
	// ErrTooFewCalls means that the model would not meet ForceTool or MinProposals.
	ErrTooFewCalls = errors.New("the model made too few tool calls")
	// ErrBadOutput means that the model's answers did not fit an [Output], or
	// failed the agent's Check.
	ErrBadOutput = errors.New("the model gave no usable answer")
	// ErrNoVerdict means that a [Judge] got no verdict. That is neither a pass nor a fail.
	ErrNoVerdict = errors.New("the judge gave no verdict")
	// ErrRejected means that a person turned down the calls of a tool that must run.
	ErrRejected = graph.NewError("rejected", "a step that must run was rejected")
)

// A TurnLimitError stops an agent whose model is still calling tools.
type TurnLimitError struct {
	Limit    int
	Messages []Message // what the conversation has gained so far
}

func (e *TurnLimitError) Error() string {
	return fmt.Sprintf("%v: the model has not answered in %d turns; to go on, resume with agent.WithTurnLimit and a higher limit", ErrTurnLimit, e.Limit)
}

// Unwrap returns [ErrTurnLimit].
func (*TurnLimitError) Unwrap() error { return ErrTurnLimit }

// Retryable reports false: see [graph.RetryPolicy].
func (*TurnLimitError) Retryable() bool { return false }

// ModelError is a failure of a provider, or of the connection to it.
type ModelError struct {
	Provider string
	// Status is the HTTP status with which the provider turned the request
	// down. It is zero if the call failed in another way, and so may be billed.
	Status  int
	Message string
	// Code is the provider's own name for the failure, such as "rate_limit_error",
	// and RequestID is what its support asks for. Either may be empty.
	Code, RequestID string
	// Cause is an [*OverflowError] or a [*FileError] if the provider named one of
	// those, and otherwise nil.
	Cause error
	// Transient says that the same request may succeed later.
	Transient bool
	// RetryAfter is how long the provider asked its caller to wait, or zero.
	RetryAfter time.Duration
}

func (e *ModelError) Error() string {
	text := e.Message
	if e.Status != 0 {
		text = fmt.Sprintf("status %d: %s", e.Status, text)
	}
	if e.RetryAfter > 0 {
		text += fmt.Sprintf(" (retry after %v)", e.RetryAfter)
	}
	if e.RequestID != "" {
		text += fmt.Sprintf(" (request %s)", e.RequestID)
	}
	if e.Provider == "" {
		return text
	}
	return e.Provider + ": " + text
}

// Unwrap returns Cause.
func (e *ModelError) Unwrap() error { return e.Cause }

// An OverflowError says that a request is too long for the model. A shorter
// conversation may succeed. It comes as the Cause of a [*ModelError].
type OverflowError struct {
	// Tokens is the size of the request and Limit the most that the model takes,
	// as the provider counts them. Each is zero if the provider did not say.
	Tokens, Limit int
}

func (e *OverflowError) Error() string {
	if e.Tokens == 0 || e.Limit == 0 {
		return ErrContextOverflow.Error()
	}
	return fmt.Sprintf("%v: it has %d tokens, and the limit is %d", ErrContextOverflow, e.Tokens, e.Limit)
}

// Unwrap returns [ErrContextOverflow].
func (*OverflowError) Unwrap() error { return ErrContextOverflow }

// A FileError says that a model cannot take a [File] of the request. If the adapter
// knew that and sent nothing, the error also matches [ErrInvalidRequest]. If the
// provider refused, it is the Cause of a [*ModelError].
type FileError struct {
	// Name and MediaType are the file's. They are empty if a provider refused one
	// of several files without saying which.
	Name, MediaType string
	Reason          string
}

func (e *FileError) Error() string {
	if e.MediaType == "" && e.Name == "" {
		return fmt.Sprintf("%v: %s", ErrUnsupportedFile, e.Reason)
	}
	return fmt.Sprintf("%v, %q of type %q: %s", ErrUnsupportedFile, e.Name, e.MediaType, e.Reason)
}

// Unwrap returns [ErrUnsupportedFile].
func (*FileError) Unwrap() error { return ErrUnsupportedFile }
