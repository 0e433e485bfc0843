package agent

import (
	"context"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A TokenEvent is emitted, as the Data of a [graph.Event], for each piece of a
// reply's text. It is provisional until the turn's [ReplyEvent]: a later attempt,
// of the call or of the node, starts the text again.
type TokenEvent struct {
	Key     string `json:"key"`     // of the [Agent.Run]; for [Agent.Node], the channel's name
	Turn    int    `json:"turn"`    // from 1
	Attempt int    `json:"attempt"` // of the model call, from 1: see [RetryPolicy]
	Text    string `json:"text"`
}

// A ReplyEvent is emitted once a reply has been stored. A node that runs again
// does not emit it again, nor its tokens.
type ReplyEvent struct {
	Key   string `json:"key"`
	Turn  int    `json:"turn"`
	Reply Reply  `json:"reply"`
	// Objection, if set, is why the reply is sent back and not acted on.
	Objection string `json:"objection,omitzero"`
}

// A ModelMiddleware wraps each attempt at a model call, for tracing or logging.
// The budget has been reserved by then, and what it returns is what is recorded.
// For tool calls, there is [hitl.WithCallMiddleware].
type ModelMiddleware func(ctx context.Context, req Request, next Model) (Reply, error)

// WithModelMiddleware adds a middleware to every agent and judge in the graph and
// in its subgraphs. The first one added is the outermost.
func WithModelMiddleware(m ModelMiddleware) graph.Option { return graph.WithSetting(m) }

func wrapped(ctx context.Context, model Model) Model {
	var chain []ModelMiddleware
	for _, m := range graph.Settings[ModelMiddleware](ctx) {
		if m != nil {
			chain = append(chain, m)
		}
	}
	for _, m := range slices.Backward(chain) {
		next := model
		model = ModelFunc(func(ctx context.Context, req Request) (Reply, error) { return m(ctx, req, next) })
	}
	return model
}
