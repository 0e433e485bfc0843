package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/internal/modeltest"
)

var hello = always(modeltest.Reply{Text: "Hi"})

func TestSettingsHoldForOneRequest(t *testing.T) {
	effort := map[modeltest.Format]string{
		modeltest.Responses: `"reasoning":{"effort":"low"}`, modeltest.Chat: `"reasoning_effort":"low"`, modeltest.Anthropic: `"output_config":{"effort":"low"}`,
	}
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, hello, func(c *config) { c.Extra, c.MaxTokens = map[string]any{"temperature": 1, "top_p": 1}, 77 })
		req := ask()
		req.Settings = agent.Settings{Temperature: new(0.0), Effort: "low", Extra: map[string]any{"top_p": 0.5}}
		generate(t, model, req)
		contains(t, lastRequest(server).Body, `"temperature":0`, `"top_p":0.5`, effort[a.format])
		generate(t, model, ask())
		contains(t, lastRequest(server).Body, `"temperature":1`, `"top_p":1`)
		equal(t, "limits", []int{77, 77}, []int{lastRequest(server).MaxTokens, agent.InfoOf(model).MaxTokens})

		req.Settings.Extra = map[string]any{"model": "other"}
		_, err := model.Generate(t.Context(), req)
		wantError(t, err, agent.ErrInvalidRequest, "would replace")
	})
}

func TestReasoningIsShownOnRequest(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(busy))
		req, streamed := ask(), ""
		req.Settings.ShowReasoning = true
		req.OnReasoning = func(text string) error {
			streamed += text
			return nil
		}
		got := generate(t, model, req).Message.Reasoning
		contains(t, got, "Two sear")
		equal(t, "streamed", got, strings.TrimSpace(streamed))
		equal(t, "thinking", a.format == modeltest.Anthropic, strings.Contains(lastRequest(server).Body, `"display":"summarized"`))
	})
}

func TestPromptIsCachedIfItWillBeReused(t *testing.T) {
	once := agent.Request{System: "Judge.", Messages: ask().Messages}
	with := func(req agent.Request, edit func(*agent.Request)) agent.Request {
		edit(&req)
		return req
	}
	reply := agent.Message{Role: agent.RoleAssistant, Text: "Hi"}
	long := ask(reply, shows(picture), reply, agent.UserMessage("More"))
	for _, a := range []adapter{messages, compatible} {
		model, server := a.start(t, hello, func(c *config) { c.Model = "anthropic/claude" })
		for name, c := range map[string]struct {
			req   agent.Request
			marks [2]int // for Messages, and through a gateway
		}{
			"one question":     {once, [2]int{0, 0}},
			"asked for":        {with(once, func(r *agent.Request) { r.Settings.Cache = agent.CacheShort }), [2]int{2, 2}},
			"a chat's opening": {with(once, func(r *agent.Request) { r.Ongoing = true }), [2]int{2, 2}},
			"tools":            {ask(), [2]int{2, 1}},
			"a long chat":      {long, [2]int{3, 1}},
			"turned off":       {with(long, func(r *agent.Request) { r.Settings.Cache = agent.CacheOff }), [2]int{0, 0}},
		} {
			generate(t, model, c.req)
			want := c.marks[0]
			if a.format == modeltest.Chat {
				want = c.marks[1]
			}
			equal(t, a.name+": "+name, want, strings.Count(lastRequest(server).Body, `"cache_control":{"type":"ephemeral"}`))
		}
		generate(t, model, with(once, func(r *agent.Request) { r.Settings.Cache = agent.CacheLong }))
		contains(t, lastRequest(server).Body, `"ttl":"1h"`)
	}
	model, server := responses.start(t, hello)
	for cache, want := range map[agent.Cache]string{agent.CacheOff: `"mode":"explicit"`, agent.CacheLong: `"ttl":"12h"`} {
		generate(t, model, with(once, func(r *agent.Request) { r.Settings.Cache = cache }))
		contains(t, lastRequest(server).Body, want)
	}
}

func TestCacheWritesAreReported(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(modeltest.Reply{Text: "Hi", Usage: modeltest.Usage{Input: 100, Output: 1, Cached: 60, Written: 30}, Rewrite: replace(
			`"cache_creation_input_tokens":30`, `"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":20}`,
			`"cache_write_tokens":30`, `"cache_write_tokens":30,"cache_write_tokens_details":{"ttl_12h_tokens":20}`,
		)}))
		want := agent.Usage{InputTokens: 100, OutputTokens: 1, CachedTokens: 60, CacheWriteTokens: 30, LongCacheWriteTokens: 20}
		if a.format == modeltest.Chat {
			want.LongCacheWriteTokens = 30
		}
		req := ask()
		req.Settings.Cache = agent.CacheLong
		equal(t, "usage", want, generate(t, model, req).Usage)
	})
}

func TestThinkingBudgetFitsTheLimit(t *testing.T) {
	for _, extra := range []map[string]any{
		{"thinking.type": "enabled", "thinking.budget_tokens": 20_000},
		{"thinking": map[string]any{"type": "enabled", "budget_tokens": 20_000.0}},
	} {
		model, server := messages.start(t, hello, func(c *config) { c.Extra = extra })
		equal(t, "the limit under a cap", 36_384, agent.InfoOf(model).MaxTokens)
		for limit, want := range map[int]string{0: `"budget_tokens":20000`, 8192: `"budget_tokens":4096`, 2000: ""} {
			generate(t, model, agent.Request{Messages: ask().Messages, MaxTokens: limit})
			contains(t, lastRequest(server).Body, want)
			equal(t, "thinking", want != "", strings.Contains(lastRequest(server).Body, "thinking"))
		}
	}
}

