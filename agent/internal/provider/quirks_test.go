package provider_test

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/internal/modeltest"
)

var responses, compatible, messages = adapters[0], adapters[1], adapters[2]

func replace(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestStopReasons(t *testing.T) {
	for _, c := range []struct {
		adapter  adapter
		from, to string
		want     agent.StopReason
	}{
		{responses, "max_output_tokens", "content_filter", agent.StopRefused},
		{compatible, "length", "content_filter", agent.StopRefused},
		{compatible, "length", "abort", agent.StopTruncated},
		{compatible, "length", "eos", agent.StopEnd},
		{messages, "max_tokens", "model_context_window_exceeded", agent.StopTruncated},
		{messages, "max_tokens", "something_new", agent.StopTruncated},
		{messages, "max_tokens", "stop_sequence", agent.StopEnd},
	} {
		model, _ := c.adapter.start(t, always(modeltest.Reply{Text: "Hi", Stop: modeltest.Truncated, Rewrite: replace(c.from, c.to)}))
		equal(t, c.adapter.name+" "+c.to, c.want, generate(t, model, ask()).Stop)
	}
}

func TestTokenLimitField(t *testing.T) {
	server := modeltest.Start(always(modeltest.Reply{Text: "Hi"}))
	defer server.Close()
	for completion, field := range map[bool]string{false: `"max_tokens":9`, true: `"max_completion_tokens":9`} {
		model, err := openai.NewCompatible(openai.Config{Model: "m", BaseURL: server.BaseURL(modeltest.Chat), MaxCompletionTokens: completion})
		if err != nil {
			t.Fatal(err)
		}
		generate(t, model, agent.Request{Messages: ask().Messages, MaxTokens: 9})
		equal(t, field, true, strings.Contains(lastRequest(server).Body, field))
	}
}

func TestResponsesStoresNothingAndKeepsThePhase(t *testing.T) {
	model, server := responses.start(t, always(busy))
	msg := generate(t, model, ask()).Message
	generate(t, model, ask(msg, answers(msg)))
	for _, want := range []string{`"store":false`, `"phase":"commentary"`} {
		equal(t, want, true, strings.Contains(lastRequest(server).Body, want))
	}
}

func TestResponsesDropsReasoningOfAnotherAccount(t *testing.T) {
	scripted := busy
	scripted.Rewrite = replace(`"encrypted_content":"`, `"encrypted_content":"other`)
	model, server := responses.start(t, always(scripted))
	msg := generate(t, model, ask()).Message
	generate(t, model, ask(msg, answers(msg)))
	equal(t, "turn", modeltest.Message{Role: "assistant", Text: busy.Text, Calls: busy.Calls}, lastRequest(server).Messages[1])
}

func TestThinkingModelIsAskedWhenItCannotBeForced(t *testing.T) {
	model, server := messages.start(t, always(busy), func(c *config) { c.Extra = map[string]any{"thinking.type": "adaptive"} })
	req := ask()
	req.ForceTool = "web.search"
	equal(t, "message", agent.Message{Role: agent.RoleAssistant, Text: busy.Text, Reasoning: "Two sear", Calls: busyCalls}, generate(t, model, req).Message)
	equal(t, "instruction", "Reply by calling the web__search tool.", lastRequest(server).Last().Text)
}

func TestResponsesReadsItemsThatHadNoEvent(t *testing.T) {
	scripted := busy
	scripted.Rewrite = replace("response.output_item.done", "response.other")
	model, _ := responses.start(t, always(scripted))
	equal(t, "calls", busyCalls, generate(t, model, ask()).Message.Calls)
}

func TestResponsesKeepsWhatOnlyTheDeltasHeld(t *testing.T) {
	scripted := modeltest.Reply{Text: "Looking it up", Calls: []modeltest.Call{{ID: "a", Name: "web__search", Arguments: `{"a":1234567}`}}}
	scripted.Rewrite = replace("Looking it up", "", `{\"a\":1234567}`, "")
	model, _ := responses.start(t, always(scripted))
	want := agent.Message{Role: agent.RoleAssistant, Text: scripted.Text, Calls: []agent.ToolCall{{ID: "a", Name: "web.search", Arguments: `{"a":1234567}`}}}
	equal(t, "message", want, generate(t, model, ask()).Message)
}
