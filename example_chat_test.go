package superstep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A chat behind an API of your own submits each message, and passes on its run's tokens.
func Example_chat() {
	ctx, store := context.Background(), checkpoint.NewMemory()
	model := agenttest.Script(agenttest.Text("Hello. How can I help?"))
	threadID, messageID, text := "chat-1", "message-1", "Hi"

	messages := agent.Messages("messages")
	assistant := agent.Agent{Model: model, System: "Be brief.", Window: agent.Window{Tokens: 50_000, Summarize: true}}
	g, err := assistant.Graph(messages).Inputs(messages).Outputs(messages).
		Compile(graph.WithName("assistant"), budget.WithCaps(budget.Amounts{budget.Calls: 20}))
	if err != nil {
		log.Fatal(err)
	}
	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Shutdown(ctx) //nolint:errcheck // It fails only if ctx ends.

	input := state.Update{messages.Write([]agent.Message{agent.UserMessage(text)})}
	run, err := r.Submit(ctx, threadID, runner.Request{Input: input, Key: messageID})
	if err != nil {
		log.Fatal(err)
	}
	for e, err := range r.Join(ctx, threadID, run.ID, 0) {
		if err != nil {
			log.Fatal(err)
		}
		if token, ok := runner.DataOf[agent.TokenEvent](e); ok {
			fmt.Print(token.Text)
		}
	}
	// Output: Hello. How can I help?
}
