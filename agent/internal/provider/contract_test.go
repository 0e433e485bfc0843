package provider_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/anthropic"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/internal/modeltest"
)

// The tests of this package are the contract that every adapter keeps. They go
// through the real SDKs to a server on loopback.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type config = anthropic.Config

type adapter struct {
	name   string
	format modeltest.Format
	open   func(config) (agent.Model, error)
}

func openAI(open func(openai.Config) (agent.Model, error)) func(config) (agent.Model, error) {
	return func(c config) (agent.Model, error) {
		return open(openai.Config{Model: c.Model, APIKey: c.APIKey, BaseURL: c.BaseURL, HTTPClient: c.HTTPClient, Timeout: c.Timeout, Extra: c.Extra, MaxTokens: c.MaxTokens, ContextTokens: c.ContextTokens})
	}
}

var adapters = []adapter{
	{"openai", modeltest.Responses, openAI(openai.New)},
	{"openai-compatible", modeltest.Chat, openAI(openai.NewCompatible)},
	{"anthropic", modeltest.Anthropic, anthropic.New},
}

func eachAdapter(t *testing.T, test func(*testing.T, adapter)) {
	for _, a := range adapters {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

type script = func(modeltest.Request) modeltest.Reply

func always(reply modeltest.Reply) script {
	return func(modeltest.Request) modeltest.Reply { return reply }
}

func (a adapter) start(t *testing.T, s script, edits ...func(*config)) (agent.Model, *modeltest.Server) {
	t.Helper()
	server := modeltest.Start(s)
	t.Cleanup(server.Close)
	return a.connect(t, server, edits...), server
}

func (a adapter) connect(t *testing.T, server *modeltest.Server, edits ...func(*config)) agent.Model {
	t.Helper()
	c := config{Model: "test-model", APIKey: modeltest.Key, BaseURL: server.BaseURL(a.format)}
	for _, edit := range edits {
		edit(&c)
	}
	model, err := a.open(c)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(f roundTripper) func(*config) {
	return func(c *config) { c.HTTPClient = &http.Client{Transport: f} }
}

// asVendor makes the adapter take server for its vendor's own. Nothing else is dialled.
func asVendor(server *modeltest.Server) func(*config) {
	return func(c *config) {
		c.BaseURL = ""
		through(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.URL.Scheme, r.URL.Host, _ = strings.Cut(server.BaseURL(modeltest.Anthropic), "://")
			return http.DefaultTransport.RoundTrip(r)
		})(c)
	}
}

func tool(name string) agent.ToolSpec {
	return agent.ToolSpec{Name: name, Description: "A tool.", Schema: json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer","maximum":9007199254740993}}}`)}
}

func ask(more ...agent.Message) agent.Request {
	return agent.Request{Messages: append([]agent.Message{agent.UserMessage("Hello")}, more...), Tools: []agent.ToolSpec{tool("web.search")}}
}

func answers(m agent.Message) agent.Message {
	var results []agent.ToolResult
	for _, c := range m.Calls {
		results = append(results, agent.ToolResult{CallID: c.ID, Text: "done"})
	}
	return agent.ToolMessage(results...)
}

func generate(t *testing.T, model agent.Model, req agent.Request) agent.Reply {
	t.Helper()
	reply, err := model.Generate(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func lastRequest(s *modeltest.Server) modeltest.Request { return s.Requests()[len(s.Requests())-1] }

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// busy has every kind of content.
var busy = modeltest.Reply{
	Reasoning: "Two searches, <then> 答え.",
	Text:      "Looking: 世界 🌍\n",
	Calls: []modeltest.Call{
		{ID: "call_a", Name: "web__search", Arguments: `{"z":"größe"}`},
		{ID: "call_b", Name: "web__search", Arguments: `{"a":9007199254740993}`},
	},
}

// shownReasoning is how much of busy's reasoning each format shows unasked.
var shownReasoning = map[modeltest.Format]string{modeltest.Chat: busy.Reasoning, modeltest.Anthropic: "Two sear"}

var busyCalls = []agent.ToolCall{
	{ID: "call_a", Name: "web.search", Arguments: `{"z":"größe"}`},
	{ID: "call_b", Name: "web.search", Arguments: `{"a":9007199254740993}`},
}

func TestText(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(modeltest.Reply{Text: "Hello, 世界!", Usage: modeltest.Usage{Input: 30, Output: 7, Cached: 20}}),
			func(c *config) { c.Extra = map[string]any{"metadata.user_id": "u1"} })
		req := ask()
		req.System, req.MaxTokens = "Be brief.", 100
		equal(t, "reply", agent.Reply{
			Message: agent.Message{Role: agent.RoleAssistant, Text: "Hello, 世界!"}, Stop: agent.StopEnd,
			Usage: agent.Usage{InputTokens: 30, OutputTokens: 7, CachedTokens: 20}, Provider: a.name, Model: "test-model",
		}, generate(t, model, req))
		got := lastRequest(server)
		equal(t, "settings", []any{"Be brief.", 100, "A tool."}, []any{got.System, got.MaxTokens, got.Tools[0].Description})
		equal(t, "messages", []modeltest.Message{{Role: "user", Text: "Hello"}}, got.Messages)
		for _, want := range []string{`"metadata":{"user_id":"u1"}`, `{"z":{"type":"string"},"a":{"type":"integer","maximum":9007199254740993}}`} {
			if !strings.Contains(got.Body, want) {
				t.Errorf("the body lacks %s: %s", want, got.Body)
			}
		}
	})
}

func TestReasoningSurvivesAResume(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(busy))
		req := ask()
		for range 2 {
			reply := generate(t, model, req)
			history := append(req.Messages, reply.Message, answers(reply.Message))
			stored, err := json.Marshal(history)
			if err != nil {
				t.Fatal(err)
			}
			req.Messages, model = nil, a.connect(t, server)
			if err := json.Unmarshal(stored, &req.Messages); err != nil {
				t.Fatal(err)
			}
			equal(t, "restored history", history, req.Messages)
		}
		before, _ := json.Marshal(req.Messages)
		generate(t, model, req)
		after, _ := json.Marshal(req.Messages)
		equal(t, "the caller's history", string(before), string(after))
		got := lastRequest(server).Messages
		equal(t, "first turn", modeltest.Message{Role: "assistant", Text: busy.Text, Reasoning: busy.Reasoning, Calls: busy.Calls}, got[1])
		equal(t, "second turn's reasoning", busy.Reasoning, got[4].Reasoning)
	})
}

