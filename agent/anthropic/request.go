package anthropic

import (
	"encoding/json"
	"slices"
	"strconv"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// params translates req. If its reply has paused, out is the reply so far, and uses
// counts the uses of Anthropic's tools in that, by name.
func (s sender) params(req provider.Request, out *provider.Output, uses map[string]int) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: s.endpoint.Model, MaxTokens: int64(req.MaxTokens)}
	if !provider.Blank(req.System) {
		p.System = []sdk.TextBlockParam{{Text: req.System}}
	}
	for _, t := range req.Tools {
		tool := &sdk.ToolParam{Name: t.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](provider.RootSchema(t.Schema))}
		if t.Description != "" {
			tool.Description = param.NewOpt(t.Description)
		}
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: tool})
	}
	turns := turnsOf(req.Messages)
	if req.Cached() && !s.extraSets(req, "cache_control") {
		markForCache(&p, turns, req.Settings.Cache)
	}
	for _, t := range turns {
		if t.user {
			p.Messages = append(p.Messages, sdk.NewUserMessage(t.blocks...))
		} else {
			p.Messages = append(p.Messages, sdk.NewAssistantMessage(t.blocks...))
		}
	}
	for _, t := range req.Settings.ProviderTools {
		p.Tools = append(p.Tools, providerTool(t, uses))
	}
	if req.ForceTool != "" {
		p.ToolChoice = sdk.ToolChoiceParamOfTool(req.ForceTool)
	}
	if len(req.OutputSchema) > 0 {
		p.OutputConfig.Format.Schema = outputFormat(req.OutputSchema).Map()
	}
	if len(out.Parts) > 0 {
		p.Messages = append(p.Messages, sdk.NewAssistantMessage(assistantBlocks(out.Parts)...))
		if out.Usage.ProviderCalls >= req.Settings.MaxProviderCalls() {
			p.ToolChoice.OfNone = &sdk.ToolChoiceNoneParam{}
		}
	}
	return p
}

func providerTool(t agent.ProviderTool, uses map[string]int) sdk.ToolUnionParam {
	definition := provider.ParseKeywords(t.Definition)
	// The limit cannot be zero.
	if limitsItself(provider.Text(definition["type"])) {
		left := t.Uses() - uses[provider.Text(definition["name"])]
		definition["max_uses"] = json.RawMessage(strconv.Itoa(max(left, 1)))
	}
	return param.Override[sdk.ToolUnionParam](json.RawMessage(provider.JSON(definition)))
}

// markForCache marks the end of what all conversations of an agent share, and the
// last two user turns. The last is where the next request will read. The one before
// is where this one does, which may be further back than Anthropic looks by itself.
// Marks go on blocks, as not every cloud takes one on the request.
func markForCache(p *sdk.MessageNewParams, turns []turn, cache agent.Cache) {
	mark := sdk.NewCacheControlEphemeralParam()
	if cache == agent.CacheLong {
		mark.TTL = sdk.CacheControlEphemeralTTLTTL1h
	}
	if len(p.System) > 0 {
		p.System[0].CacheControl = mark
	} else if len(p.Tools) > 0 {
		p.Tools[len(p.Tools)-1].OfTool.CacheControl = mark
	}
	marked := 0
	for _, t := range slices.Backward(turns) {
		if t.user && marked < 2 {
			*t.blocks[len(t.blocks)-1].GetCacheControl() = mark
			marked++
		}
	}
}

type turn struct {
	user   bool
	blocks []sdk.ContentBlockParamUnion
}

// turnsOf joins the messages between two of the assistant's, because the results
// of its calls must share one.
func turnsOf(messages []agent.Message) (turns []turn) {
	for _, m := range messages {
		last := len(turns) - 1
		switch {
		case m.Role == agent.RoleAssistant:
			turns = append(turns, turn{blocks: assistantBlocks(provider.Parts(m))})
		case last >= 0 && turns[last].user:
			turns[last].blocks = append(turns[last].blocks, userBlocks(m)...)
		default:
			turns = append(turns, turn{user: true, blocks: userBlocks(m)})
		}
	}
	return turns
}

func userBlocks(m agent.Message) (blocks []sdk.ContentBlockParamUnion) {
	for _, r := range m.Results {
		blocks = append(blocks, resultBlock(r))
	}
	for _, f := range m.Files {
		blocks = append(blocks, fileBlock(f))
	}
	if !provider.Blank(m.Text) {
		blocks = append(blocks, sdk.NewTextBlock(m.Text))
	}
	return blocks
}

func resultBlock(r agent.ToolResult) sdk.ContentBlockParamUnion {
	if r.IsError && provider.Blank(r.Text) {
		r.Text = "Error" // a failure must have content
	}
	block := sdk.NewToolResultBlock(r.CallID, r.Text, r.IsError)
	result := block.OfToolResult
	if provider.Blank(r.Text) {
		result.Content = nil
	}
	for _, f := range r.Files {
		file := fileBlock(f)
		result.Content = append(result.Content, sdk.ToolResultBlockParamContentUnion{OfImage: file.OfImage, OfDocument: file.OfDocument})
	}
	return block
}

func fileBlock(f agent.File) sdk.ContentBlockParamUnion {
	switch {
	case provider.IsImage(f) && f.URL != "":
		return sdk.NewImageBlock(sdk.URLImageSourceParam{URL: f.URL})
	case provider.IsImage(f):
		return sdk.NewImageBlockBase64(provider.MediaType(f), provider.Base64(f))
	}
	block := sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: provider.Base64(f)})
	if f.URL != "" {
		block = sdk.NewDocumentBlock(sdk.URLPDFSourceParam{URL: f.URL})
	}
	if f.Name != "" {
		block.OfDocument.Title = param.NewOpt(f.Name)
	}
	return block
}

func checkFile(f agent.File) string {
	if provider.IsImage(f) || provider.MediaType(f) == provider.PDF {
		return ""
	}
	return "the Messages API takes PDF, PNG, JPEG, GIF and WebP, and text that is given as Data"
}

func assistantBlocks(parts []provider.Part) (blocks []sdk.ContentBlockParamUnion) {
	for _, part := range parts {
		switch {
		case part.Call != nil:
			blocks = append(blocks, sdk.NewToolUseBlock(part.Call.ID, json.RawMessage(provider.Arguments(part.Call)), part.Call.Name))
		case part.Data != "":
			blocks = append(blocks, param.Override[sdk.ContentBlockParamUnion](json.RawMessage(part.Data)))
		case !provider.Blank(part.Text):
			blocks = append(blocks, sdk.NewTextBlock(part.Text))
		}
	}
	return blocks
}
