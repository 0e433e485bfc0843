package openai

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

var responsesAPI = provider.API{
	Provider: "openai",
	Home:     home,
	Env:      envPrefix,
	Reserved: []string{
		"model", "input", "instructions", "tools", "tool_choice", "text.format", "max_output_tokens",
		"stream", "store", "include", "background", "previous_response_id", "conversation",
	},
	CheckFile: checkResponsesFile,
	Refusals: []provider.Refusal{
		{Words: provider.Words(`reasoning.summar`), Quirk: provider.NoSummary, Lasting: true},
		{Words: provider.Words(`text\.format|` + formatWords), Quirk: provider.NoFormat},
	},
}

// New returns a model that uses the Responses API. It asks OpenAI to store
// nothing: reasoning travels encrypted in [agent.Message.Opaque].
func New(c Config) (agent.Model, error) {
	e, options, err := c.connect(responsesAPI, provider.StreamMiddleware)
	if err != nil {
		return nil, err
	}
	service := responses.NewResponseService(options...)
	return e.NewModel(0, func(ctx context.Context, req provider.Request, out *provider.Output) error {
		stream := service.NewStreaming(ctx, responseParams(c.Model, req), extraOptions(e, req, responseSettings(req))...)
		if err := readResponses(stream, out); err != nil {
			return err
		}
		// llama.cpp reports a reply that reached the limit as completed.
		if !req.Direct && out.Stop == agent.StopEnd && req.MaxTokens > 0 && out.Usage.OutputTokens >= req.MaxTokens {
			out.Stop = agent.StopTruncated
		}
		return nil
	}), nil
}

// WebSearch returns OpenAI's own web search, for [agent.Settings.ProviderTools].
func WebSearch(maxUses int) agent.ProviderTool {
	return agent.ProviderTool{Definition: json.RawMessage(`{"type":"web_search"}`), MaxUses: maxUses}
}

func responseSettings(req provider.Request) map[string]any {
	settings := map[string]any{}
	if req.Settings.Effort != "" {
		settings["reasoning.effort"] = req.Settings.Effort
	}
	if req.Settings.ShowReasoning && !req.Quirks.Has(provider.NoSummary) {
		settings["reasoning.summary"] = "auto"
	}
	if uses := req.Settings.MaxProviderCalls(); uses > 0 {
		settings["max_tool_calls"] = uses
	}
	// OpenAI caches unless it is told otherwise.
	switch req.Settings.Cache {
	case agent.CacheOff:
		settings["prompt_cache_options.mode"] = "explicit"
	case agent.CacheLong:
		settings["prompt_cache_options.ttl"] = "12h"
	}
	return settings
}

func responseParams(model string, req provider.Request) responses.ResponseNewParams {
	p := responses.ResponseNewParams{
		Model:           model,
		Instructions:    optional(req.System),
		MaxOutputTokens: optional(int64(req.MaxTokens)),
		Store:           param.NewOpt(false),
		Include:         []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	for _, m := range req.Messages {
		p.Input.OfInputItemList = append(p.Input.OfInputItemList, inputItems(m)...)
	}
	for _, t := range req.Tools {
		p.Tools = append(p.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name:        t.Name,
			Description: optional(t.Description),
			Parameters:  provider.RootSchema(t.Schema),
			Strict:      param.NewOpt(false), // the default would make optional arguments required
		}})
	}
	for _, t := range req.Settings.ProviderTools {
		p.Tools = append(p.Tools, param.Override[responses.ToolUnionParam](t.Definition))
	}
	switch {
	case req.ForceTool != "" && req.Direct:
		p.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: req.ForceTool}
	case req.ForceTool != "":
		p.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsRequired)
	}
	if len(req.OutputSchema) > 0 {
		p.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{
			Name:   outputName,
			Schema: provider.RootSchema(req.OutputSchema),
			Strict: param.NewOpt(isStrict(req.OutputSchema)),
		}
	}
	return p
}

type inputItem = responses.ResponseInputItemUnionParam

func rawItem(item string) inputItem { return param.Override[inputItem](json.RawMessage(item)) }

func inputItems(m agent.Message) (items []inputItem) {
	if m.Role == agent.RoleUser {
		return []inputItem{rawItem(provider.JSON(object{"type": "message", "role": "user", "content": inputContent(m.Text, m.Files)}))}
	}
	for _, r := range m.Results {
		result := object{"type": "function_call_output", "call_id": r.CallID, "output": inputContent(resultText(r), r.Files)}
		items = append(items, rawItem(provider.JSON(result)))
	}
	for _, part := range provider.Parts(m) {
		switch {
		case part.Call != nil:
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(provider.Arguments(part.Call), part.Call.ID, part.Call.Name))
		case part.Text != "":
			item := responses.ResponseInputItemParamOfMessage(part.Text, responses.EasyInputMessageRoleAssistant)
			item.OfMessage.Type = responses.EasyInputMessageTypeMessage // optional only at OpenAI
			item.OfMessage.Phase = responses.EasyInputMessagePhase(provider.Text(json.RawMessage(part.Data)))
			items = append(items, item)
		default:
			items = append(items, rawItem(part.Data))
		}
	}
	return items
}

// inputContent returns a string if that will do, and otherwise a list of parts.
func inputContent(text string, files []agent.File) any {
	if len(files) == 0 {
		return text
	}
	var parts []object
	for _, f := range files {
		switch {
		case provider.IsImage(f):
			parts = append(parts, object{"type": "input_image", "image_url": provider.Address(f), "detail": "auto"})
		case f.URL != "":
			parts = append(parts, object{"type": "input_file", "file_url": f.URL})
		default:
			parts = append(parts, object{"type": "input_file", "filename": fileName(f), "file_data": provider.Address(f)})
		}
	}
	if !provider.Blank(text) {
		parts = append(parts, object{"type": "input_text", "text": text})
	}
	return parts
}

// checkResponsesFile lets any document through, as the kinds that OpenAI reads keep growing.
func checkResponsesFile(f agent.File) string {
	family, _, _ := strings.Cut(provider.MediaType(f), "/")
	if provider.IsImage(f) || family == "application" || family == "text" {
		return ""
	}
	return "the Responses API takes text, documents, PNG, JPEG, GIF and WebP"
}

// optional leaves a zero value out of the request.
func optional[T comparable](v T) (opt param.Opt[T]) {
	var zero T
	if v == zero {
		return opt
	}
	return param.NewOpt(v)
}
