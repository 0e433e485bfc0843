package superstep_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

type Refund struct {
	Order int `json:"order"`
}

func Example_approval() {
	ctx, store := context.Background(), checkpoint.NewMemory()
	model := agenttest.Script(agenttest.Calls(agenttest.Call("refund", `{"order": 42}`)), agenttest.Text("It is on its way."))

	refund := agent.NewTool("refund", "Pay an order back.", func(ctx context.Context, r Refund) (string, error) {
		return fmt.Sprint("paid back order ", r.Order), nil
	})
	chat := agent.Messages("messages")
	clerk := agent.Agent{Model: model, Tools: []*agent.Tool{refund}}
	g, err := clerk.Graph(chat).Compile(graph.WithCheckpointer(store))
	if err != nil {
		log.Fatal(err)
	}
	thread := g.Thread("ticket-7")
	out, err := thread.Invoke(ctx, state.Update{chat.Write([]agent.Message{agent.UserMessage("Refund order 42.")})})
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		out, err = thread.Resume(ctx, hitl.Requests(paused.Interrupts)[0].Accept("manager", ""))
	}
	messages := chat.Get(out)
	fmt.Println(messages[len(messages)-1].Text, err)
	// Output: It is on its way. <nil>
}
