package graphtest

import (
	"errors"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// An Option configures [Run], [RunNode] or [Crash].
type Option func(*harness)

// Answers has answer called for each question that the run pauses at. To leave
// one unanswered, it returns the zero Answer. Under [Crash] a question comes many
// times, so the answer should depend on the interrupt alone.
func Answers(answer func(graph.Interrupt) graph.Answer) Option {
	return func(h *harness) { h.answer = answer }
}

// Expire is what the func of [Answers] returns to let a question's deadline pass, with
// no wait. The run fails with [graph.ErrInvalid] if the question has none.
func Expire() graph.Answer { return graph.Answer{ID: expireID} }

// expireID is like no interrupt's.
const expireID = "graphtest.Expire"

// Then gives the thread more inputs, each once the run before it has ended, as the
// messages of a chat come. The path and the questions are those of all the runs, and
// the state is the last one's.
func Then(inputs ...state.Update) Option {
	return func(h *harness) { h.later = append(h.later, inputs...) }
}

// StandIn runs body in place of a node or a whole subgraph. The node keeps its
// edges, routers and options. Name one inside a subgraph as "review/check".
func StandIn(node string, body graph.NodeFunc) Option {
	return func(h *harness) { h.standIns[node] = body }
}

// ErrMutated is the error for a node that [ReadOnly] has caught.
var ErrMutated = errors.New("a value read from the state was changed")

// ReadOnly fails the run with [ErrMutated], naming the node and the channel, if a
// node changes a value that it read with View, or through a pointer that Get shares.
// So that the blame is exact, nodes run one at a time.
func ReadOnly() Option { return func(h *harness) { h.readOnly = true } }

// With adds options to the graph, such as a budget for [RunNode].
func With(options ...graph.Option) Option {
	return func(h *harness) { h.options = append(h.options, options...) }
}
