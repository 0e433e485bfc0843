package agent_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A conversation stays with the agent that took it over, under one budget for all its turns.
func Example_conversation() {
	ctx := context.Background()
	refund := agent.NewTool("refund", "Refund the order.", func(context.Context, struct{}) (string, error) { return "refunded", nil })
	pay := agenttest.Calls(agenttest.Call("refund", "{}"))
	billing := agent.Agent{Tools: []*agent.Tool{refund.Unattended()},
		Model: agenttest.Script(pay, agenttest.Text("Done."), pay, agenttest.Text("I cannot."))}
	triage := agent.Agent{Tools: []*agent.Tool{agent.Handover("to_billing", "For refunds.", "billing")},
		Model: agenttest.Script(agenttest.Calls(agenttest.Call("to_billing", "{}")))}

	chat, active := agent.Messages("chat"), state.Value[string]("active")
	g, err := graph.New(chat, active).
		AddNode("triage", triage.Node(chat), graph.Targets("billing")).
		AddNode("billing", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			update, err := billing.Node(chat)(ctx, s)
			return append(update, active.Write("billing")), err
		}).
		AddConditionalEdges(graph.Start, func(s state.Snapshot) string { return cmp.Or(active.Get(s), "triage") }, "triage", "billing").
		AddEdge("triage", graph.End).AddEdge("billing", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()), budget.WithCaps(budget.Amounts{budget.CallsTo("refund"): 1}))
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"I want a refund.", "And another."} {
		thread := g.Thread("chat-1")
		if usage, err := budget.Stored(ctx, &thread.StoredThread, 0); err == nil {
			thread = thread.With(budget.WithCaps(usage.Left))
		} else if !errors.Is(err, checkpoint.ErrNotFound) {
			log.Fatal(err)
		}
		out, err := thread.Invoke(ctx, state.Update{chat.Write([]agent.Message{agent.UserMessage(text)})})
		if err != nil {
			log.Fatal(err)
		}
		messages := chat.Get(out)
		fmt.Printf("%.25s\n", messages[len(messages)-2].Results[0].Text)
	}
	// Output:
	// refunded
	// Not run: budget exhausted
}
