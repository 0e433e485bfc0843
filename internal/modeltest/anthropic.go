package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type anthropic struct{}

func (anthropic) authorized(h http.Header) bool {
	return (h.Get("X-Api-Key") == Key || h.Get("Authorization") == "Bearer "+Key) && h.Get("Anthropic-Version") != ""
}

func (anthropic) failure(status int, message string) object {
	kinds := map[int]string{401: "authentication_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "invalid_request_error"), "message": message}}
}

type anthropicBody struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	System    []struct{ Text string }
	Messages  []struct {
		Role    string
		Content []json.RawMessage
	}
	Tools []struct {
		Type, Name, Description string
		Schema                  json.RawMessage `json:"input_schema"`
	}
	ToolChoice   struct{ Name string } `json:"tool_choice"`
	OutputConfig struct {
		Format struct{ Schema json.RawMessage }
	} `json:"output_config"`
	Thinking struct {
		Type   string
		Budget int `json:"budget_tokens"`
	}
	Stream bool
}

type anthropicBlock struct {
	Type, Text, ID, Name, Signature, Data string
	Thinking                              *string
	Input                                 json.RawMessage
	ToolUseID                             string `json:"tool_use_id"`
	IsError                               bool   `json:"is_error"`
	Content                               []anthropicBlock
	Title                                 string
	CacheControl                          object `json:"cache_control"`
	Source                                struct {
		Type, Data, URL string
		MediaType       string `json:"media_type"`
	}
}

// files returns the URL of an image or document, and nothing for another block.
func (b anthropicBlock) files() []string {
	switch b.Source.Type {
	case "base64":
		return []string{"data:" + b.Source.MediaType + ";base64," + b.Source.Data}
	case "url":
		return []string{b.Source.URL}
	}
	return nil
}

func (anthropic) parse(req *Request) error {
	var b anthropicBody
	switch err := json.Unmarshal([]byte(req.Body), &b); {
	case err != nil:
		return err
	case !b.Stream:
		return errNoStream
	case b.MaxTokens < 1:
		return errors.New("max_tokens: field required")
	case b.Thinking.Type == "enabled" && (b.Thinking.Budget < 1024 || b.Thinking.Budget >= b.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
	case strings.Count(req.Body, `"cache_control":`) > 4:
		return errors.New("a maximum of 4 cache breakpoints may be provided")
	case b.ToolChoice.Name != "" && b.Thinking.Type != "" && b.Thinking.Type != "disabled":
		return errors.New("thinking may not be enabled when tool_choice forces tool use")
	}
	req.Model, req.MaxTokens, req.ForceTool, req.OutputSchema = b.Model, b.MaxTokens, b.ToolChoice.Name, b.OutputConfig.Format.Schema
	for _, s := range b.System {
		req.System += s.Text
	}
	for _, t := range b.Tools {
		if t.Type == "" { // the provider's own have one
			req.Tools = append(req.Tools, Tool{t.Name, t.Description, t.Schema})
		}
	}
	for i, m := range b.Messages {
		if len(m.Content) == 0 || m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("messages.%d: a message needs content and the role user or assistant", i)
		}
		if m.Role == "assistant" {
			req.Messages = append(req.Messages, Message{Role: m.Role})
		}
		for j, raw := range m.Content {
			var block anthropicBlock
			if err := errors.Join(decodeStrict(raw, &block), block.addTo(req, m.Role)); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
			if block.Type == "tool_result" && (i == 0 || b.Messages[i-1].Role != "assistant") {
				return fmt.Errorf("messages.%d: all tool_result blocks belong in the one message after their calls", i)
			}
		}
	}
	if req.OutputSchema == nil {
		return nil
	}
	return eachSchema(req.OutputSchema, checkOutputKeywords)
}

func checkOutputKeywords(keywords object, isObject bool) error {
	if isObject && keywords["additionalProperties"] != false {
		return errors.New("output_config.format.schema: additionalProperties must be false")
	}
	for _, name := range []string{"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not"} {
		if keywords[name] != nil {
			return fmt.Errorf("output_config.format.schema: %s is not supported", name)
		}
	}
	return nil
}

