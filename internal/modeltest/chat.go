package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// chat also has the two extensions that compatible servers want back:
// reasoning_content on a message, and a signature on its first call.
type chat struct{ openAIErrors }

func (chat) authorized(h http.Header) bool {
	return h.Get("Authorization") == "" || h.Get("Authorization") == "Bearer "+Key
}

type chatBody struct {
	Model               string
	Messages            []json.RawMessage
	Tools               []struct{ Function openAISchema }
	ToolChoice          toolChoice `json:"tool_choice"`
	MaxTokens           int        `json:"max_tokens"`
	MaxCompletionTokens int        `json:"max_completion_tokens"`
	Stream              bool
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ResponseFormat struct {
		JSONSchema openAISchema `json:"json_schema"`
	} `json:"response_format"`
}

type chatMessage struct {
	Role      string
	Content   *content
	Reasoning string `json:"reasoning_content"`
	CallID    string `json:"tool_call_id"`
	Calls     []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
		Extra    struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`
}

func (chat) parse(req *Request) error {
	var b chatBody
	if err := json.Unmarshal([]byte(req.Body), &b); err != nil {
		return err
	}
	if !b.Stream {
		return errNoStream
	}
	req.Model, req.MaxTokens = b.Model, cmp.Or(b.MaxTokens, b.MaxCompletionTokens)
	req.OutputSchema = b.ResponseFormat.JSONSchema.Schema
	for _, t := range b.Tools {
		req.Tools = append(req.Tools, t.Function.tool())
	}
	req.ForceTool = b.ToolChoice.forced(req.Tools)
	for i, raw := range b.Messages {
		var m chatMessage
		if err := errors.Join(decodeStrict(raw, &m), m.addTo(req)); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return b.ResponseFormat.JSONSchema.checkFormat()
}

func (m chatMessage) addTo(req *Request) error {
	if m.Content == nil && len(m.Calls) == 0 {
		return errors.New("content is required")
	}
	said := cmp.Or(m.Content, &content{})
	if said.files != nil && m.Role != "user" {
		return errors.New("only a user message can hold files")
	}
	msg := Message{Role: m.Role, Text: said.text, Files: said.files, Reasoning: m.Reasoning, CallID: m.CallID}
	for i, c := range m.Calls {
		if i == 0 && m.Reasoning != "" && c.Extra.Google.Signature != seal(m.Reasoning, nil) {
			return errors.New("the function call is missing its thought_signature")
		}
		msg.Calls = append(msg.Calls, Call{c.ID, c.Function.Name, c.Function.Arguments})
	}
	switch {
	case m.Role == "system" && len(req.Messages) == 0:
		req.System += msg.Text
	case m.Role == "user", m.Role == "assistant", m.Role == "tool":
		req.Messages = append(req.Messages, msg)
	default:
		return fmt.Errorf("the role %q is not valid here", m.Role)
	}
	return nil
}

func (c chat) stream(e *events, req Request, reply Reply) {
	chunk := func(choices ...object) object {
		return object{"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": req.Model, "choices": append([]object{}, choices...)}
	}
	delta := func(d object) { e.data(chunk(object{"index": 0, "delta": d, "finish_reason": nil})) }
	text := func(field, text string) {
		for _, piece := range fragments(text) {
			delta(object{field: piece})
		}
	}
	delta(object{"role": "assistant"})
	text("reasoning_content", reply.Reasoning)
	if reply.Stop == Refused {
		text("refusal", cmp.Or(reply.Text, "No."))
	} else {
		text("content", reply.Text)
	}
	if reply.Error != "" {
		e.data(c.failure(http.StatusInternalServerError, reply.Error))
		return
	}
	finish, longest := "stop", 0
	arguments := make([][]string, len(reply.Calls))
	for i, call := range reply.Calls {
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if i == 0 && reply.Reasoning != "" {
			start["extra_content"] = object{"google": object{"thought_signature": seal(reply.Reasoning, nil)}}
		}
		delta(object{"tool_calls": []object{start}})
		arguments[i] = fragments(call.Arguments)
		finish, longest = "tool_calls", max(longest, len(arguments[i]))
	}
	// The fragments of parallel calls are interleaved.
	for n := range longest {
		for i, pieces := range arguments {
			if n < len(pieces) {
				delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": pieces[n]}}}})
			}
		}
	}
	if reply.Stop == Truncated {
		finish = "length"
	}
	e.data(chunk(object{"index": 0, "delta": object{}, "finish_reason": finish}))
	var b chatBody
	if u := reply.Usage; json.Unmarshal([]byte(req.Body), &b) == nil && b.StreamOptions.IncludeUsage {
		last := chunk()
		last["usage"] = object{
			"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output,
			"prompt_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.Written},
		}
		e.data(last)
	}
	e.WriteString("data: [DONE]\n\n")
}