func TestEditedHistoryStillWorks(t *testing.T) {
	edits := map[string]func([]agent.Message){
		"earlier message": func(m []agent.Message) { m[0].Text = "Changed" },
		"text":            func(m []agent.Message) { m[1].Text = "世" },
		"a call removed":  func(m []agent.Message) { m[1].Calls, m[2].Results = m[1].Calls[:1], m[2].Results[:1] },
		"damaged data":    func(m []agent.Message) { m[1].Opaque[0].Data = "{" },
	}
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, server := a.start(t, always(busy))
		for name, edit := range edits {
			msg := generate(t, model, ask()).Message
			req := ask(msg, answers(msg))
			edit(req.Messages)
			generate(t, model, req)
			equal(t, name, req.Messages[1].Text, lastRequest(server).Messages[1].Text)
		}
	})
}

func TestConversationMovesBetweenProviders(t *testing.T) {
	eachAdapter(t, func(t *testing.T, from adapter) {
		model, server := from.start(t, always(busy))
		msg := generate(t, model, ask()).Message
		for _, to := range adapters {
			generate(t, to.connect(t, server), ask(msg, answers(msg)))
			got := lastRequest(server).Messages[1]
			equal(t, to.name+" calls", busy.Calls, got.Calls)
			equal(t, to.name+" got reasoning", to.name == from.name, got.Reasoning != "")
		}
	})
}

