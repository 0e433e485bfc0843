package openai

import (
	"context"
	"encoding/json"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// NewCompatible returns a model that uses the Chat Completions API at
// c.BaseURL. It never takes a key from the environment.
func NewCompatible(c Config) (agent.Model, error) {
	e, options, err := c.connect(provider.API{
		Provider: "openai-compatible",
		Reserved: []string{
			"model", "messages", "tools", "tool_choice", "functions", "function_call", "response_format",
			"max_tokens", "max_completion_tokens", "n", "stream",
		},
		AnyCallID: true,
	})
	if err != nil {
		return nil, err
	}
	service := sdk.NewChatCompletionService(options...)
	return e.NewModel(func(ctx context.Context, req agent.Request, out *provider.Output) error {
		var reply chatReply
		stream := service.NewStreaming(ctx, c.chatParams(req), option.WithMiddleware(reply.watch))
		defer stream.Close()
		for stream.Next() {
			if err := reply.add(stream.Current(), out); err != nil {
				return err
			}
		}
		if err := stream.Err(); err != nil {
			return streamError(err)
		}
		out.Parts, out.Stop = reply.parts(), reply.stop()
		return nil
	}), nil
}

func (c Config) chatParams(req agent.Request) sdk.ChatCompletionNewParams {
	p := sdk.ChatCompletionNewParams{
		Model:         c.Model,
		StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: param.NewOpt(true)},
	}
	if limit := optional(int64(req.MaxTokens)); c.MaxCompletionTokens {
		p.MaxCompletionTokens = limit
	} else {
		p.MaxTokens = limit
	}
	if req.System != "" {
		p.Messages = append(p.Messages, sdk.SystemMessage(req.System))
	}
	for _, m := range req.Messages {
		switch m.Role {
		case agent.RoleUser:
			p.Messages = append(p.Messages, sdk.UserMessage(m.Text))
		case agent.RoleAssistant:
			p.Messages = append(p.Messages, assistantMessage(m))
		case agent.RoleTool:
			for _, r := range m.Results {
				p.Messages = append(p.Messages, sdk.ToolMessage(resultText(r), r.CallID))
			}
		}
	}
	for _, t := range req.Tools {
		p.Tools = append(p.Tools, sdk.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: t.Name, Description: optional(t.Description), Parameters: provider.RootSchema(t.Schema),
		}))
	}
	if req.ForceTool != "" {
		p.ToolChoice = sdk.ToolChoiceOptionFunctionToolChoice(sdk.ChatCompletionNamedToolChoiceFunctionParam{Name: req.ForceTool})
	}
	if len(req.OutputSchema) > 0 {
		p.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{
			Name: outputName, Schema: provider.RootSchema(req.OutputSchema), Strict: param.NewOpt(isStrict(req.OutputSchema)),
		}}
	}
	return p
}

func assistantMessage(m agent.Message) sdk.ChatCompletionMessageParamUnion {
	var msg sdk.ChatCompletionAssistantMessageParam
	if m.Text != "" || len(m.Calls) == 0 {
		msg.Content.OfString = param.NewOpt(m.Text)
	}
	for _, part := range provider.Parts(m) {
		// Data holds the fields that the server added, to go back where they were.
		added := provider.ParseKeywords(json.RawMessage(part.Data)).Map()
		if part.Call != nil {
			call := &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID:       part.Call.ID,
				Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: part.Call.Name, Arguments: provider.Arguments(part.Call)},
			}
			call.SetExtraFields(added)
			msg.ToolCalls = append(msg.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: call})
		} else if len(added) > 0 {
			msg.SetExtraFields(added)
		}
	}
	return sdk.ChatCompletionMessageParamUnion{OfAssistant: &msg}
}
