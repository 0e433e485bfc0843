package openai

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	sdk "github.com/openai/openai-go/v3"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

const formatWords = `response.?format|json.?schema|structured.outputs?|guided.decoding|grammar|json mode|response mime type`

var chatAPI = provider.API{
	Provider: "openai-compatible",
	Reserved: []string{
		"model", "messages", "tools", "tool_choice", "functions", "function_call", "response_format",
		"max_tokens", "max_completion_tokens", "n", "stream",
	},
	AnyCallID: true,
	CheckFile: checkChatFile,
	Refusals: []provider.Refusal{
		{Words: provider.Words(`reasoning_content.{0,40}(must be passed back|is missing)|missing .reasoning_content`), Quirk: provider.BlankReasoning, Lasting: true},
		{Words: provider.Words(`missing (a|its) thought_signature`), Quirk: provider.UnsignedCalls, Lasting: true},
		{Words: provider.Words(`reasoning(_content|_details)?\W.{0,40}(unsupported|not permitted)|extra_forbidden.{0,80}reasoning`), Quirk: provider.NoReasoning, Lasting: true},
		{Words: provider.Words(`use .max_completion_tokens`), Quirk: provider.CompletionTokens, Lasting: true},
		{Words: provider.Words(`stream_options`), Quirk: provider.NoUsageOption, Lasting: true},
		{Words: provider.Words(`response_format type is unavailable|does not support.{0,30}json_schema`), Quirk: provider.JSONMode, Lasting: true},
		{Words: provider.Words(`proto field is not repeating|unknown name \W*additionalProperties|cannot unmarshal array into .*type`), Quirk: provider.PlainSchemas, Lasting: true},
		{Words: provider.Words(formatWords), Quirk: provider.NoFormat},
	},
}

// NewCompatible returns a model that uses the Chat Completions API at
// c.BaseURL. It never takes a key from the environment.
func NewCompatible(c Config) (agent.Model, error) {
	e, options, err := c.connect(chatAPI, provider.StreamMiddleware)
	if err != nil {
		return nil, err
	}
	// The SDK's types are not used, since servers add to them and depart from them.
	client := sdk.Client{Options: options}
	return e.NewModel(0, func(ctx context.Context, req provider.Request, out *provider.Output) error {
		settings := map[string]any{}
		if req.Settings.Effort != "" {
			settings["reasoning_effort"] = req.Settings.Effort
		}
		body := json.RawMessage(provider.JSON(c.chatBody(req)))
		var res *http.Response
		if err := client.Post(ctx, "chat/completions", body, &res, extraOptions(e, req, settings)...); err != nil {
			return err
		}
		if err := readChat(res, out); err != nil {
			return err
		}
		// A gateway does not say for how long it wrote, which is as long as it was asked to.
		if req.Settings.Cache == agent.CacheLong {
			out.Usage.LongCacheWriteTokens = out.Usage.CacheWriteTokens
		}
		return checkNothingWasCut(req, out.Usage)
	}), nil
}

// object is a JSON object of a request. Messages have fields that only their server knows.
type object = map[string]any

func (c Config) chatBody(req provider.Request) object {
	body := object{"model": c.Model, "stream": true, "messages": c.chatMessages(req)}
	if !req.Quirks.Has(provider.NoUsageOption) {
		body["stream_options"] = object{"include_usage": true}
	}
	switch {
	case req.MaxTokens == 0:
	case c.MaxCompletionTokens || req.Quirks.Has(provider.CompletionTokens):
		body["max_completion_tokens"] = req.MaxTokens
	default:
		body["max_tokens"] = req.MaxTokens
	}
	var tools []object
	for _, t := range req.Tools {
		function := object{"name": t.Name, "parameters": provider.RootSchema(t.Schema)}
		if t.Description != "" {
			function["description"] = t.Description
		}
		tools = append(tools, object{"type": "function", "function": function})
	}
	if tools != nil {
		body["tools"] = tools
	}
	if req.ForceTool != "" {
		body["tool_choice"] = "required"
	}
	switch {
	case len(req.OutputSchema) == 0:
	case req.Quirks.Has(provider.JSONMode):
		body["response_format"] = object{"type": "json_object"}
	default:
		format := object{"name": outputName, "schema": provider.RootSchema(req.OutputSchema), "strict": isStrict(req.OutputSchema)}
		body["response_format"] = object{"type": "json_schema", "json_schema": format}
	}
	return body
}

