package agent_test

import (
	"context"
	"encoding/json"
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
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func ExampleAgent_Node() {
	ctx := context.Background()
	model := agenttest.Script(agenttest.Calls(agenttest.Call("email.send", `{"to":"ann"}`)), agenttest.Text("Sent."))

	type email struct {
		To string `json:"to"`
	}
	send := agent.NewTool("email.send", "Send the report.", func(ctx context.Context, e email) (string, error) {
		return "sent to " + e.To, nil
	})
	chat := agent.Messages("chat")
	assistant := agent.Agent{Model: model, System: "Be brief.", Tools: []*agent.Tool{send}}
	g, err := graph.New(chat).
		AddNode("assistant", assistant.Node(chat)).
		AddEdge(graph.Start, "assistant").
		AddEdge("assistant", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()), budget.WithCaps(budget.Amounts{budget.Tokens: 50_000}))
	if err != nil {
		log.Fatal(err)
	}
	thread := g.Thread("chat-1")
	out, err := thread.Invoke(ctx, state.Update{chat.Write([]agent.Message{agent.UserMessage("Mail Ann the report.")})})
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		request := hitl.Requests(paused.Interrupts)[0]
		fmt.Printf("%s %s\n", request.Call.Name, request.Call.Args)
		out, err = thread.Resume(ctx, request.Accept("bob", ""))
	}
	messages := chat.Get(out)
	fmt.Println(messages[len(messages)-1].Text, err)
	// Output:
	// email.send {"to":"ann"}
	// Sent. <nil>
}

// An agent is a plain value, so a node can make one for each tenant.
func ExampleAgent_Run() {
	models := map[string]agent.Model{"acme": agenttest.Script(agenttest.Text("The moon."))}
	tenant, question, answer := state.Value[string]("tenant"), state.Value[string]("question"), state.Value[string]("answer")

	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		a := agent.Agent{Model: models[tenant.Get(s)]}
		result, err := a.Run(ctx, "answer", s, []agent.Message{agent.UserMessage(question.Get(s))})
		if err != nil {
			return nil, err
		}
		return append(result.Update, answer.Write(result.Text)), nil
	}
	fmt.Println(graphtest.RunNode(context.Background(), node, state.NewSnapshot(tenant.Write("acme"), question.Write("What causes tides?"))))
	// Output: [answer="The moon."] <nil>
}

// A person reads, and may change, what the model wants to save.
func ExampleTool_Final() {
	type file struct {
		Content string `json:"content"`
	}
	save := agent.NewTool("file.write", "Save the post.", func(context.Context, file) (string, error) { return "saved", nil })
	model := agenttest.Script(agenttest.Calls(agenttest.Call("file.write", `{"content":"Draft"}`)))

	gate := agent.Agent{Model: model, Tools: []*agent.Tool{save.Final()}, Plan: true, ForceTool: "file.write", MustRun: true}
	_, err := graphtest.RunNode(context.Background(), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		result, err := gate.Run(ctx, "gate", s, []agent.Message{agent.UserMessage("Write a post.")})
		for _, call := range result.Final {
			fmt.Printf("%s %s\n", call.Value, call.Args)
		}
		return nil, err
	}, state.NewSnapshot(), graphtest.Answers(func(in graph.Interrupt) graph.Answer {
		return hitl.Requests([]graph.Interrupt{in})[0].Edit(json.RawMessage(`{"content":"Better"}`), "ann", "")
	}))
	fmt.Println(err)
	// Output:
	// saved {"content":"Better"}
	// <nil>
}

func ExampleNewStateTool() {
	type item struct {
		Name string `json:"name"`
	}
	chat, cart := agent.Messages("chat"), state.Value[[]string]("cart")
	add := agent.NewStateTool("cart.add", "Add an item.",
		func(ctx context.Context, s state.Snapshot, it item) ([]string, error) {
			return append(cart.Get(s), it.Name), nil
		},
		func(_ item, items []string) (string, state.Update) {
			return fmt.Sprintf("%d in the cart", len(items)), state.Update{cart.Write(items)}
		})
	model := agenttest.Script(agenttest.Calls(agenttest.Call("cart.add", `{"name":"tea"}`)), agenttest.Text("Added."))
	node := agent.Agent{Model: model, Tools: []*agent.Tool{add.Unattended()}}.Node(chat)
	update, err := graphtest.RunNode(context.Background(), node,
		state.NewSnapshot(cart.Write([]string{"milk"}), chat.Write([]agent.Message{agent.UserMessage("Tea, please.")})))
	items, _ := cart.Written(update)
	fmt.Println(items, err)
	// Output: [milk tea] <nil>
}

