package otel

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/superstep/superstep/agent"
)

// Content is a kind of users' data that [WithContent] puts on spans.
type Content int

const (
	// Prompts are a model's instructions, messages and replies, with the tool calls
	// and results among them.
	Prompts Content = iota + 1
	// Arguments are those with which a tool ran.
	Arguments
	// State is each node's update, and the state with which a call ended.
	State
	// ErrorTexts may quote any other content. Without them a span says only what
	// type of error it had.
	ErrorTexts
	// Decisions are who approved, edited or rejected a call, and why.
	Decisions
)

// Collectors drop a whole batch of spans that is too large, or is not UTF-8.
const (
	maxText  = 16 << 10
	maxValue = 64 << 10
)

// clip returns s as valid UTF-8. Past limit bytes, an ellipsis stands for the rest.
func clip(s string, limit int) string {
	if len(s) > limit {
		for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[limit]); back++ {
			limit--
		}
		s = s[:limit] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// encoded returns an attribute with the JSON of a user's value. A run with no
// thread may hold values that have none, and must not fail for that.
func encoded(key attribute.Key, value any) []attribute.KeyValue {
	defer func() {
		if v := recover(); v != nil {
			global.Handle(fmt.Errorf("superstep: %s was not recorded: panic: %v", key, v))
		}
	}()
	data, err := json.Marshal(value)
	if err != nil {
		global.Handle(fmt.Errorf("superstep: %s was not recorded: %w", key, err))
		return nil
	}
	return []attribute.KeyValue{key.String(clip(string(data), maxValue))}
}

// A message and its parts follow the conventions' JSON schemas.
type message struct {
	Role         agent.Role `json:"role"`
	Parts        []part     `json:"parts"`
	FinishReason string     `json:"finish_reason,omitzero"`
}

type part struct {
	Type      string          `json:"type"`
	Content   string          `json:"content,omitzero"`
	ID        string          `json:"id,omitzero"`
	Name      string          `json:"name,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Response  *string         `json:"response,omitzero"`
	MediaType string          `json:"mime_type,omitzero"`
}

func textPart(text string) part { return part{Type: "text", Content: clip(text, maxText)} }

// fileParts names files. Their data would not fit, and a URL may be signed.
func fileParts(files []agent.File) (parts []part) {
	for _, f := range files {
		parts = append(parts, part{Type: "attachment", Name: clip(f.Name, maxName), MediaType: clip(f.MediaType, maxName)})
	}
	return parts
}

// messageOf leaves out a provider's opaque data, which nobody else can read.
func messageOf(m *agent.Message) message {
	parts := append([]part{}, fileParts(m.Files)...)
	if m.Reasoning != "" {
		parts = append(parts, part{Type: "reasoning", Content: clip(m.Reasoning, maxText)})
	}
	if m.Text != "" {
		parts = append(parts, textPart(m.Text))
	}
	for _, c := range m.Calls {
		text := clip(c.Arguments, maxText)
		arguments := json.RawMessage(text)
		if !json.Valid(arguments) {
			arguments = plain(text)
		}
		parts = append(parts, part{Type: "tool_call", ID: clip(c.ID, maxName), Name: clip(c.Name, maxName), Arguments: arguments})
	}
	for _, r := range m.Results {
		parts = append(parts, part{Type: "tool_call_response", ID: clip(r.CallID, maxName), Response: new(clip(r.Text, maxText))})
		parts = append(parts, fileParts(r.Files)...)
	}
	return message{Role: m.Role, Parts: parts}
}

// prompt records the newest messages that fit, so that the spans of a long
// conversation do not grow with its square.
func prompt(req *agent.Request) (attrs []attribute.KeyValue) {
	if req.System != "" {
		attrs = append(attrs, semconv.GenAISystemInstructionsKey.String(string(plain([]part{textPart(req.System)}))))
	}
	kept, size := []json.RawMessage{}, 0
	for _, m := range slices.Backward(req.Messages) {
		data := plain(messageOf(&m))
		size += len(data) + 1
		if size >= maxValue && len(kept) > 0 {
			attrs = append(attrs, keyOmitted.Int(len(req.Messages)-len(kept)))
			break
		}
		kept = append(kept, data)
	}
	slices.Reverse(kept)
	return append(attrs, encoded(semconv.GenAIInputMessagesKey, kept)...)
}

func completion(reply *agent.Reply) []attribute.KeyValue {
	m := messageOf(&reply.Message)
	m.Role, m.FinishReason = agent.RoleAssistant, finishReason(reply.Stop)
	return encoded(semconv.GenAIOutputMessagesKey, []message{m})
}

// plain is for this file's own types, which always have JSON.
func plain[T string | message | []part](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
