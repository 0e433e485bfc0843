package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func ExampleNewTool() {
	type lookup struct {
		ID     int64 `json:"id" jsonschema:"the order's number"`
		Detail bool  `json:"detail,omitzero"`
	}
	tool := agent.NewTool("orders.get", "Look up an order.", func(ctx context.Context, args lookup) (string, error) {
		return fmt.Sprintf("order %d has shipped", args.ID), nil
	})

	fmt.Println(tool.Run(context.Background(), `{"id": 9007199254740993}`))
	_, err := tool.Run(context.Background(), `{"id": 1, "id": 2}`)
	fmt.Println(err)
	// Output:
	// order 9007199254740993 has shipped <nil>
	// invalid arguments for orders.get: the key "id" appears twice
}

func ExampleTool_Unattended() {
	clock := agent.NewTool("clock", "Tell the time.", func(context.Context, struct{}) (time.Time, error) { return time.Now(), nil })
	fmt.Println(clock.Unattended().NeedsApproval(), clock.NeedsApproval())
	// Output: false true
}

func ExampleModelFunc() {
	model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		if err := req.Validate(); err != nil {
			return agent.Reply{}, err
		}
		text := "You said: " + req.Messages[len(req.Messages)-1].Text
		return agent.Reply{Message: agent.Message{Role: agent.RoleAssistant, Text: text}, Stop: agent.StopEnd}, nil
	})

	reply, err := model.Generate(context.Background(), agent.Request{Messages: []agent.Message{agent.UserMessage("Hi")}})
	fmt.Println(reply.Message.Text, err)
	// Output: You said: Hi <nil>
}

func ExampleRetryPolicy() {
	attempts := 0
	model := agenttest.New(func(agent.Request) (agent.Reply, error) {
		if attempts++; attempts < 4 {
			return agent.Reply{}, &agent.ModelError{Status: 503, Transient: true}
		}
		return agenttest.Text(fmt.Sprint("attempt ", attempts)), nil
	})
	chat := agent.Messages("chat")
	a := agent.Agent{Model: model, Retry: agent.RetryPolicy{Attempts: 5, Delay: time.Millisecond}}
	g, err := graph.New(chat).AddNode("a", a.Node(chat)).AddEdge(graph.Start, "a").AddEdge("a", graph.End).Compile()
	if err != nil {
		log.Fatal(err)
	}
	out, err := g.Invoke(context.Background(), state.Update{chat.Write([]agent.Message{agent.UserMessage("Hi")})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(chat.Get(out)[1].Text)
	// Output: attempt 4
}

func ExampleTool_ReadOnly() {
	type search struct {
		Query string `json:"query" jsonschema:"the words to look for" minLength:"1"`
		Sort  string `json:"sort,omitzero" enum:"newest,best"`
		Limit int    `json:"limit,omitzero" minimum:"1" maximum:"20"`
	}
	tool := agent.NewTool("search", "Search the manuals.", func(ctx context.Context, s search) ([]string, error) {
		return []string{"a page about " + s.Query}, nil
	}).ReadOnly()

	_, err := tool.Run(context.Background(), `{"query":"tides","limit":50}`)
	fmt.Println(tool.NeedsApproval(), errors.Is(err, agent.ErrInvalidArguments))
	// Output: false true
}
