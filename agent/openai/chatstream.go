package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// chatReply gathers a reply from its chunks. The SDK's accumulator is not used,
// because compatible servers number and identify calls in ways of their own.
type chatReply struct {
	text, refusal strings.Builder
	// Servers stream reasoning under either name, and want it back under the same.
	reasoning, reasoningContent strings.Builder

	calls  []*chatCall
	latest map[int64]*chatCall // by index
	finish string
	body   tailReader
}

type chatCall struct {
	id, name  string
	arguments []byte
	signature string // Gemini's extra_content, as JSON
}

func (r *chatReply) add(chunk sdk.ChatCompletionChunk, out *provider.Output) error {
	out.Model = cmp.Or(chunk.Model, out.Model)
	out.Usage = cmp.Or(agent.Usage{
		InputTokens: int(chunk.Usage.PromptTokens),
		// Some servers count reasoning only in the total.
		OutputTokens: int(max(chunk.Usage.CompletionTokens, chunk.Usage.TotalTokens-chunk.Usage.PromptTokens)),
		CachedTokens: int(chunk.Usage.PromptTokensDetails.CachedTokens),
	}, out.Usage)
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	r.finish = cmp.Or(strings.ToLower(choice.FinishReason), r.finish)
	r.text.WriteString(choice.Delta.Content)
	r.refusal.WriteString(choice.Delta.Refusal)
	r.reasoning.WriteString(jsonString(choice.Delta.JSON.ExtraFields["reasoning"].Raw()))
	r.reasoningContent.WriteString(jsonString(choice.Delta.JSON.ExtraFields["reasoning_content"].Raw()))
	for _, fragment := range choice.Delta.ToolCalls {
		r.addFragment(fragment)
	}
	return out.Token(choice.Delta.Content)
}

// jsonString returns the text of a JSON string, and "" for anything else.
func jsonString(raw string) (text string) {
	_ = json.Unmarshal([]byte(raw), &text)
	return text
}

func (r *chatReply) addFragment(f sdk.ChatCompletionChunkChoiceDeltaToolCall) {
	call := r.latest[f.Index]
	if call == nil || call.endsBefore(f) {
		call = &chatCall{}
		if r.latest == nil {
			r.latest = map[int64]*chatCall{}
		}
		r.calls, r.latest[f.Index] = append(r.calls, call), call
	}
	call.id, call.name = cmp.Or(call.id, f.ID), cmp.Or(call.name, f.Function.Name)
	call.arguments = append(call.arguments, f.Function.Arguments...)
	if extra := f.JSON.ExtraFields["extra_content"].Raw(); strings.HasPrefix(extra, "{") {
		call.signature = extra
	}
}

// endsBefore reports whether f starts another call under the same index, as on
// servers that leave the index out. A new ID is no proof: some servers change
// it with every fragment.
func (c *chatCall) endsBefore(f sdk.ChatCompletionChunkChoiceDeltaToolCall) bool {
	switch {
	case f.Function.Name == "" || c.name == "":
		return false
	case f.Function.Name != c.name:
		return true
	}
	opens := strings.HasPrefix(strings.TrimSpace(f.Function.Arguments), "{")
	return (opens || f.ID != "" && f.ID != c.id && f.Function.Arguments == "") && json.Valid(c.arguments)
}

func (r *chatReply) parts() []provider.Part {
	var parts []provider.Part
	if r.reasoning.Len()+r.reasoningContent.Len() > 0 {
		parts = append(parts, provider.Part{Data: provider.JSON(struct {
			Reasoning string `json:"reasoning,omitzero"`
			Content   string `json:"reasoning_content,omitzero"`
		}{r.reasoning.String(), r.reasoningContent.String()})})
	}
	parts = append(parts, provider.Part{Text: r.text.String() + r.refusal.String()})
	for _, c := range r.calls {
		if c.name == "" && len(c.arguments) == 0 {
			continue // an empty fragment under an index of its own
		}
		part := provider.Part{Call: &agent.ToolCall{ID: c.id, Name: c.name, Arguments: string(c.arguments)}}
		if c.signature != "" {
			part.Data = `{"extra_content":` + c.signature + `}`
		}
		parts = append(parts, part)
	}
	return parts
}

// stop returns "" for a stream that was cut off.
func (r *chatReply) stop() agent.StopReason {
	if r.refusal.Len() > 0 && r.finish != "" {
		return agent.StopRefused
	}
	switch r.finish {
	case "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn":
		return agent.StopEnd
	case "content_filter":
		return agent.StopRefused
	case "":
		// Some servers give a tool turn no reason. Whole calls and [DONE] will do.
		partial := slices.ContainsFunc(r.calls, func(c *chatCall) bool { return !json.Valid(c.arguments) })
		if len(r.calls) > 0 && !partial && bytes.HasSuffix(bytes.TrimSpace(r.body.tail), []byte("[DONE]")) {
			return agent.StopEnd
		}
		return ""
	}
	return agent.StopTruncated // "length", or a reason that does not vouch for the reply
}

// watch lets stop see the [DONE] line, which the SDK does not tell from a bare close.
func (r *chatReply) watch(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	res, err := next(req)
	if err == nil {
		r.body.ReadCloser, res.Body = res.Body, &r.body
	}
	return res, err
}

// tailReader remembers the last few bytes read.
type tailReader struct {
	io.ReadCloser
	tail []byte
}

func (t *tailReader) Read(p []byte) (int, error) {
	const keep = 32
	n, err := t.ReadCloser.Read(p)
	t.tail = append(t.tail, p[max(n-keep, 0):n]...)
	t.tail = t.tail[max(len(t.tail)-keep, 0):]
	return n, err
}
