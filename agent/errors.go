package agent

import (
	"errors"
	"fmt"
	"time"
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
)

// Ways for an agent's loop to fail. After any but ErrRejected, a resume asks the
// model again.
var (
	// ErrTurnLimit matches every [*TurnLimitError].
	ErrTurnLimit = errors.New("turn limit reached")
	// ErrTooFewCalls means that the model would not meet ForceTool or MinProposals.
	ErrTooFewCalls = errors.New("the model made too few tool calls")
	// ErrBadOutput means that the model's answers did not fit an [Output], or
	// failed the agent's Check.
	ErrBadOutput = errors.New("the model gave no usable answer")
	// ErrNoVerdict means that a [Judge] got no verdict. That is neither a pass nor a fail.
	ErrNoVerdict = errors.New("the judge gave no verdict")
	// ErrRejected means that a person turned down the calls of a tool that must run.
	ErrRejected = errors.New("a step that must run was rejected")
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
	if e.Provider == "" {
		return text
	}
	return e.Provider + ": " + text
}
