package durability

import (
	"context"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func TestAgentWithApprovalsSurvivesEveryCrash(t *testing.T) {
	type query struct{ Text string }
	chat := agent.Messages("chat")
	build := func() (*graph.Graph, error) {
		search := agent.NewTool("search", "Searches.", func(_ context.Context, q query) (string, error) { return "on " + q.Text, nil })
		model := agenttest.Script(
			agenttest.Calls(agenttest.Call("search", `{"Text":"tea"}`), agenttest.Call("search", `{"Text":"jam"}`)),
			agenttest.Calls(agenttest.Call("search", `{"Text":"scones"}`)),
			agenttest.Text("done"))
		return chain(graph.New(chat).AddNode("agent", agent.Agent{Model: model, Tools: []*agent.Tool{search}}.Node(chat)), "agent").Compile()
	}
	doubts := 0
	must(t, graphtest.Crash(t.Context(), build, state.Update{chat.Write([]agent.Message{agent.UserMessage("go")})},
		graphtest.ReadOnly(), graphtest.Answers(func(in graph.Interrupt) graph.Answer {
			request := hitl.Requests([]graph.Interrupt{in})[0]
			if doubts += request.Attempts; request.Number == 2 {
				return request.Reject("test", "not that")
			}
			return request.Accept("test", "")
		})))
	if doubts == 0 {
		t.Error("no crash fell inside a call")
	}
}
