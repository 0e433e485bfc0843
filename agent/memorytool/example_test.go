package memorytool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

type userKey struct{}

func Example() {
	store := memory.New()
	model := agenttest.Script(
		agenttest.Calls(agenttest.Call("memory_save", `{"text": "Has a cat called Tom."}`)),
		agenttest.Text("Noted."))

	tools := memorytool.Tools(func(ctx context.Context) (memory.Collection[memorytool.Fact], error) {
		user, _ := ctx.Value(userKey{}).(string) // an empty name is refused
		return memory.Of[memorytool.Fact](store, "users", user), nil
	})
	assistant := agent.Agent{Model: model, Tools: tools}

	messages := agent.Messages("messages")
	g, err := graph.New(messages).
		AddNode("assistant", assistant.Node(messages)).
		AddEdge(graph.Start, "assistant").
		AddEdge("assistant", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.WithValue(context.Background(), userKey{}, "ann")
	_, err = g.Invoke(ctx, state.Update{messages.Write([]agent.Message{agent.UserMessage("My cat is Tom.")})})
	if err != nil {
		log.Fatal(err)
	}
	facts, err := memory.Of[memorytool.Fact](store, "users", "ann").List(ctx)
	fmt.Println(facts[0].Value.Text, err)
	// Output: Has a cat called Tom. <nil>
}
