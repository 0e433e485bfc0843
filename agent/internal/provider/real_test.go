package provider_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A subject is a real model, behind one of the adapters.
type subject struct {
	model agent.Model
	// window is its context window, in tokens.
	window int
	// tries is how often it may be asked for what it does only by chance.
	tries int
}

// testRealModel is the suite for a real server: llama.cpp's, or a hosted one. It
// checks only what holds whatever the model knows.
func testRealModel(t *testing.T, s subject) {
	t.Run("a forced tool", s.forcedTool)
	t.Run("a typed answer", s.typedAnswer)
	t.Run("a typed answer with tools", s.typedAnswerWithTools)
	t.Run("several turns", s.severalTurns)
	t.Run("a history from elsewhere", s.foreignHistory)
	t.Run("a length stop", s.lengthStop)
	t.Run("an overflow", s.overflow)
}

type stockQuery struct {
	Item string `json:"item" jsonschema:"what to count"`
}

type stockReport struct {
	Summary string `json:"summary" jsonschema:"one sentence"`
	InStock bool   `json:"in_stock"`
}

func stockTool(runs *atomic.Int32) *agent.Tool {
	return agent.NewTool("stock.count", "Count what is in stock.", func(context.Context, stockQuery) (int, error) {
		runs.Add(1)
		return 9, nil
	}).Unattended()
}

func question(text string) []agent.Message { return []agent.Message{agent.UserMessage(text)} }

func inNode(t *testing.T, node func(context.Context, state.Snapshot) error) {
	t.Helper()
	g, err := graph.New().
		AddNode("node", func(ctx context.Context, s state.Snapshot) (state.Update, error) { return nil, node(ctx, s) }).
		AddEdge(graph.Start, "node").AddEdge("node", graph.End).Compile()
	if err == nil {
		_, err = g.Invoke(t.Context(), nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (s subject) forcedTool(t *testing.T) {
	stock := stockTool(new(atomic.Int32))
	for range min(s.tries, 10) {
		streamed := map[string]string{}
		reply := generate(t, s.model, agent.Request{
			Messages: question("Are there any pears?"), Tools: []agent.ToolSpec{tool("web.search"), stock.Spec()}, ForceTool: "stock.count",
			OnArguments: func(p agent.CallPiece) error {
				streamed[p.ID] += p.Text
				return nil
			},
		})
		equal(t, "stop", agent.StopToolCalls, reply.Stop)
		for _, c := range reply.Message.Calls {
			equal(t, "name", "stock.count", c.Name)
			equal(t, "streamed arguments", c.Arguments, streamed[c.ID])
			if _, err := stock.Run(t.Context(), c.Arguments); err != nil {
				t.Error(err)
			}
		}
	}
}

func (s subject) report(t *testing.T, a agent.Agent, task string) {
	t.Helper()
	inNode(t, func(ctx context.Context, snapshot state.Snapshot) error {
		report, _, err := agent.NewOutput[stockReport](nil).Run(ctx, a, "report", snapshot, question(task))
		if err == nil && report == nil {
			return errors.New("there is no report")
		}
		return err
	})
}

func (s subject) typedAnswer(t *testing.T) {
	s.report(t, agent.Agent{Model: s.model}, "We have nine pears. Report on that.")
}

func (s subject) typedAnswerWithTools(t *testing.T) {
	var runs atomic.Int32
	for try := 0; try < s.tries && runs.Load() == 0; try++ {
		s.report(t, agent.Agent{Model: s.model, Tools: []*agent.Tool{stockTool(&runs)}}, "Count the pears with your tool, and report.")
	}
	if runs.Load() == 0 {
		t.Errorf("the tool was never called in %d runs", s.tries)
	}
}

func (s subject) severalTurns(t *testing.T) {
	req := agent.Request{System: "Be brief.", Tools: []agent.ToolSpec{stockTool(new(atomic.Int32)).Spec()}}
	firstInput := 0
	for turn := range 6 {
		if len(req.Messages) == 0 || req.Messages[len(req.Messages)-1].Role == agent.RoleAssistant {
			req.Messages = append(req.Messages, agent.UserMessage("How many pears are there now? 梨"))
		}
		req.ForceTool = ""
		if turn == 2 {
			req.ForceTool = "stock.count"
		}
		var streamed strings.Builder
		req.OnToken = func(text string) error {
			streamed.WriteString(text)
			return nil
		}
		reply := generate(t, s.model, req)
		equal(t, "streamed text", reply.Message.Text, streamed.String())
		if reply.Err() != nil || reply.Usage.InputTokens == 0 || reply.Usage.OutputTokens == 0 {
			t.Fatalf("turn %d ended with %v, and used %+v", turn, reply.Err(), reply.Usage)
		}
		firstInput = cmp.Or(firstInput, reply.Usage.InputTokens)
		if turn == 5 && reply.Usage.InputTokens <= firstInput {
			t.Errorf("the input did not grow, so cached tokens may be left out: %d, then %+v", firstInput, reply.Usage)
		}
		req.Messages = append(req.Messages, reply.Message)
		if len(reply.Message.Calls) > 0 {
			req.Messages = append(req.Messages, answers(reply.Message))
		}
	}
}

func (s subject) foreignHistory(t *testing.T) {
	call := agent.Message{
		Role: agent.RoleAssistant, Calls: []agent.ToolCall{{ID: "functions.web.search:0", Name: "web.search", Arguments: `{"z":`}},
		Opaque: []agent.Opaque{{Provider: "another", Data: `{"call":true}`}},
	}
	notes := agent.File{Name: "notes.txt", MediaType: "text/plain", Data: []byte("Nine pears.")}
	generate(t, s.model, agent.Request{Tools: []agent.ToolSpec{tool("web.search")}, Messages: []agent.Message{
		{Role: agent.RoleAssistant, Text: "Welcome!"}, agent.UserMessage(" "), {Role: agent.RoleAssistant}, {Role: agent.RoleUser, Files: []agent.File{notes}},
		call, agent.ToolMessage(agent.ToolResult{CallID: call.Calls[0].ID}), call, answers(call),
		agent.UserMessage("Well?"), {Role: agent.RoleAssistant, Text: "One moment."}, {Role: agent.RoleAssistant, Text: "There are nine."},
	}})
}

func (s subject) lengthStop(t *testing.T) {
	const limit = 16
	for range s.tries {
		reply := generate(t, s.model, agent.Request{Messages: question("Write a long story about pears."), MaxTokens: limit})
		if errors.Is(reply.Err(), agent.ErrTruncated) {
			return
		}
		if reply.Usage.OutputTokens > limit {
			t.Fatalf("the limit was passed: %+v", reply)
		}
	}
	t.Errorf("no reply was truncated in %d tries", s.tries)
}

func (s subject) overflow(t *testing.T) {
	_, err := s.model.Generate(t.Context(), agent.Request{Messages: question(strings.Repeat("1 ", s.window)), MaxTokens: 16})
	wantError(t, err, agent.ErrContextOverflow, "")
	equal(t, "transient", false, modelError(t, err).Transient)
}
