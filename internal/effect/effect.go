// Package effect lets a package below graph have a side effect recorded by the
// node that causes it, so that a resumed node does not repeat it.
package effect

import (
	"context"
	"errors"
)

// A Recorder remembers what the effects of a node returned.
type Recorder interface {
	// Once calls do and records its result. In a later attempt of the node,
	// the kth use of a name returns what the kth use recorded, and do is not
	// called. If that use failed and the node went on, it returns a *[Failure].
	Once(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error)
}

// Key is the key under which a node's context holds its [Recorder].
type Key struct{}

// Once calls do through the context's [Recorder], or directly if it has none.
func Once(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	recorder, ok := ctx.Value(Key{}).(Recorder)
	if !ok {
		return do(ctx)
	}
	return recorder.Once(ctx, name, do)
}

// A Failure is the error of an effect as a later attempt of its node gets it.
type Failure struct {
	Text     string `json:"text"`
	Evidence []byte `json:"evidence"` // from a [Witness], and otherwise nil
}

func (f *Failure) Error() string { return f.Text }

// A Witness is an error that says what its cause was, so that it can be made again.
type Witness interface {
	error
	Evidence() []byte
}

// FailureOf returns what is recorded of err.
func FailureOf(err error) Failure {
	failure := Failure{Text: err.Error()}
	witness, ok := errors.AsType[Witness](err)
	if ok {
		failure.Evidence = witness.Evidence()
	}
	return failure
}
