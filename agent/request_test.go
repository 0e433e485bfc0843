package agent_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
)

func TestRequestValidate(t *testing.T) {
	user, spec := agent.UserMessage("Hi"), echoTool[struct{}]().Spec()
	calls := agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "a", Name: "f"}, {ID: "b", Name: "f"}}}
	a, b := agent.ToolMessage(agent.ToolResult{CallID: "a"}), agent.ToolMessage(agent.ToolResult{CallID: "b"})
	history := func(m ...agent.Message) agent.Request { return agent.Request{Messages: m} }
	if err := history(user, calls, b, a, user, calls, a, b, agent.UserMessage(" "), agent.Message{Role: agent.RoleAssistant}).Validate(); err != nil {
		t.Error(err)
	}
	for want, req := range map[string]agent.Request{
		"no messages":                     history(),
		"holds no calls":                  history(agent.Message{Role: agent.RoleUser, Calls: calls.Calls}),
		"files belong":                    history(user, agent.Message{Role: agent.RoleAssistant, Files: []agent.File{{}}}),
		"unknown role":                    history(agent.Message{Role: "system", Text: "Hi"}),
		"needs results":                   history(user, agent.ToolMessage()),
		"belong in a tool message":        history(user, agent.Message{Role: agent.RoleAssistant, Results: a.Results}),
		`call "b" to f has no result`:     history(user, calls, a),
		`message 2: call "a"`:             history(user, calls, user, a, b),
		`message 1: the result for "a"`:   history(user, a),
		`message 3: the result for "a"`:   history(user, calls, a, a),
		"an ID of its own":                history(user, agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "a"}, {ID: "a"}}}),
		"Temperature":                     {Settings: agent.Settings{Temperature: new(-1.0)}},
		"use CacheAuto":                   {Settings: agent.Settings{Cache: "1h"}},
		"Definition":                      {Settings: agent.Settings{ProviderTools: []agent.ProviderTool{{}}}},
		"two tools":                       {Tools: []agent.ToolSpec{spec, spec}},
		"no name":                         {Tools: []agent.ToolSpec{{}}},
		"not among the tools":             {ForceTool: "f"},
		"negative":                        {MaxTokens: -1},
		"output: the schema must be JSON": {OutputSchema: json.RawMessage(`{"type":"array"}`)},
	} {
		if err := req.Validate(); !errors.Is(err, agent.ErrInvalidRequest) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
