package mcp_test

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

func TestAgentAsksAboutACallWhoseServerDied(t *testing.T) {
	client, _ := connect(t, stdio(t))
	a := agent.Agent{Tools: client.Tools(), Model: agenttest.Script(
		agenttest.Calls(agenttest.Call("fail", "{}")), agenttest.Calls(agenttest.Call("die", "{}")), agenttest.Text("done"))}
	var result agent.Result
	asked := 0
	_, err := graphtest.RunNode(t.Context(), func(ctx context.Context, s state.Snapshot) (_ state.Update, err error) {
		result, err = a.Run(ctx, "k", s, []agent.Message{agent.UserMessage("go")})
		return nil, err
	}, state.NewSnapshot(), graphtest.Answers(func(in graph.Interrupt) graph.Answer {
		asked++
		request := hitl.Requests([]graph.Interrupt{in})[0]
		if request.Attempts > 0 {
			return request.Reject("", "")
		}
		return request.Accept("", "")
	}))
	if err != nil || asked != 3 || result.Calls[0].Status != hitl.Failed || result.Calls[1].Status != hitl.Unknown {
		t.Errorf("got %v after %d questions, and the calls %+v", err, asked, result.Calls)
	}
}
