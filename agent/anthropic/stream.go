package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

// reply gathers a message from its events. The SDK's accumulator is not used,
// because it rewrites arguments that are not JSON, which the model must hear of.
type reply struct {
	out    *provider.Output
	before agent.Usage // of the requests that paused before this one
	uses   *useMeter

	blocks  []*block
	byIndex map[int64]*block
	reason  sdk.StopReason
	usage   counts
}

// counts are cumulative, and an event omits those that did not change.
type counts struct{ input, cacheRead, cacheWrite, longCacheWrite, output int64 }

type block struct {
	start     sdk.ContentBlockStartEventContentBlockUnion
	content   strings.Builder // text, thinking or arguments
	signature string
	citations []agent.Citation
	call      *provider.ShownCall
}

func (r *reply) read(stream *ssestream.Stream[sdk.MessageStreamEventUnion]) error {
	defer stream.Close()
	r.byIndex = map[int64]*block{}
	for r.out.Stop == "" && stream.Next() {
		if err := cmp.Or(r.add(stream.Current()), r.out.Err()); err != nil {
			return err
		}
	}
	if event, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return provider.StreamError([]byte(event.RawJSON()))
	}
	return stream.Err()
}

func (r *reply) add(event sdk.MessageStreamEventUnion) error {
	switch event.Type {
	case "message_start":
		u := event.Message.Usage
		r.out.Model = event.Message.Model
		r.count(counts{
			input: u.InputTokens, output: u.OutputTokens, cacheRead: u.CacheReadInputTokens,
			cacheWrite: u.CacheCreationInputTokens, longCacheWrite: u.CacheCreation.Ephemeral1hInputTokens,
		})
	case "content_block_start":
		return r.start(event.Index, event.ContentBlock)
	case "content_block_delta":
		b, d := r.byIndex[event.Index], event.Delta
		if b == nil {
			return fmt.Errorf("the stream continues block %d, which it never started", event.Index)
		}
		b.content.WriteString(d.Text + d.Thinking + d.PartialJSON)
		b.signature += d.Signature
		r.out.Reason(d.Thinking)
		r.out.Token(d.Text)
		b.call.Add(d.PartialJSON)
		if c := d.Citation; d.Type == "citations_delta" {
			b.citations = append(b.citations, agent.Citation{URL: c.URL, Title: cmp.Or(c.Title, c.DocumentTitle), Quote: c.CitedText})
		}
	case "message_delta":
		u := event.Usage
		r.reason = cmp.Or(event.Delta.StopReason, r.reason)
		r.count(counts{input: u.InputTokens, output: u.OutputTokens, cacheRead: u.CacheReadInputTokens, cacheWrite: u.CacheCreationInputTokens})
	case "message_stop":
		for _, b := range r.blocks {
			part := b.part()
			for _, c := range b.citations {
				c.End = len(part.Text)
				r.out.Cite(c)
			}
			r.out.Parts = append(r.out.Parts, part)
		}
		r.out.Stop = stopReason(r.reason)
	}
	return nil
}

func (r *reply) start(index int64, start sdk.ContentBlockStartEventContentBlockUnion) error {
	b := &block{start: start}
	r.blocks = append(r.blocks, b)
	r.byIndex[index] = b
	switch start.Type {
	case "text":
		r.out.Token(start.Text)
		for _, c := range start.Citations {
			b.citations = append(b.citations, agent.Citation{URL: c.URL, Title: cmp.Or(c.Title, c.DocumentTitle), Quote: c.CitedText})
		}
	case "thinking":
		r.out.BreakReasoning()
		r.out.Reason(start.Thinking)
	case "tool_use":
		b.call = r.out.ShowCall(start.ID, start.Name)
	case "server_tool_use", "mcp_tool_use":
		if err := r.uses.start(start.Name); err != nil {
			return err
		}
	}
	if strings.HasSuffix(start.Type, "_tool_result") {
		r.uses.end(start.Content.ErrorCode)
	}
	r.out.Usage.ProviderCalls = r.uses.made
	return nil
}

func (r *reply) count(latest counts) {
	old := r.usage
	c := counts{
		input:          cmp.Or(latest.input, old.input),
		cacheRead:      cmp.Or(latest.cacheRead, old.cacheRead),
		cacheWrite:     cmp.Or(latest.cacheWrite, old.cacheWrite),
		longCacheWrite: cmp.Or(latest.longCacheWrite, old.longCacheWrite),
		output:         cmp.Or(latest.output, old.output),
	}
	r.usage = c
	r.out.Usage = agent.Usage{
		InputTokens:          r.before.InputTokens + int(c.input+c.cacheRead+c.cacheWrite),
		OutputTokens:         r.before.OutputTokens + int(c.output),
		CachedTokens:         r.before.CachedTokens + int(c.cacheRead),
		CacheWriteTokens:     r.before.CacheWriteTokens + int(c.cacheWrite),
		LongCacheWriteTokens: r.before.LongCacheWriteTokens + int(c.longCacheWrite),
		ProviderCalls:        r.uses.made,
	}
}

func (b *block) part() provider.Part {
	start, content := b.start, b.content.String()
	switch {
	case start.Type == "text":
		return provider.Part{Text: start.Text + content}
	case start.Type == "tool_use":
		return provider.Part{Call: &agent.ToolCall{ID: start.ID, Name: start.Name, Arguments: cmp.Or(content, start.JSON.Input.Raw())}}
	case start.Type == "thinking":
		return provider.Part{Data: provider.JSON(sdk.NewThinkingBlock(start.Signature+b.signature, start.Thinking+content))}
	case start.Type == "redacted_thinking":
		return provider.Part{Data: provider.JSON(sdk.NewRedactedThinkingBlock(start.Data))}
	case strings.HasSuffix(start.Type, "_tool_use"):
		use := provider.ParseKeywords(json.RawMessage(start.RawJSON()))
		use["input"] = json.RawMessage(provider.Arguments(&agent.ToolCall{Arguments: cmp.Or(content, start.JSON.Input.Raw())}))
		return provider.Part{Data: provider.JSON(use)}
	case strings.HasSuffix(start.Type, "_tool_result"):
		return provider.Part{Data: start.RawJSON()}
	}
	return provider.Part{}
}

func stopReason(reason sdk.StopReason) agent.StopReason {
	switch reason {
	case "":
		return ""
	case sdk.StopReasonEndTurn, sdk.StopReasonStopSequence, sdk.StopReasonToolUse:
		return agent.StopEnd
	case sdk.StopReasonRefusal:
		return agent.StopRefused
	}
	// A token limit, a pause, or a reason that does not vouch for the reply.
	return agent.StopTruncated
}
