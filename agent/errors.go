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
