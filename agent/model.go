package agent

import (
	"context"
	"encoding/json"
	"fmt"
)

// Model is a language model. It must be safe for concurrent use.
type Model interface {
	// Generate asks for one reply. It does not retry (see [RetryPolicy]) and does not
	// change req. A failure of the provider is a [*ModelError]. Beside an
	// error, the reply holds only the names and whatever usage is known.
	Generate(ctx context.Context, req Request) (Reply, error)
}

// ModelInfo is what an [Agent] under a cap wants to know before it calls a model.
// A Model may offer it through a method, Info() ModelInfo, as the adapters' do.
type ModelInfo struct {
	// MaxTokens is the limit that the model's own settings call for, or zero.
	MaxTokens int
	// ContextTokens is the size of the model's context window, or zero if that is not
	// known. It is the only bound on what a PDF, a document by URL or a [ProviderTool]
	// adds to the input, so a cap on tokens or cost refuses those without it.
	ContextTokens int
	// WritesCache says that input may be charged at the [Price] of a cache write.
	WritesCache bool
}

// InfoOf returns what m says of itself, which may be nothing. A Model that wraps
// another can pass it on.
func InfoOf(m Model) ModelInfo {
	if described, ok := m.(interface{ Info() ModelInfo }); ok {
		return described.Info()
	}
	return ModelInfo{}
}

// ModelFunc makes a [Model] of a func.
type ModelFunc func(ctx context.Context, req Request) (Reply, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, req Request) (Reply, error) { return f(ctx, req) }

// Request is everything a model is given for one reply.
type Request struct {
	// System holds the instructions that stand before the conversation.
	System   string
	Messages []Message
	Tools    []ToolSpec
	// ForceTool names the one of Tools that the model is told to call. Not
	// every model can be compelled, so check that the reply holds the call.
	ForceTool string
	// OutputSchema, if set, is a JSON Schema of type object for the reply's
	// text. Providers enforce only part of a schema, so validate the text.
	OutputSchema json.RawMessage
	// AnswerNow says that the last answer did not fit OutputSchema. Some servers
	// cannot both enforce a schema and let the model call Tools. They are asked for
	// the second until this is set, and then for the first.
	AnswerNow bool
	// MaxTokens limits the output, reasoning included. Zero leaves it to the model.
	MaxTokens int
	Settings  Settings
	// Ongoing tells [CacheAuto] that the conversation will go on. That is taken for
	// granted if there are Tools, or if the assistant has spoken before.
	Ongoing bool
	// OnToken, if set, receives the reply's text piece by piece, on the
	// goroutine that called Generate. An error ends the call and is returned.
	// The pieces are provisional: the call may yet fail.
	OnToken func(text string) error
	// OnReasoning is like OnToken, for [Message.Reasoning].
	OnReasoning func(text string) error
	// OnArguments is like OnToken, for the arguments of the reply's calls.
	OnArguments func(piece CallPiece) error
}

// A CallPiece is a piece of a tool call that the model is still writing. Show it,
// but act only on the call in the reply.
type CallPiece struct {
	// Index is the call's place among those of the reply, from 0.
	Index int `json:"index"`
	// ID and Name are the call's, and come with every piece.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Text continues the arguments. It may be empty in a call's first piece.
	Text string `json:"text,omitzero"`
}

// Reply is a model's answer to a [Request].
type Reply struct {
	Message Message    `json:"message"`
	Stop    StopReason `json:"stop,omitzero"`
	Usage   Usage      `json:"usage,omitzero"`
	// Provider and Model name what answered, for tracing.
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
	// Requested is the name that was asked for, if Model is another, such as a dated version.
	Requested string `json:"requested,omitzero"`
}

// Err returns [ErrTruncated] or [ErrRefused] for a reply that must not be acted
// on. Generate does not fail on those, because they are paid for like any other.
func (r Reply) Err() error {
	switch r.Stop {
	case StopTruncated:
		return fmt.Errorf("%w after %d output tokens: raise the token limit or shorten the conversation", ErrTruncated, r.Usage.OutputTokens)
	case StopRefused:
		if r.Message.Text == "" {
			return ErrRefused
		}
		return fmt.Errorf("%w: %.200q", ErrRefused, r.Message.Text)
	}
	return nil
}

// StopReason says why a reply ended.
type StopReason string

// The reasons for a reply to end.
const (
	StopEnd       StopReason = "end"        // the model finished its answer
	StopToolCalls StopReason = "tool_calls" // the model waits for tool results
	StopTruncated StopReason = "truncated"  // a token limit or the server ended it early
	StopRefused   StopReason = "refused"    // the model or a content filter declined
)

// Usage counts the tokens of one call. It is zero if the provider did not say,
// which does not mean that the call was free.
type Usage struct {
	InputTokens  int `json:"input_tokens"`           // those read from or written to a cache included
	OutputTokens int `json:"output_tokens"`          // reasoning included
	CachedTokens int `json:"cached_tokens,omitzero"` // the input that was read from a cache
	// CacheWriteTokens is the input that was written to a cache, and
	// LongCacheWriteTokens is the part of it that is kept for an hour or more.
	CacheWriteTokens     int `json:"cache_write_tokens,omitzero"`
	LongCacheWriteTokens int `json:"long_cache_write_tokens,omitzero"`
	// ProviderCalls counts the uses of tools that ran at the provider.
	ProviderCalls int `json:"provider_calls,omitzero"`
}
