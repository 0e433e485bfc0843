package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// A conversation stays with the agent that took it over, under one budget for all its turns.
func ExampleSwarm() {
	ctx := context.Background()
	refund := agent.NewTool("refund", "Refund the order.", func(context.Context, struct{}) (string, error) { return "refunded", nil })
	pay := agenttest.Calls(agenttest.Call("refund", "{}"))
	billingModel := agenttest.Script(pay, agenttest.Text("Done."), pay, agenttest.Text("I cannot."))
	triageModel := agenttest.Script(agenttest.Calls(agenttest.Call("transfer_to_billing", "{}")))
	store := checkpoint.NewMemory()

	chat := agent.Messages("chat")
	g, err := agent.Swarm{Messages: chat, Agents: []agent.Agent{
		{Name: "triage", Description: "Finds out what the customer needs.", Model: triageModel},
		{Name: "billing", Description: "Handles refunds.", Model: billingModel, Tools: []*agent.Tool{refund.Unattended()}},
	}}.Compile(graph.WithCheckpointer(store), budget.WithCaps(budget.Amounts{budget.CallsTo("refund"): 1}))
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

func ExampleAgent_AsTool() {
	chat := agent.Messages("chat")
	model := agenttest.Exchanges(map[string][]agent.Reply{
		"Why are there tides?": {agenttest.Calls(agenttest.Call("researcher", `{"task":"Look up tides."}`)), agenttest.Text("Because of the moon.")},
		"Look up tides.":       {agenttest.Text("The moon pulls the sea.")},
	})

	researcher := agent.Agent{Name: "researcher", Description: "Looks things up.", Model: model}
	supervisor := agent.Agent{Model: model, Tools: []*agent.Tool{researcher.AsTool()}}

	question := chat.Write([]agent.Message{agent.UserMessage("Why are there tides?")})
	update, err := graphtest.RunNode(context.Background(), supervisor.Node(chat), state.NewSnapshot(question))
	messages, _ := chat.Written(update)
	fmt.Println(messages[1].Results[0].Text, messages[2].Text, err)
	// Output: The moon pulls the sea. Because of the moon. <nil>
}

func ExampleWindow() {
	chat := agent.Messages("chat")
	model := agenttest.Exchanges(map[string][]agent.Reply{"Go on.": {agenttest.Text(strings.Repeat("And so on. ", 300))}})
	small := agenttest.Script(agenttest.Text("The user wants more."))

	a := agent.Agent{Model: model, Window: agent.Window{Tokens: 2000, Summarize: true, Model: small}}

	g, err := graph.New(chat).AddNode("a", a.Node(chat)).AddEdge(graph.Start, "a").AddEdge("a", graph.End).Compile()
	if err != nil {
		log.Fatal(err)
	}
	more := state.Update{chat.Write([]agent.Message{agent.UserMessage("Go on.")})}
	run, err := graphtest.Run(context.Background(), g, more, graphtest.Then(more, more, more))
	fmt.Println(len(chat.Get(run.State)), "stored,", len(model.Requests()[3].Messages), "shown", err)
	// Output: 8 stored, 2 shown <nil>
}

func ExampleAgent_beforeModel() {
	chat, customer := agent.Messages("chat"), state.Value[string]("customer")
	model := agenttest.Script(agenttest.Text("Hello, Ann."))

	a := agent.Agent{Model: model, BeforeModel: func(ctx context.Context, s state.Snapshot, req *agent.Request) error {
		req.System += "The customer is " + customer.Get(s) + "."
		return nil
	}}

	s := state.NewSnapshot(customer.Write("Ann"), chat.Write([]agent.Message{agent.UserMessage("Hi.")}))
	_, err := graphtest.RunNode(context.Background(), a.Node(chat), s)
	fmt.Println(model.Requests()[0].System, err)
	// Output: The customer is Ann. <nil>
}

func ExampleTurns() {
	ctx, chat, store := context.Background(), agent.Messages("chat"), checkpoint.NewMemory()
	a := agent.Agent{Model: agenttest.Script(agenttest.Text("A cat.")), Price: &agent.Price{Input: 3_000_000, Output: 15_000_000}}
	g, err := graph.New(chat).AddNode("assistant", a.Node(chat)).AddEdge(graph.Start, "assistant").AddEdge("assistant", graph.End).
		Compile(graph.WithCheckpointer(store))
	if err != nil {
		log.Fatal(err)
	}
	picture := []byte("\x89PNG")
	question := agent.UserMessage("What is this?", agent.File{Name: "pet.png", MediaType: "image/png", Data: picture})
	if _, err := g.Thread("chat-1").Invoke(ctx, state.Update{chat.Write([]agent.Message{question})}); err != nil {
		log.Fatal(err)
	}

	thread := graph.Stored(store, "chat-1")
	turns, err := agent.Turns(ctx, thread, 0)
	if err != nil {
		log.Fatal(err)
	}
	for _, turn := range turns {
		prompt, err := agent.Prompt(ctx, thread, turn)
		fmt.Println(turn.Author, len(prompt.Messages), turn.Reply.Usage.InputTokens, turn.Charged[budget.Cost], err)
	}
	// Output: assistant 1 1004 3042 <nil>
}

func ExampleNewGraphTool() {
	topic, report := state.Value[string]("topic"), state.Value[string]("report")
	sources := state.Reduced("sources", reducer.Append[string]())
	researcher, _ := graph.New(topic, report, sources).
		AddNode("read", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{report.Write("All about " + topic.Get(s)), sources.Write([]string{"almanac.txt"})}, nil
		}).
		AddEdge(graph.Start, "read").AddEdge("read", graph.End).Compile()

	type request struct {
		Topic string `json:"topic"`
	}
	research := agent.NewGraphTool("research", "Research one topic.", researcher,
		func(r request) state.Update { return state.Update{topic.Write(r.Topic)} },
		report.Get,
		sources).Unattended()

	chat := agent.Messages("chat")
	model := agenttest.Script(agenttest.Calls(agenttest.Call("research", `{"topic":"tides"}`)), agenttest.Text("Done."))
	node := agent.Agent{Model: model, Tools: []*agent.Tool{research}}.Node(chat)
	update, err := graphtest.RunNode(context.Background(), node, state.NewSnapshot(chat.Write([]agent.Message{agent.UserMessage("Go.")})))
	messages, _ := chat.Written(update)
	read, _ := sources.Written(update)
	fmt.Println(messages[1].Results[0].Text, read, err)
	// Output: All about tides [almanac.txt] <nil>
}
