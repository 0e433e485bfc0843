package agenttest_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
)

func ExampleScript() {
	model := agenttest.Script(
		agenttest.Calls(agenttest.Call("web.search", `{"query": "tides"}`)),
		agenttest.Text("The moon causes them."),
	)

	history := []agent.Message{agent.UserMessage("What causes tides?")}
	reply, _ := model.Generate(context.Background(), agent.Request{Messages: history})
	call := reply.Message.Calls[0]
	fmt.Println(call.Name, call.Arguments)

	history = append(history, reply.Message, agent.ToolMessage(agent.ToolResult{CallID: call.ID, Text: "the moon"}))
	reply, _ = model.Generate(context.Background(), agent.Request{Messages: history})
	fmt.Println(reply.Message.Text)
	// Output:
	// web.search {"query": "tides"}
	// The moon causes them.
}

func ExampleNew() {
	model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
		return agenttest.Text(strings.ToUpper(req.Messages[0].Text)), nil
	})

	reply, err := model.Generate(context.Background(), agent.Request{Messages: []agent.Message{agent.UserMessage("hello")}})
	fmt.Println(reply.Message.Text, err, len(model.Requests()))
	// Output: HELLO <nil> 1
}