func TestToolNames(t *testing.T) {
	names := []string{"web.search", "web_search", "files/read", "files read", "検索", strings.Repeat("x", 128), strings.Repeat("x", 127)}
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, func(r modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Calls: []modeltest.Call{{Name: r.ForceTool, Arguments: "{}"}}}
		})
		req := agent.Request{Messages: ask().Messages}
		for _, name := range names {
			req.Tools = append(req.Tools, tool(name))
		}
		for _, req.ForceTool = range names {
			msg := generate(t, model, req).Message
			equal(t, "called", req.ForceTool, msg.Calls[0].Name)
			req.Messages = append(req.Messages, msg, answers(msg))
		}
		req.Tools = append(req.Tools, tool("web__search"))
		_, err := model.Generate(t.Context(), req)
		wantError(t, err, agent.ErrInvalidRequest, "rename one")
	})
}

func TestAwkwardHistoriesAreAccepted(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		broken := modeltest.Call{Name: "made up!", Arguments: `{"z": "unclosed`}
		model, server := a.start(t, always(modeltest.Reply{Text: "\n", Calls: []modeltest.Call{broken}}))
		msg := generate(t, model, ask()).Message
		equal(t, "arguments", broken.Arguments, msg.Calls[0].Arguments)
		foreign := agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "fn.x:0", Name: "gone"}, {ID: "b", Name: "gone", Arguments: "[1]"}}}
		results := []agent.Message{agent.ToolMessage(agent.ToolResult{CallID: "b", IsError: true}), agent.ToolMessage(agent.ToolResult{CallID: "fn.x:0"})}
		req := ask(foreign, results[0], results[1], foreign, results[0], results[1], agent.UserMessage("And?"),
			agent.Message{Role: agent.RoleAssistant}, agent.UserMessage("Bad \xff byte"),
			msg, agent.ToolMessage(agent.ToolResult{CallID: msg.Calls[0].ID, Text: "no such tool", IsError: true}))
		req.Tools = []agent.ToolSpec{{Name: "either", Schema: json.RawMessage(`{"type":"object","anyOf":[{"required":["a"]},{"required":["b"]}]}`)}}
		generate(t, model, req)
		if last := lastRequest(server).Last(); !last.IsError && last.Text != "Error: no such tool" {
			t.Errorf("the failure is not marked: %+v", last)
		}
	})
}

func TestUnfinishedRepliesHoldNoCalls(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for stop, want := range map[modeltest.Stop]error{modeltest.Truncated: agent.ErrTruncated, modeltest.Refused: agent.ErrRefused} {
			unfinished := busy
			unfinished.Stop = stop
			model, _ := a.start(t, always(unfinished))
			reply := generate(t, model, ask())
			wantError(t, reply.Err(), want, "")
			equal(t, "message", agent.Message{Role: agent.RoleAssistant, Text: busy.Text, Reasoning: shownReasoning[a.format]}, reply.Message)
			equal(t, "usage", agent.Usage{InputTokens: 10, OutputTokens: 5}, reply.Usage)
		}
	})
}

func TestOutputSchemas(t *testing.T) {
	for name, schema := range map[string]string{
		"strict":   `{"type":"object","properties":{"why":{"type":"string"},"score":{"type":"number","minimum":0}},"required":["why","score"],"additionalProperties":false}`,
		"optional": `{"type":"object","properties":{"why":{"type":["null","array"],"items":{"type":"object","properties":{"score":{"anyOf":[{"type":"string","maxLength":3}]}}}}}}`,
		"map":      `{"type":"object","properties":{"why":{"type":"object","additionalProperties":{"type":"string"}},"score":true},"required":["why","score"],"additionalProperties":false}`,
	} {
		t.Run(name, func(t *testing.T) {
			eachAdapter(t, func(t *testing.T, a adapter) {
				model, server := a.start(t, always(modeltest.Reply{Text: "{}"}))
				req := agent.Request{Messages: ask().Messages, OutputSchema: json.RawMessage(schema)}
				generate(t, model, req)
				got := lastRequest(server)
				told := got.System + string(got.OutputSchema)
				if why := strings.Index(told, `"why"`); why < 0 || why > strings.Index(told, `"score"`) {
					t.Errorf("the properties are missing or out of order: %s", told)
				}
				if a.format == modeltest.Anthropic {
					equal(t, "enforced", name != "map", got.OutputSchema != nil)
				} else {
					equal(t, "enforced", name == "strict", strings.Contains(got.Body, `"strict":true`))
				}
			})
		})
	}
}
