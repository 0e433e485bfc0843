package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type responses struct{ openAIErrors }

func (responses) authorized(h http.Header) bool { return h.Get("Authorization") == "Bearer "+Key }

type responsesBody struct {
	Model, Instructions string
	Input               []json.RawMessage
	Tools               []openAISchema
	ToolChoice          toolChoice `json:"tool_choice"`
	Text                struct{ Format openAISchema }
	MaxOutputTokens     int `json:"max_output_tokens"`
	Stream              bool
	Include             []string
	Reasoning           struct{ Summary string }
}

type responsesItem struct {
	Type, ID, Role, Phase, Name, Arguments string
	Content                                content
	Output                                 *content
	CallID                                 string `json:"call_id"`
	Encrypted                              string `json:"encrypted_content"`
	Summary                                []object
}

func (responses) parse(req *Request) error {
	var b responsesBody
	switch err := json.Unmarshal([]byte(req.Body), &b); {
	case err != nil:
		return err
	case !b.Stream:
		return errNoStream
	case b.MaxOutputTokens != 0 && b.MaxOutputTokens < 16:
		return errors.New("max_output_tokens: expected a value of at least 16")
	}
	req.Model, req.System, req.MaxTokens = b.Model, b.Instructions, b.MaxOutputTokens
	req.OutputSchema = b.Text.Format.Schema
	for _, t := range b.Tools {
		if t.Type != "web_search" {
			req.Tools = append(req.Tools, t.tool())
		}
	}
	req.ForceTool = b.ToolChoice.forced(req.Tools)
	for i, raw := range b.Input {
		if strings.Contains(string(raw), `"type":"web_search_call"`) {
			continue
		}
		var item responsesItem
		if err := errors.Join(decodeStrict(raw, &item), item.addTo(req)); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	if slices.ContainsFunc(req.Messages, func(m Message) bool { return m.Reasoning != "" && m.Text == "" && m.Calls == nil }) {
		return errors.New("an item of type 'reasoning' was provided without its required following item")
	}
	return b.Text.Format.checkFormat()
}

func (item responsesItem) addTo(req *Request) error {
	// The items of one assistant turn make one message.
	assistant := func() *Message {
		if len(req.Messages) == 0 || req.Last().Role != "assistant" {
			req.Messages = append(req.Messages, Message{Role: "assistant"})
		}
		return &req.Messages[len(req.Messages)-1]
	}
	switch {
	case item.Type == "reasoning":
		reasoning, ok := unseal(item.Encrypted, item.ID)
		if !ok || item.Summary == nil {
			return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
		}
		assistant().Reasoning += reasoning
	case item.Type == "function_call":
		m := assistant()
		m.Calls = append(m.Calls, Call{item.CallID, item.Name, item.Arguments})
	case item.Type == "function_call_output" && item.Output != nil:
		req.Messages = append(req.Messages, Message{Role: "tool", CallID: item.CallID, Text: item.Output.text, Files: item.Output.files})
	case item.Role == "assistant":
		assistant().Text += item.Content.text
	case item.Role == "user":
		req.Messages = append(req.Messages, Message{Role: "user", Text: item.Content.text, Files: item.Content.files})
	default:
		return errors.New("not a valid item")
	}
	return nil
}

func (responses) stream(e *events, req Request, reply Reply) {
	output := []object{}
	response := object{"id": "resp_" + digest(req.Body), "object": "response", "model": req.Model, "status": "in_progress", "output": output}
	e.typed("response.created", object{"response": response})
	// send streams one item, which starts bare and is complete only when it is done.
	send := func(item object, delta, text string, rest object) {
		e.typed("response.output_item.added", object{"output_index": len(output), "item": item})
		for _, piece := range fragments(text) {
			e.typed(delta, object{"output_index": len(output), "item_id": item["id"], "delta": piece})
		}
		item["status"] = "completed"
		for key, value := range rest {
			item[key] = value
		}
		e.typed("response.output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}
	if id := "rs_" + digest(req.Body); reply.Reasoning != "" {
		var b responsesBody
		rest := object{}
		if json.Unmarshal([]byte(req.Body), &b) == nil && slices.Contains(b.Include, "reasoning.encrypted_content") {
			rest["encrypted_content"] = seal(reply.Reasoning, id)
		}
		summary := ""
		if b.Reasoning.Summary != "" {
			summary = reply.Reasoning
		}
		send(object{"type": "reasoning", "id": id, "summary": []object{}}, "response.reasoning_summary_text.delta", summary, rest)
	}
	message := object{"type": "message", "id": "msg_" + digest(req.Body), "role": "assistant", "content": []object{}}
	if len(reply.Calls) > 0 {
		message["phase"] = "commentary"
	}
	if reply.Stop == Refused {
		send(message, "response.refusal.delta", reply.Text, object{"content": []object{{"type": "refusal", "refusal": reply.Text}}})
	} else if reply.Text != "" {
		send(message, "response.output_text.delta", reply.Text, object{"content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	if reply.Error != "" {
		response["status"], response["error"] = "failed", object{"code": "server_error", "message": reply.Error}
		e.typed("response.failed", object{"response": response})
		return
	}
	for _, c := range reply.Calls {
		item := object{"type": "function_call", "id": "fc_" + c.ID, "call_id": c.ID, "name": c.Name, "arguments": ""}
		send(item, "response.function_call_arguments.delta", c.Arguments, object{"arguments": c.Arguments})
	}
	status, u := "completed", reply.Usage
	if reply.Stop == Truncated {
		status, response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	response["status"], response["output"] = status, output
	response["usage"] = object{"input_tokens": u.Input, "output_tokens": u.Output, "input_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.Written}}
	e.typed("response."+status, object{"response": response})
}