func (b anthropicBlock) addTo(req *Request, role string) error {
	if slices.ContainsFunc(append(b.Content, b), func(b anthropicBlock) bool { return b.Type == "text" && strings.TrimSpace(b.Text) == "" }) {
		return errors.New("text content blocks must contain non-whitespace text")
	}
	last := len(req.Messages) - 1
	switch role + " " + b.Type {
	case "user text", "user image", "user document":
		req.Messages = append(req.Messages, Message{Role: role, Text: b.Text, Files: b.files()})
	case "user tool_result":
		if b.IsError && len(b.Content) == 0 {
			return errors.New("content cannot be empty if is_error is true")
		}
		result := Message{Role: "tool", CallID: b.ToolUseID, IsError: b.IsError}
		for _, c := range b.Content {
			result.Text += c.Text
			result.Files = append(result.Files, c.files()...)
		}
		req.Messages = append(req.Messages, result)
	case "assistant text":
		req.Messages[last].Text += b.Text
	case "assistant server_tool_use":
		req.resumed = true
	case "assistant tool_use":
		req.Messages[last].Calls = append(req.Messages[last].Calls, Call{b.ID, b.Name, string(b.Input)})
	case "assistant thinking", "assistant redacted_thinking":
		// Thinking comes first, unchanged, after the same history.
		m := &req.Messages[last]
		reasoning, ok := unseal(b.Signature+b.Data, req.Messages[:last])
		if !ok || m.Text != "" || m.Calls != nil || b.Type == "thinking" && (b.Thinking == nil || *b.Thinking != "" && *b.Thinking != reasoning) {
			return fmt.Errorf("invalid `signature` in `%s` block", b.Type)
		}
		m.Reasoning += reasoning
	default:
		return fmt.Errorf("a %s message cannot hold a %q block", role, b.Type)
	}
	return nil
}

func (a anthropic) stream(e *events, req Request, reply Reply) {
	u := reply.Usage
	e.typed("message_start", object{"message": object{
		"id": "msg_" + digest(req.Body), "type": "message", "role": "assistant", "model": req.Model, "content": []object{},
		"usage": object{
			"input_tokens": u.Input - u.Cached - u.Written, "output_tokens": 1,
			"cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": u.Written,
		},
	}})
	e.typed("ping", object{})
	index := 0
	send := func(block object, kind, field, text string, more ...object) {
		e.typed("content_block_start", object{"index": index, "content_block": block})
		var deltas []object
		for _, piece := range fragments(text) {
			deltas = append(deltas, object{"type": kind, field: piece})
		}
		for _, delta := range append(deltas, more...) {
			e.typed("content_block_delta", object{"index": index, "delta": delta})
		}
		e.typed("content_block_stop", object{"index": index})
		index++
	}
	if reasoning := []rune(reply.Reasoning); len(reasoning) > 0 {
		// A third goes in each kind of block: shown, omitted and redacted.
		n := len(reasoning) / 3
		shown, omitted, redacted := string(reasoning[:n]), string(reasoning[n:2*n]), string(reasoning[2*n:])
		thinking := object{"type": "thinking", "thinking": "", "signature": ""}
		send(thinking, "thinking_delta", "thinking", shown, object{"type": "signature_delta", "signature": seal(shown, req.Messages)})
		send(thinking, "", "", "", object{"type": "signature_delta", "signature": seal(omitted, req.Messages)})
		send(object{"type": "redacted_thinking", "data": seal(redacted, req.Messages)}, "", "", "")
	}
	if reply.Text != "" {
		send(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	if reply.Error != "" {
		e.typed("error", a.failure(529, reply.Error))
		return
	}
	reason := "end_turn"
	for _, c := range reply.Calls {
		send(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", c.Arguments)
		reason = "tool_use"
	}
	reason = cmp.Or(map[Stop]string{Truncated: "max_tokens", Refused: "refusal"}[reply.Stop], reason)
	e.typed("message_delta", object{"delta": object{"stop_reason": reason}, "usage": object{"output_tokens": u.Output}})
	e.typed("message_stop", object{})
}
