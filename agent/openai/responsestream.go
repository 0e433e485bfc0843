package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/provider"
)

type outputItem = responses.ResponseOutputItemUnion

// responseReply gathers a reply from its events.
type responseReply struct {
	out      *provider.Output
	items    []outputItem
	calls    map[string]*provider.ShownCall // by the ID of their item
	text     strings.Builder                // as it was streamed
	reasoned bool                           // readable reasoning has been streamed
}

func readResponses(stream *ssestream.Stream[responses.ResponseStreamEventUnion], out *provider.Output) error {
	defer stream.Close()
	r := &responseReply{out: out, calls: map[string]*provider.ShownCall{}}
	for out.Stop == "" && stream.Next() {
		if err := cmp.Or(r.add(stream.Current()), out.Err()); err != nil {
			return err
		}
	}
	if event, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		return provider.StreamError(event.Event.Data)
	}
	return stream.Err()
}

func (r *responseReply) add(event responses.ResponseStreamEventUnion) error {
	switch event.Type {
	case "response.output_text.delta":
		r.text.WriteString(event.Delta)
		r.out.Token(event.Delta)
	case "response.reasoning_summary_part.added":
		r.out.BreakReasoning()
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		r.reasoned = true
		r.out.Reason(event.Delta)
	case "response.output_item.added":
		if item := event.Item; item.Type == "function_call" && item.Name != "" {
			r.calls[item.ID] = r.out.ShowCall(item.CallID, item.Name)
		}
	case "response.function_call_arguments.delta":
		r.calls[event.ItemID].Add(event.Delta)
	case "response.output_item.done":
		r.items = append(r.items, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		return r.end(event.Type, event.Response)
	case "error":
		return provider.StreamError([]byte(event.RawJSON()))
	}
	return nil
}

func (r *responseReply) end(event string, response responses.Response) error {
	// An item that was cut short, or that a proxy passed over, has no event of its own.
	if len(response.Output) > len(r.items) {
		r.items = response.Output
	}
	out, input := r.out, response.Usage.InputTokensDetails
	out.Model = response.Model
	out.Usage = agent.Usage{
		InputTokens:          int(response.Usage.InputTokens),
		OutputTokens:         int(response.Usage.OutputTokens),
		CachedTokens:         int(input.CachedTokens),
		CacheWriteTokens:     int(input.CacheWriteTokens),
		LongCacheWriteTokens: int(input.CacheWriteTokensDetails.Ttl12hTokens),
	}
	for _, item := range r.items {
		if err := r.addItem(item); err != nil {
			return err
		}
	}
	// Some proxies stream the text, and leave it out of the items.
	if !slices.ContainsFunc(out.Parts, func(p provider.Part) bool { return p.Text != "" }) {
		out.Parts = append(out.Parts, provider.Part{Text: r.text.String()})
	}
	switch {
	case event == "response.failed", response.Status == responses.ResponseStatusFailed:
		return provider.StreamError([]byte(response.Error.RawJSON()))
	case slices.ContainsFunc(r.items, isRefusal), response.IncompleteDetails.Reason == "content_filter":
		out.Stop = agent.StopRefused
	case event == "response.incomplete", response.Status == responses.ResponseStatusIncomplete:
		out.Stop = agent.StopTruncated
	default:
		out.Stop = agent.StopEnd
	}
	return nil
}

func isRefusal(item outputItem) bool {
	return slices.ContainsFunc(item.Content, func(c responses.ResponseOutputMessageContentUnion) bool { return c.Type == "refusal" })
}

func (r *responseReply) addItem(item outputItem) error {
	var part provider.Part
	switch item.Type {
	case "function_call":
		part.Call = &agent.ToolCall{ID: item.CallID, Name: item.Name, Arguments: cmp.Or(item.Arguments.OfString, r.calls[item.ID].Arguments())}
	case "message":
		for _, c := range item.Content {
			for _, a := range c.Annotations {
				if a.Type == "file_path" { // a file that the model has made, and no source
					continue
				}
				start, end := len(part.Text)+byteOffset(c.Text, a.StartIndex), len(part.Text)+byteOffset(c.Text, a.EndIndex)
				r.out.Cite(agent.Citation{URL: a.URL, Title: cmp.Or(a.Title, a.Filename), Start: start, End: max(start, end)})
			}
			part.Text += c.Text + c.Refusal
		}
		if part.Text != "" && item.Phase != "" {
			part.Data = provider.JSON(item.Phase)
		}
	case "reasoning":
		part.Data = r.reasoningData(item)
	case "web_search_call", "file_search_call", "code_interpreter_call", "mcp_call":
		r.out.Usage.ProviderCalls++
		part.Data = item.RawJSON()
	default:
		// To pass over a call would make the reply look like a finished answer.
		if strings.HasSuffix(item.Type, "_call") || strings.HasSuffix(item.Type, "_request") {
			return fmt.Errorf("the reply holds a %s, which this adapter cannot handle: remove that tool from ProviderTools", item.Type)
		}
	}
	r.out.Parts = append(r.out.Parts, part)
	return nil
}

// byteOffset returns where the character of that number begins in text.
func byteOffset(text string, number int64) int {
	for offset := range text {
		if number <= 0 {
			return offset
		}
		number--
	}
	return len(text)
}

// reasoningData returns a reasoning item as it must be sent back.
func (r *responseReply) reasoningData(item outputItem) string {
	if !r.reasoned {
		for _, summary := range item.Summary {
			r.out.BreakReasoning()
			r.out.Reason(summary.Text)
		}
	}
	// Without its content an item is a reference to what was never stored.
	if item.EncryptedContent == "" && len(item.Content) == 0 {
		return ""
	}
	reasoning := provider.ParseKeywords(json.RawMessage(item.RawJSON()))
	delete(reasoning, "status") // refused as input
	return provider.JSON(reasoning)
}
