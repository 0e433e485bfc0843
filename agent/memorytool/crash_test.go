package memorytool_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

func TestEachFactIsSavedOnceWhereverTheProcessDies(t *testing.T) {
	store := memory.New()
	saved := state.Value[int]("saved")
	model := agenttest.Script(
		agenttest.Calls(agenttest.Call("memory_save", `{"text": "One."}`), agenttest.Call("memory_save", `{"text": "Two."}`)),
		agenttest.Text("Noted."))
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		run, err := graph.Once(ctx, "run", func(context.Context) (string, error) { return rand.Text(), nil })
		if err != nil {
			return nil, err
		}
		facts := memory.Of[memorytool.Fact](store, run)
		assistant := agent.Agent{Model: model, Tools: memorytool.Tools(memorytool.In(facts))}
		_, err = assistant.Run(ctx, "chat", s, []agent.Message{agent.UserMessage("Count.")})
		if err != nil {
			return nil, err
		}
		all, err := facts.List(ctx)
		if err == nil && len(all) != 2 {
			t.Errorf("the memory holds %v", all)
		}
		return state.Update{saved.Write(len(all))}, err
	}
	build := func() (*graph.Graph, error) {
		return graph.New(saved).AddNode("node", node).AddEdge(graph.Start, "node").AddEdge("node", graph.End).Compile()
	}
	err := graphtest.Crash(t.Context(), build, state.Update{saved.Write(0)})
	if err != nil {
		t.Error(err)
	}
}