func (c Config) chatMessages(req provider.Request) (messages []object) {
	if req.System != "" {
		messages = append(messages, object{"role": "system", "content": req.System})
	}
	for _, m := range req.Messages {
		switch m.Role {
		case agent.RoleUser:
			messages = append(messages, object{"role": "user", "content": userContent(m)})
		case agent.RoleAssistant:
			messages = append(messages, assistantMessage(m, req.Quirks))
		case agent.RoleTool:
			for _, r := range m.Results {
				text := resultText(r)
				if text == "" {
					text = "(no output)" // gateways to other formats refuse none
				}
				messages = append(messages, object{"role": "tool", "tool_call_id": r.CallID, "content": text})
			}
		}
	}
	// Other models cache by themselves. Claude must be told to, also through a gateway.
	if req.Cached() && strings.Contains(strings.ToLower(c.Model), "claude") {
		if req.System != "" {
			markForCache(messages[0], req.Settings.Cache)
		}
		markForCache(messages[len(messages)-1], req.Settings.Cache)
	}
	return messages
}

func markForCache(message object, cache agent.Cache) {
	control := object{"type": "ephemeral"}
	if cache == agent.CacheLong {
		control["ttl"] = "1h"
	}
	parts, isList := message["content"].([]object)
	if !isList {
		parts = []object{{"type": "text", "text": message["content"]}}
	}
	parts[len(parts)-1]["cache_control"] = control
	message["content"] = parts
}

// userContent returns a string if that will do, as some servers take nothing else.
func userContent(m agent.Message) any {
	if len(m.Files) == 0 {
		return m.Text
	}
	var parts []object
	for _, f := range m.Files {
		switch kind := provider.MediaType(f); {
		case provider.IsImage(f):
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": provider.Address(f)}})
		case kind == provider.PDF:
			parts = append(parts, object{"type": "file", "file": object{"filename": fileName(f), "file_data": provider.Address(f)}})
		default:
			parts = append(parts, object{"type": "input_audio", "input_audio": object{"format": audioFormats[kind], "data": provider.Base64(f)}})
		}
	}
	if !provider.Blank(m.Text) {
		parts = append(parts, object{"type": "text", "text": m.Text})
	}
	return parts
}

var audioFormats = map[string]string{"audio/wav": "wav", "audio/wave": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}

func checkChatFile(f agent.File) string {
	kind := provider.MediaType(f)
	switch {
	case provider.IsImage(f):
		return ""
	case f.URL != "":
		return "Chat Completions takes only an image by URL: give the file's Data"
	case kind == provider.PDF || audioFormats[kind] != "":
		return ""
	}
	return "Chat Completions takes text, PDF, WAV, MP3, PNG, JPEG, GIF and WebP"
}

func assistantMessage(m agent.Message, quirks provider.Quirk) object {
	msg := object{"role": "assistant"}
	var calls []object
	for _, part := range provider.Parts(m) {
		// Data holds the fields that the server added, to go back where they were.
		fields := msg
		if c := part.Call; c != nil {
			fields = object{"id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": provider.Arguments(c)}}
			calls = append(calls, fields)
		}
		for name, value := range provider.Members(json.RawMessage(part.Data)) {
			fields[name] = value
		}
	}
	// A think block goes back as part of the content, where it was.
	thinkBlock, _ := msg["content"].(json.RawMessage)
	if text := provider.Paragraphs(provider.Text(thinkBlock), m.Text); text != "" {
		msg["content"] = text
	}
	if quirks.Has(provider.BlankReasoning) && msg["reasoning_content"] == nil {
		msg["reasoning_content"] = " "
	}
	if calls == nil {
		return msg
	}
	if quirks.Has(provider.UnsignedCalls) && calls[0]["extra_content"] == nil {
		// This is the value that Google documents for a call that another model made.
		calls[0]["extra_content"] = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}
	}
	msg["tool_calls"] = calls
	return msg
}

// checkNothingWasCut finds out a server, such as Ollama, that cuts a prompt down to
// its window without a word. It then counts about a power of two, and far fewer
// tokens than the prompt has words.
func checkNothingWasCut(req provider.Request, usage agent.Usage) error {
	const leastWindow, margin = 2048, 8
	window := leastWindow
	for window < usage.InputTokens-margin && window < 1<<30 {
		window *= 2
	}
	if usage.InputTokens < window-margin {
		return nil
	}
	words := len(strings.Fields(req.System))
	for _, m := range req.Messages {
		words += len(strings.Fields(m.Text))
		for _, r := range m.Results {
			words += len(strings.Fields(r.Text))
		}
	}
	if words < window+window/4 {
		return nil
	}
	return &agent.ModelError{
		Message: "the server cut the prompt down to its context window; give the model a larger one",
		Cause:   &agent.OverflowError{Limit: window},
	}
}