func objectOf(count int, property string, required bool) json.RawMessage {
	var properties, names []string
	for i := range count {
		properties = append(properties, fmt.Sprintf(`"p%d":%s`, i, property))
		if required {
			names = append(names, fmt.Sprintf(`"p%d"`, i))
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s]}`, strings.Join(properties, ","), strings.Join(names, ","))
}

func TestAnthropicsLimitsOnSchemas(t *testing.T) {
	_, server := messages.start(t, hello)
	model := messages.connect(t, server, asVendor(server))
	for name, c := range map[string]struct {
		schema   json.RawMessage
		enforced bool
	}{
		"30 slices":   {objectOf(30, `{"type":["null","array"],"items":{"type":"string"}}`, true), true},
		"16 unions":   {objectOf(16, `{"type":["null","string"]}`, true), true},
		"17 unions":   {objectOf(17, `{"type":["null","string"]}`, true), false},
		"24 optional": {objectOf(24, `{"type":"string"}`, false), true},
		"25 optional": {objectOf(25, `{"type":"string"}`, false), false},
	} {
		generate(t, model, agent.Request{Messages: ask().Messages, OutputSchema: c.schema})
		got := lastRequest(server)
		equal(t, name, []bool{c.enforced, !c.enforced}, []bool{got.OutputSchema != nil, strings.Contains(got.System, `"p0"`)})
	}
}

func TestSchemaNeverRulesOutCalls(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, func(r modeltest.Request) modeltest.Reply {
			if r.ForceTool != "" {
				return modeltest.Reply{Text: "Here:", Calls: []modeltest.Call{{Name: r.ForceTool, Arguments: `{"p0":1}`}}}
			}
			return modeltest.Reply{Text: `{"p0":1}`}
		})
		req := ask()
		req.OutputSchema = objectOf(1, `{"type":"integer","description":"the count"}`, true)
		generate(t, model, req)
		equal(t, "enforced beside tools", false, lastRequest(server).OutputSchema != nil)
		contains(t, lastRequest(server).System, "the count")

		if a.format != modeltest.Chat {
			generate(t, a.connect(t, server, asVendor(server)), req)
			equal(t, "enforced by the vendor", true, lastRequest(server).OutputSchema != nil)
		}

		req.AnswerNow = true
		reply := generate(t, model, req)
		equal(t, "enforced at last", true, lastRequest(server).OutputSchema != nil || lastRequest(server).ForceTool != "")
		equal(t, "answer", []any{agent.StopEnd, `{"p0":1}`, 0}, []any{reply.Stop, reply.Message.Text, len(reply.Message.Calls)})
	})
}

func TestOpenAIsOwnToolsAreLimitedAndCounted(t *testing.T) {
	const search = `{"type":"web_search_call","id":"ws_1","status":"completed"}`
	model, server := responses.start(t, always(modeltest.Reply{Text: "Found.", Rewrite: replace(`"output":[{`, `"output":[`+search+`,{`)}))
	req := ask()
	req.Settings.ProviderTools = []agent.ProviderTool{openai.WebSearch(3)}
	reply := generate(t, model, req)
	contains(t, lastRequest(server).Body, `{"type":"web_search"}`, `"max_tool_calls":3`)
	equal(t, "uses", 1, reply.Usage.ProviderCalls)
	generate(t, model, ask(reply.Message))
	contains(t, lastRequest(server).Body, search)
	equal(t, "offered unasked", false, strings.Contains(lastRequest(server).Body, `"web_search"`))

	model, _ = responses.start(t, always(modeltest.Reply{Text: "Wait.", Rewrite: replace(`"output":[{`, `"output":[{"type":"computer_call"},{`)}))
	_, err := model.Generate(t.Context(), req)
	wantError(t, err, nil, "computer_call")

	_, err = compatible.connect(t, server).Generate(t.Context(), req)
	wantError(t, err, agent.ErrInvalidRequest, "cannot limit or count")
}

func TestAnthropicsPausedTurnGoesOnWithinItsLimits(t *testing.T) {
	searching := modeltest.Reply{Calls: []modeltest.Call{{Name: "web_search", Arguments: `{"query":"tides"}`}}, Rewrite: replace(
		`"stop_reason":"tool_use"`, `"stop_reason":"pause_turn"`, `"type":"tool_use"`, `"type":"server_tool_use"`,
	)}
	model, server := messages.start(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Body, `"tool_choice":{"type":"none"}`) {
			return modeltest.Reply{Text: "Found."}
		}
		return searching
	})
	req := agent.Request{Messages: ask().Messages, MaxTokens: 100, Settings: agent.Settings{ProviderTools: []agent.ProviderTool{anthropic.WebSearch(2)}}}
	reply := generate(t, model, req)
	equal(t, "reply", []any{agent.StopEnd, "Found.", agent.Usage{InputTokens: 30, OutputTokens: 15, ProviderCalls: 2}}, []any{reply.Stop, reply.Message.Text, reply.Usage})
	contains(t, server.Requests()[0].Body, `"max_uses":2`, `"max_tokens":100`)
	contains(t, server.Requests()[1].Body, `"max_uses":1`, `"max_tokens":95`, `"input":{"query":"tides"}`)
}
