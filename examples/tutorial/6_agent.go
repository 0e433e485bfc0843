package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

var messages = agent.Messages("messages")

type orderArgs struct {
	Order int `json:"order"`
}

// model plays the same three replies to each thing that the user says.
var model = agenttest.New(func(req agent.Request) (agent.Reply, error) {
	results := req.Messages[len(req.Messages)-1].Results
	switch {
	case len(results) == 0:
		return agenttest.Calls(agenttest.Call("investigate", `{"order": 42}`)), nil
	case strings.Contains(results[0].Text, "lost"):
		return agenttest.Calls(agenttest.Call("refund", `{"order": 42}`)), nil
	}
	return agenttest.Text("The refund: " + results[0].Text), nil
})

func assistant() (*graph.Builder, error) {
	g, err := fullDesk().AddEdge("draft", graph.End).Compile()
	if err != nil {
		return nil, err
	}
	investigate := agent.NewGraphTool("investigate", "Find out what became of an order.", g,
		func(args orderArgs) state.Update { return state.Update{order.Write(args.Order)} },
		reply.Get)
	refund := agent.NewTool("refund", "Pay an order back.", func(_ context.Context, args orderArgs) (string, error) {
		return fmt.Sprintf("order %d is paid back", args.Order), nil
	})
	clerk := agent.Agent{Model: model, System: "You work at a shop's desk.", Tools: []*agent.Tool{investigate.ReadOnly(), refund}}
	return clerk.Graph(messages), nil
}

func stepAgent(ctx context.Context, word string) error {
	b, err := assistant()
	if err != nil {
		return err
	}
	return onThread(ctx, b, "ticket-6", func(t *graph.Thread) error {
		if word != "" {
			return decide(ctx, t, word == "yes")
		}
		_, err := t.Invoke(ctx, state.Update{messages.Write([]agent.Message{agent.UserMessage("Where is order 42?")})})
		if paused, ok := errors.AsType[*graph.Paused](err); ok {
			call := hitl.Requests(paused.Interrupts)[0].Call
			fmt.Printf("may I call %s with %s?\n", call.Name, call.Args)
			return nil
		}
		return err
	})
}

func decide(ctx context.Context, t *graph.Thread, yes bool) error {
	summary, err := t.Summary(ctx)
	if err != nil {
		return err
	}
	var decisions []graph.Answer
	for _, request := range hitl.Requests(summary.Interrupts) {
		if yes {
			decisions = append(decisions, request.Accept("me", ""))
		} else {
			decisions = append(decisions, request.Reject("me", "not yet"))
		}
	}
	final, err := t.Resume(ctx, decisions...)
	if err != nil {
		return err
	}
	chat := messages.Get(final)
	fmt.Println(chat[len(chat)-1].Text)
	return nil
}
