package graph

import (
	"context"
	"strings"
	"sync/atomic"
)

// Everyone is the Scope of a [Cache] whose node's result follows from the state alone. If
// the node reads a value of the context that the run was given, such as its user, that
// result is not kept.
func Everyone(context.Context) string { return everyone }

const everyone = "\x00everyone"

// A watched context notes whether a node has read a value of its run's caller.
type watched struct {
	context.Context
	caller context.Context     // nil if the node's scope answers for what it reads
	read   atomic.Pointer[any] // the key of one such value
}

func watch(ctx context.Context, a *attempt, scope string) *watched {
	w := &watched{Context: ctx}
	if strings.Contains(scope, everyone) { // A Scope may add to it.
		w.caller = a.frame.run.caller
	}
	return w
}

func (w *watched) Value(key any) any {
	if w.caller != nil {
		switch w.caller.Value(key).(type) {
		case nil:
		case context.Context: // Package context finds a parent's cancellation this way.
		case interface{ IsRecording() bool }: // A trace's span is read by every traced client.
		default:
			w.read.Store(&key)
		}
	}
	return w.Context.Value(key)
}
