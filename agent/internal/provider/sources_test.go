package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/internal/modeltest"
)

// blocks returns a reply of Anthropic's. Each block is its start, and then a delta on each further line.
func blocks(all ...string) script {
	var stream strings.Builder
	event := func(kind, fields string) {
		fmt.Fprintf(&stream, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields)
	}
	event("message_start", `,"message":{"usage":{"input_tokens":10}}`)
	for i, block := range all {
		lines := strings.Split(block, "\n")
		event("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, i, lines[0]))
		for _, delta := range lines[1:] {
			event("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, i, delta))
		}
	}
	event("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":5}`)
	event("message_stop", "")
	return always(modeltest.Reply{Text: "unused", Rewrite: func(string) string { return stream.String() }})
}

func TestCitationsAreExposed(t *testing.T) {
	const url = "https://example.com/tides"
	annotation := `{"type":"url_citation","url":"` + url + `","title":"Tides","start_index":7,"end_index":15}`
	for _, c := range []struct {
		adapter adapter
		script  script
		want    agent.Citation
	}{
		{messages, blocks(`{"type":"text","text":"Marée: "}`, `{"type":"text","text":"","citations":[]}
{"type":"citations_delta","citation":{"type":"web_search_result_location","url":"`+url+`","title":"Tides","cited_text":"It pulls."}}
{"type":"text_delta","text":"the moon"}`), agent.Citation{URL: url, Title: "Tides", Quote: "It pulls.", Start: 8, End: 16}},
		{responses, always(modeltest.Reply{Text: "Marée: the moon", Rewrite: replace(`"type":"output_text"`, `"type":"output_text","annotations":[`+annotation+`]`)}),
			agent.Citation{URL: url, Title: "Tides", Start: 8, End: 16}},
		{compatible, always(modeltest.Reply{Text: "Marée: the moon", Rewrite: replace(`"content":`, `"annotations":[{"url_citation":`+annotation+`}],"content":`)}),
			agent.Citation{URL: url, Title: "Tides"}},
		{compatible, always(modeltest.Reply{Text: "Marée: the moon", Rewrite: replace(`"choices":`, `"citations":["`+url+`"],"choices":`)}),
			agent.Citation{URL: url}},
	} {
		model, _ := c.adapter.start(t, c.script)
		got := generate(t, model, ask()).Message
		equal(t, c.adapter.name, []any{"Marée: the moon", []agent.Citation{c.want}}, []any{got.Text, got.Citations})
	}
}

func TestAnthropicsReplyKeepsToItsUses(t *testing.T) {
	const (
		search  = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`
		found   = `{"type":"web_search_tool_result","tool_use_id":"s","content":[]}`
		refused = `{"type":"web_search_tool_result","tool_use_id":"s","content":{"type":"web_search_tool_result_error","error_code":"max_uses_exceeded"}}`
		code    = `{"type":"server_tool_use","id":"s","name":"code_execution","input":{}}`
		ran     = `{"type":"code_execution_tool_result","tool_use_id":"s","content":{}}`
		answer  = `{"type":"text","text":"Done."}`
	)
	req := ask()
	req.Settings.ProviderTools = []agent.ProviderTool{anthropic.WebSearch(1)}
	model, _ := messages.start(t, blocks(search, found, search, search, refused, refused, answer))
	equal(t, "uses", 1, generate(t, model, req).Usage.ProviderCalls)

	model, _ = messages.start(t, blocks(search, found, search, refused, search, refused, answer))
	_, err := model.Generate(t.Context(), req)
	wantError(t, err, nil, "raise MaxUses")

	req.Settings.ProviderTools = []agent.ProviderTool{{Definition: json.RawMessage(`{"type":"code_execution_20250825"}`), MaxUses: 1}}
	model, _ = messages.start(t, blocks(code, ran, code, ran, answer))
	reply, err := model.Generate(t.Context(), req)
	wantError(t, err, nil, "raise MaxUses")
	equal(t, "uses", 1, reply.Usage.ProviderCalls)
}

func TestModelSaysHowLargeItsContextIs(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, hello, func(c *config) { c.ContextTokens = 200_000 })
		equal(t, "context", 200_000, agent.InfoOf(model).ContextTokens)
	})
}
