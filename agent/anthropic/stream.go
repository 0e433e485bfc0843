package anthropic

import (
	"cmp"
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
	blocks []*block
	reason sdk.StopReason
	// The counts are cumulative, and an event omits those that did not change.
	input, cacheRead, cacheWrite, output int64
}

type block struct {
	start     sdk.ContentBlockStartEventContentBlockUnion
	content   strings.Builder // text, thinking or arguments
	signature string
}

func readStream(stream *ssestream.Stream[sdk.MessageStreamEventUnion], out *provider.Output) error {
	defer stream.Close()
	var r reply
	for out.Stop == "" && stream.Next() {
		if err := r.add(stream.Current(), out); err != nil {
			return err
		}
	}
	if event, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return provider.StreamError([]byte(event.RawJSON()))
	}
	return stream.Err()
}

func (r *reply) add(event sdk.MessageStreamEventUnion, out *provider.Output) error {
	switch event.Type {
	case "message_start":
		u := event.Message.Usage
		out.Model = event.Message.Model
		out.Usage = r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens)
	case "content_block_start":
		r.blocks = append(r.blocks, &block{start: event.ContentBlock})
		return out.Token(event.ContentBlock.Text)
	case "content_block_delta":
		if event.Index < 0 || event.Index >= int64(len(r.blocks)) {
			return fmt.Errorf("the stream continues block %d, which it never started", event.Index)
		}
		b, d := r.blocks[event.Index], event.Delta
		b.content.WriteString(d.Text + d.Thinking + d.PartialJSON)
		b.signature += d.Signature
		return out.Token(d.Text)
	case "message_delta":
		u := event.Usage
		r.reason = cmp.Or(event.Delta.StopReason, r.reason)
		out.Usage = r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens)
	case "message_stop":
		for _, b := range r.blocks {
			out.Parts = append(out.Parts, b.part())
		}
		out.Stop = stopReason(r.reason)
	}
	return nil
}

func (r *reply) count(input, cacheRead, cacheWrite, output int64) agent.Usage {
	r.input, r.output = cmp.Or(input, r.input), cmp.Or(output, r.output)
	r.cacheRead, r.cacheWrite = cmp.Or(cacheRead, r.cacheRead), cmp.Or(cacheWrite, r.cacheWrite)
	return agent.Usage{InputTokens: int(r.input + r.cacheRead + r.cacheWrite), OutputTokens: int(r.output), CachedTokens: int(r.cacheRead)}
}

func (b *block) part() provider.Part {
	switch start, content := b.start, b.content.String(); start.Type {
	case "text":
		return provider.Part{Text: start.Text + content}
	case "tool_use":
		return provider.Part{Call: &agent.ToolCall{ID: start.ID, Name: start.Name, Arguments: cmp.Or(content, start.JSON.Input.Raw())}}
	case "thinking":
		return provider.Part{Data: provider.JSON(sdk.NewThinkingBlock(start.Signature+b.signature, start.Thinking+content))}
	case "redacted_thinking":
		return provider.Part{Data: provider.JSON(sdk.NewRedactedThinkingBlock(start.Data))}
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
	// A token limit, or a reason that does not vouch for the reply. That includes
	// pause_turn, which needs server tools, and those are never offered.
	return agent.StopTruncated
}
