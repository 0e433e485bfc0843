package agent_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/state"
)

func ExampleAgent_Graph() {
	messages := agent.Messages("messages")
	assistant := agent.Agent{Model: agenttest.Script(agenttest.Text("Hello, Ann."))}
	g, err := assistant.Graph(messages).Compile()
	if err != nil {
		log.Fatal(err)
	}
	final, err := g.Invoke(context.Background(), state.Update{messages.Write([]agent.Message{agent.UserMessage("I am Ann.")})})
	if err != nil {
		log.Fatal(err)
	}
	answer := messages.Get(final)[1]
	fmt.Println(answer.Author+":", answer.Text)
	// Output: agent: Hello, Ann.
}

func TestASwarmDeclaresItsInputsAndOutputs(t *testing.T) {
	notes := state.Value[string]("notes")
	g, err := agent.Swarm{
		Messages: chat, Channels: []state.AnyChannel{notes}, Inputs: chat, Outputs: state.Set(chat, notes),
		Agents: []agent.Agent{{Name: "a", Model: agenttest.Script()}},
	}.Compile()
	if err != nil {
		t.Fatal(err)
	}
	shape := g.Topology()
	if !slices.Equal(shape.Inputs, []string{chat.Name()}) || !slices.Equal(shape.Outputs, []string{chat.Name(), "notes"}) {
		t.Errorf("inputs %q, outputs %q", shape.Inputs, shape.Outputs)
	}
}
