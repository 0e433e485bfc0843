package agent_test

import (
	"context"
	"fmt"
	"time"

	"github.com/superstep/superstep/agent"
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
	fmt.Println(tool.Validate(`{"id": 1, "id": 2}`))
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

func ExampleRetry() {
	reply, err := agent.Retry{Backoff: time.Millisecond}.Do(context.Background(), func(attempt int) (agent.Reply, error) {
		if attempt == 1 {
			return agent.Reply{}, &agent.ModelError{Status: 503, Transient: true}
		}
		return agent.Reply{Message: agent.Message{Text: fmt.Sprint("attempt ", attempt)}}, nil
	})
	fmt.Println(reply.Message.Text, err)
	// Output: attempt 2 <nil>
}
