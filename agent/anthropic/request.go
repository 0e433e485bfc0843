package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

const defaultMaxTokens = 16384

func messageParams(model string, req agent.Request) sdk.MessageNewParams {
	p := sdk.MessageNewParams{
		Model:     model,
		MaxTokens: int64(cmp.Or(req.MaxTokens, defaultMaxTokens)),
		Messages:  turns(req.Messages),
	}
	if !blank(req.System) {
		p.System = append(p.System, sdk.TextBlockParam{Text: req.System})
	}
	for _, t := range req.Tools {
		tool := &sdk.ToolParam{Name: t.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](provider.RootSchema(t.Schema))}
		if t.Description != "" {
			tool.Description = param.NewOpt(t.Description)
		}
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: tool})
	}
	if req.ForceTool != "" {
		p.ToolChoice = sdk.ToolChoiceParamOfTool(req.ForceTool)
	}
	if len(req.OutputSchema) > 0 {
		if schema, ok := enforceable(req.OutputSchema); ok {
			p.OutputConfig.Format.Schema = schema.Map()
		} else {
			p.System = append(p.System, sdk.TextBlockParam{
				Text: "Give your final answer as bare JSON, with no code fence or comment, that satisfies this JSON Schema: " + string(req.OutputSchema),
			})
		}
	}
	return p
}

// turns joins the messages between two of the assistant's, because the results
// of its calls must share one. It leaves out empty messages, which are refused.
func turns(messages []agent.Message) (turns []sdk.MessageParam) {
	var user []sdk.ContentBlockParamUnion
	for _, m := range messages {
		switch blocks := contentBlocks(m); {
		case m.Role != agent.RoleAssistant:
			user = append(user, blocks...)
		case len(blocks) > 0:
			if len(user) > 0 {
				turns, user = append(turns, sdk.NewUserMessage(user...)), nil
			}
			turns = append(turns, sdk.NewAssistantMessage(blocks...))
		}
	}
	return append(turns, sdk.NewUserMessage(user...))
}

func contentBlocks(m agent.Message) (blocks []sdk.ContentBlockParamUnion) {
	for _, r := range m.Results {
		if r.IsError && blank(r.Text) {
			r.Text = "Error" // a failure must have content
		}
		block := sdk.NewToolResultBlock(r.CallID, r.Text, r.IsError)
		if blank(r.Text) {
			block.OfToolResult.Content = nil
		}
		blocks = append(blocks, block)
	}
	for _, part := range provider.Parts(m) {
		switch {
		case part.Call != nil:
			blocks = append(blocks, sdk.NewToolUseBlock(part.Call.ID, json.RawMessage(provider.Arguments(part.Call)), part.Call.Name))
		case part.Data != "":
			blocks = append(blocks, param.Override[sdk.ContentBlockParamUnion](json.RawMessage(part.Data)))
		case !blank(part.Text):
			blocks = append(blocks, sdk.NewTextBlock(part.Text))
		}
	}
	return blocks
}

// blank text is refused as a block, although models write it.
func blank(text string) bool { return strings.TrimSpace(text) == "" }
