package agent

import (
	"context"
	"maps"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A Source says which message an event or a [Turn] is about.
type Source struct {
	// MessageID is the ID under which the message is stored.
	MessageID string `json:"message_id"`
	Author    string `json:"author"`
	Key       string `json:"key"`  // of the [Agent.Run]; for [Agent.Node], the channel's name
	Turn      int    `json:"turn"` // from 1
	// Attempt counts the turn's model calls from 1, in this attempt of the node.
	Attempt int `json:"attempt,omitzero"`
	// CallID and CallKey are the ID and Key of the tool call inside which the agent
	// runs, if it does. The ID is the model's, and the Key is unique in the thread.
	CallID  string `json:"call_id,omitzero"`
	CallKey string `json:"call_key,omitzero"`
}

// A StartEvent is emitted, as the Data of a [graph.Event], before each attempt at a
// reply. Whatever was streamed under its MessageID before is void: that attempt, of
// the model call or of the node, did not finish.
type StartEvent struct{ Source }

// A TokenEvent is emitted for each piece of a reply's text. It is provisional until
// the [ReplyEvent].
type TokenEvent struct {
	Source
	Text string `json:"text"`
}

// A ReasoningEvent is a [TokenEvent] for the reply's [Message.Reasoning].
type ReasoningEvent struct {
	Source
	Text string `json:"text"`
}

// An ArgumentsEvent is a [TokenEvent] for the arguments of one of the reply's calls.
type ArgumentsEvent struct {
	Source
	Piece CallPiece `json:"piece"`
}

// Transient reports true: the event is worth streaming, but not storing.
func (TokenEvent) Transient() bool { return true }

// Transient reports true: the event is worth streaming, but not storing.
func (ReasoningEvent) Transient() bool { return true }

// Transient reports true: the event is worth streaming, but not storing.
func (ArgumentsEvent) Transient() bool { return true }

// A ReplyEvent is emitted once a reply has been stored. A node that runs again
// does not emit it again, nor its tokens.
type ReplyEvent struct {
	Source
	Reply Reply `json:"reply"`
	// Objection, if set, is why the reply is sent back and not acted on.
	Objection string `json:"objection,omitzero"`
}

// A MessageEvent is emitted once the message that answers a reply has been stored:
// the results of its calls, or the objection to it.
type MessageEvent struct {
	Source
	Message Message `json:"message"`
}

// stream announces an attempt, and has req emit its pieces.
func stream(ctx context.Context, source Source, req *Request) {
	graph.Emit(ctx, StartEvent{source})
	req.OnToken = func(text string) error {
		graph.Emit(ctx, TokenEvent{source, text})
		return nil
	}
	req.OnReasoning = func(text string) error {
		graph.Emit(ctx, ReasoningEvent{source, text})
		return nil
	}
	req.OnArguments = func(piece CallPiece) error {
		graph.Emit(ctx, ArgumentsEvent{source, piece})
		return nil
	}
}

// A ModelMiddleware wraps each attempt at a model call, for tracing or logging.
// The budget has been reserved by then, and what it returns is what is recorded.
// To change what the model is told, use [Agent.BeforeModel]. For tool calls, there
// is [hitl.WithCallMiddleware].
type ModelMiddleware func(ctx context.Context, req Request, next Model) (Reply, error)

// WithModelMiddleware adds a middleware to every agent and judge in the graph and
// in its subgraphs. The first one added is the outermost.
func WithModelMiddleware(m ModelMiddleware) graph.Option { return graph.WithSetting(m) }

// generate calls model inside the run's middleware.
func generate(ctx context.Context, model Model, req Request) (Reply, error) {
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
	if len(chain) > 0 {
		// The messages are the state's own, which a Model promises not to change.
		req = cloneRequest(req)
	}
	return model.Generate(ctx, req)
}

// cloneRequest returns a copy whose messages and lists may be changed.
func cloneRequest(req Request) Request {
	req.Messages = cloneMessages(req.Messages)
	req.Tools = slices.Clone(req.Tools)
	req.Settings.ProviderTools = slices.Clone(req.Settings.ProviderTools)
	req.Settings.Extra = maps.Clone(req.Settings.Extra)
	return req
}