func ExampleHandover() {
	chat := agent.Messages("chat")
	model := agenttest.Script(agenttest.Calls(agenttest.Call("to_billing", "{}")), agenttest.Text("Billing here."))
	billing := agent.Agent{Model: model}

	triage := agent.Agent{Model: model, Tools: []*agent.Tool{agent.Handover("to_billing", "For invoices.", "billing")}}
	g, err := graph.New(chat).
		AddNode("triage", triage.Node(chat), triage.NodeOptions(chat)...).
		AddNode("billing", billing.Node(chat)).
		AddEdge(graph.Start, "triage").
		AddEdge("triage", graph.End).
		AddEdge("billing", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range g.Stream(context.Background(), state.Update{chat.Write([]agent.Message{agent.UserMessage("My invoice is wrong.")})}) {
		if err != nil {
			log.Fatal(err)
		}
		if token, ok := event.Data.(agent.TokenEvent); ok {
			fmt.Print(token.Text)
		}
	}
	// Output: Billing here.
}

func ExampleOutput() {
	a := agent.Agent{Model: agenttest.Script(agenttest.Text(`{"steps":[]}`), agenttest.Text(`{"steps":["read","write"]}`))}

	type outline struct {
		Steps []string `json:"steps"`
	}
	outlines := agent.NewOutput(func(o outline) error {
		if len(o.Steps) == 0 {
			return errors.New("give at least one step")
		}
		return nil
	})
	_, err := graphtest.RunNode(context.Background(), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		o, _, err := outlines.Run(ctx, a, "outline", s, []agent.Message{agent.UserMessage("Plan an essay.")})
		fmt.Println(o)
		return nil, err
	}, state.NewSnapshot())
	fmt.Println(err)
	// Output:
	// &{[read write]}
	// <nil>
}

func ExampleJudge() {
	model := agenttest.Script(agenttest.Text(`{"score":0.4,"route":"research","reason":"No sources."}`))

	judge := agent.Judge{Model: model, System: "Every claim needs a source.", Routes: []string{"publish", "research"}}
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		verdict, err := judge.Run(ctx, "verdict", draft.Get(s))
		if err != nil {
			return nil, err
		}
		return state.Update{graph.Goto(verdict.Route)}, nil
	}
	fmt.Println(graphtest.RunNode(context.Background(), node, state.NewSnapshot(draft.Write("Tides come from wind."))))
	// Output: [Goto("research")] <nil>
}

func ExampleReviseLoop() {
	writer := agenttest.Script(agenttest.Text("The moon causes tides."))
	critic := agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if strings.Contains(req.Messages[0].Text, "moon") {
			return agenttest.Text(`{"score":0.9,"route":"pass"}`), nil
		}
		return agenttest.Text(`{"score":0.2,"route":"revise","suggestions":["Check the cause."]}`), nil
	})

	task, draft, review := state.Value[string]("task"), state.Value[string]("draft"), state.Value[agent.Review]("review")
	polish, err := agent.ReviseLoop{
		Judge:     agent.Judge{Model: critic, PassMark: 0.85},
		Writer:    agent.Agent{Model: writer},
		MaxRounds: 3,
		Task:      task, Draft: draft, Review: review,
	}.Compile()
	if err != nil {
		log.Fatal(err)
	}
	out, err := polish.Invoke(context.Background(), state.Update{task.Write("Explain tides."), draft.Write("Wind causes tides.")})
	fmt.Println(draft.Get(out), review.Get(out).Round, review.Get(out).LimitReached, err)
	// Output: The moon causes tides. 2 false <nil>
}

func ExampleMessages() {
	chat := agent.Messages("chat")
	s := state.NewSnapshot(chat.Write([]agent.Message{{ID: "1", Role: agent.RoleUser, Text: "Hi"}, {ID: "2", Role: agent.RoleUser, Text: "Helo"}}))
	s = s.Apply(state.Update{chat.Write([]agent.Message{agent.RemoveMessage("1"), {ID: "2", Role: agent.RoleUser, Text: "Hello"}})})
	fmt.Println(len(chat.Get(s)), chat.Get(s)[0].Text)
	// Output: 1 Hello
}

func ExampleWithModelMiddleware() {
	chat := agent.Messages("chat")
	node := agent.Agent{Model: agenttest.Script(agenttest.Text("Hello there."))}.Node(chat)

	logged := agent.WithModelMiddleware(func(ctx context.Context, req agent.Request, next agent.Model) (agent.Reply, error) {
		reply, err := next.Generate(ctx, req)
		fmt.Println(reply.Model, reply.Usage.OutputTokens, err)
		return reply, err
	})
	_, err := graphtest.RunNode(context.Background(), node, state.NewSnapshot(chat.Write([]agent.Message{agent.UserMessage("Hi")})), graphtest.With(logged))
	fmt.Println(err)
	// Output:
	// scripted 3 <nil>
	// <nil>
}
