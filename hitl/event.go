package hitl

import (
	"context"

	"github.com/superstep/superstep/graph"
)

// An Event is emitted, as the Data of a [graph.Event], once a step in a call's
// life has been stored, in the order of those steps. A node that runs again does not
// emit it again.
type Event struct {
	Kind   EventKind `json:"kind"`
	Record Record    `json:"record"` // as it stood then
}

// An EventKind says what an [Event] reports.
type EventKind string

// Each call is proposed once and ends once, whether or not it starts.
const (
	CallProposed EventKind = "call_proposed"
	CallAsked    EventKind = "call_asked"   // it needs a person: its Status is Proposed, or Running if it was cut off
	CallDecided  EventKind = "call_decided" // the gate has taken a decision: see Action, By and Reason
	CallStarted  EventKind = "call_started" // once per attempt
	CallDeduped  EventKind = "call_deduped" // it got the result of the call DuplicateOf
	CallEnded    EventKind = "call_ended"
)

// A CallMiddleware wraps each run of a call, for tracing or logging. It must call
// next once, and may give it a context derived from its own. It cannot change
// the outcome of a call that ran: its error counts only if it did not call next.
type CallMiddleware func(ctx context.Context, c Call, next func(context.Context) error) error

// WithCallMiddleware adds a middleware to every gate in the graph and in its
// subgraphs. The first one added is the outermost.
func WithCallMiddleware(m CallMiddleware) graph.Option { return graph.WithSetting(m) }
