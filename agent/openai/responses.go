package openai

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// New returns a model that uses the Responses API. It asks OpenAI to store
// nothing: reasoning travels encrypted in [agent.Message.Opaque].
func New(c Config) (agent.Model, error) {
	e, options, err := c.connect(provider.API{
		Provider: "openai",
		Home:     "https://api.openai.com/v1",
		Env:      "OPENAI",
		Reserved: []string{
			"model", "input", "instructions", "tools", "tool_choice", "text.format", "max_output_tokens",
			"stream", "store", "include", "background", "previous_response_id", "conversation",
		},
		StaleReasoning: []string{"encrypted content", "of type 'reasoning'"},
	})
	if err != nil {
		return nil, err
	}
	service := responses.NewResponseService(options...)
	return e.NewModel(func(ctx context.Context, req agent.Request, out *provider.Output) error {
		stream := service.NewStreaming(ctx, responseParams(c.Model, req))
		defer stream.Close()
		for out.Stop == "" && stream.Next() {
			if err := readEvent(stream.Current(), out); err != nil {
				return err
			}
		}
		return streamError(stream.Err())
	}), nil
}

func responseParams(model string, req agent.Request) responses.ResponseNewParams {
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
	if req.ForceTool != "" {
		p.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: req.ForceTool}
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

func inputItems(m agent.Message) (items []responses.ResponseInputItemUnionParam) {
	for _, r := range m.Results {
		item := responses.ResponseInputItemParamOfFunctionCallOutput(resultText(r))
		item.OfFunctionCallOutput.CallID = param.NewOpt(r.CallID)
		items = append(items, item)
	}
	for _, part := range provider.Parts(m) {
		switch {
		case part.Call != nil:
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(provider.Arguments(part.Call), part.Call.ID, part.Call.Name))
		case part.Text != "":
			item := responses.ResponseInputItemParamOfMessage(part.Text, responses.EasyInputMessageRole(m.Role))
			_ = json.Unmarshal([]byte(part.Data), &item.OfMessage.Phase) // there may be none
			items = append(items, item)
		default:
			reasoning := param.Override[responses.ResponseReasoningItemParam](json.RawMessage(part.Data))
			items = append(items, responses.ResponseInputItemUnionParam{OfReasoning: &reasoning})
		}
	}
	return items
}

func readEvent(event responses.ResponseStreamEventUnion, out *provider.Output) error {
	switch event.Type {
	case "response.output_text.delta":
		return out.Token(event.Delta)
	case "response.output_item.done":
		out.Parts = append(out.Parts, itemPart(event.Item))
	case "response.completed", "response.incomplete", "response.failed":
		return readResponse(event.Type, event.Response, out)
	case "error":
		return provider.StreamError([]byte(event.RawJSON()))
	}
	return nil
}

func readResponse(event string, r responses.Response, out *provider.Output) error {
	// An item that was cut short, or that a proxy passed over, has no event of its own.
	if len(r.Output) > len(out.Parts) {
		out.Parts = nil
		for _, item := range r.Output {
			out.Parts = append(out.Parts, itemPart(item))
		}
	}
	out.Model = r.Model
	out.Usage = agent.Usage{
		InputTokens:  int(r.Usage.InputTokens),
		OutputTokens: int(r.Usage.OutputTokens),
		CachedTokens: int(r.Usage.InputTokensDetails.CachedTokens),
	}
	switch {
	case event == "response.failed":
		return provider.StreamError([]byte(r.Error.RawJSON()))
	case slices.ContainsFunc(r.Output, isRefusal), r.IncompleteDetails.Reason == "content_filter":
		out.Stop = agent.StopRefused
	case event == "response.incomplete", r.Status == responses.ResponseStatusIncomplete:
		out.Stop = agent.StopTruncated
	default:
		out.Stop = agent.StopEnd
	}
	return nil
}

func isRefusal(item responses.ResponseOutputItemUnion) bool {
	return slices.ContainsFunc(item.Content, func(c responses.ResponseOutputMessageContentUnion) bool { return c.Type == "refusal" })
}

func itemPart(item responses.ResponseOutputItemUnion) provider.Part {
	var part provider.Part
	switch item.Type {
	case "function_call":
		part.Call = &agent.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments.OfString}
	case "message":
		for _, c := range item.Content {
			part.Text += c.Text + c.Refusal
		}
		if part.Text != "" && item.Phase != "" {
			part.Data = provider.JSON(item.Phase)
		}
	case "reasoning":
		// Without its content an item is a reference to what was never stored.
		if item.EncryptedContent != "" {
			reasoning := provider.ParseKeywords(json.RawMessage(item.RawJSON()))
			delete(reasoning, "status") // refused as input
			part.Data = provider.JSON(reasoning)
		}
	}
	return part
}
