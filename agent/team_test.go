package agent_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
)

// assigns returns a reply that gives an agent each of the tasks.
func assigns(name string, tasks ...string) agent.Reply {
	var calls []agent.ToolCall
	for _, task := range tasks {
		calls = append(calls, agenttest.Call(name, fmt.Sprintf(`{"task":%q}`, task)))
	}
	return agenttest.Calls(calls...)
}

func supervising(helper agent.Agent, tasks ...string) agent.Agent {
	return agent.Agent{Model: agenttest.Script(assigns(helper.Name, tasks...), agenttest.Text("done")), Tools: tools(helper.AsTool())}
}

func TestAgentAsToolBringsItsApprovalsAndWrites(t *testing.T) {
	a := supervising(agent.Agent{Name: "shopper", Model: relay("add"), Tools: tools(addToCart())}, "rope", "lamp")
	run, err := graphtest.Run(t.Context(), compile(t, lone(a.Node(chat))), says("go"), acceptAll)
	expect.NoError(t, err)
	equal(t, "cart", []string{"rope", "lamp"}, cart.Get(run.State))
	equal(t, "results", []string{"[rope]", "[rope lamp]"}, told(chat.Get(run.State)))
	equal(t, "approvals", 2, len(run.Asked))
}

func TestSubAgentThatGivesUpIsReportedAndKeepsItsWrites(t *testing.T) {
	endless := agenttest.New(func(agent.Request) (agent.Reply, error) { return asks("add tea"), nil })
	a := supervising(agent.Agent{Name: "shopper", Model: endless, MaxTurns: 2, Tools: tools(addToCart().Unattended())}, "shop")
	out, err := threadOf(t, a).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), "!The call failed: turn limit")
	equal(t, "cart", []string{"tea", "tea"}, cart.Get(out))
}

func TestSubAgentOutageFailsTheRunResumably(t *testing.T) {
	outage := &agent.ModelError{Status: 401, Message: "bad key"}
	for name, wrap := range map[string]func(agent.Agent) agent.Agent{
		"AsTool": func(sub agent.Agent) agent.Agent { return supervising(sub, "a") },
		"in a called graph": func(sub agent.Agent) agent.Agent {
			g, err := lone(sub.Node(chat)).Compile()
			expect.NoError(t, err)
			call := agent.NewTool("sub", "", func(ctx context.Context, q query) (string, error) {
				out, err := g.Invoke(ctx, says(q.Query))
				if err != nil {
					return "", err
				}
				return answer(out), nil
			})
			return agent.Agent{Model: agenttest.Script(asks("sub a"), agenttest.Text("done")), Tools: tools(call.ReadOnly())}
		},
		"by hand": func(sub agent.Agent) agent.Agent {
			return agent.Agent{Model: agenttest.Script(asks("sub a"), agenttest.Text("done")), Tools: tools(delegate("sub", sub))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var d desk
			down := true
			model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
				if down && len(req.Messages) > 1 {
					return agent.Reply{}, outage
				}
				return relay("search").Generate(ctx, req)
			})
			thread := threadOf(t, wrap(agent.Agent{Name: "sub", Model: model, Tools: tools(d.tool("search").Unattended())}), caps(budget.CallsTo("sub"), 1))
			_, err := thread.Invoke(t.Context(), says("go"))
			fails(t, err, outage, "")
			down = false
			out, err := thread.Resume(t.Context())
			expect.NoError(t, err)
			equal(t, "results", []string{"found a"}, told(chat.Get(out)))
			d.ran(t, "search a")
		})
	}
}

func TestSubAgentWithAnEmptyBudgetFailsTheRunResumably(t *testing.T) {
	free := supervising(agent.Agent{Name: "dear", Model: always("helped"), Price: &agent.Price{Input: 1e9}}, "a")
	free.Price = &agent.Price{}
	thread := threadOf(t, free, caps(budget.Cost, 10))
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, `call "dear"`)
	out, err := thread.With(caps(budget.Cost, 1e9)).Resume(t.Context())
	expect.NoError(t, err)
	equal(t, "results", []string{"helped"}, told(chat.Get(out)))
}

func TestTokensOfParallelSubAgentsNameTheirCalls(t *testing.T) {
	echo := agenttest.New(func(req agent.Request) (agent.Reply, error) { return agenttest.Text(req.Messages[0].Text), nil })
	byCall := map[string]string{}
	var last graph.Event
	for e, err := range threadOf(t, supervising(agent.Agent{Name: "echo", Model: echo}, "one two", "three four")).Stream(t.Context(), says("go")) {
		expect.NoError(t, err)
		if token, ok := e.Data.(agent.TokenEvent); ok {
			byCall[token.Author+" "+token.CallID] += token.Text
		}
		last = e
	}
	calls := chat.Get(last.Values)[1].Calls
	equal(t, "text", map[string]string{"echo " + calls[0].ID: "one two", "echo " + calls[1].ID: "three four", "agent ": "done"}, byCall)
}

func newSwarm(d *desk) agent.Swarm {
	cashier := agent.Agent{Name: "cashier", Model: relay("refund"), Tools: tools(d.tool("refund"))}
	auditor := agent.Agent{Name: "auditor", Tools: tools(cashier.AsTool()), Model: agenttest.Script(assigns("cashier", "order-7"), agenttest.Text("Checked."))}
	return agent.Swarm{Messages: chat, Agents: []agent.Agent{
		{Name: "triage", Model: agenttest.Exchanges(map[string][]agent.Reply{
			"Refund me.": {agenttest.Calls(agenttest.Call("transfer_to_billing", "{}"))},
			"Bye.":       {agenttest.Text("Goodbye.")},
		})},
		{Name: "billing", Description: "Handles money.", Tools: tools(auditor.AsTool()), Model: agenttest.Exchanges(map[string][]agent.Reply{
			"Refund me.": {assigns("auditor", "check"), agenttest.Text("Refunded.")},
			"Thanks.":    {agenttest.Text("You are welcome.")},
			"Bye.":       {agenttest.Calls(agenttest.Call("transfer_to_triage", "{}"))},
		})},
	}}
}

func TestSwarmRemembersWhoIsSpeaking(t *testing.T) {
	var d desk
	g, err := newSwarm(&d).Compile()
	expect.NoError(t, err)
	run, err := graphtest.Run(t.Context(), g, says("Refund me."), graphtest.Then(says("Thanks."), says("Bye.")), acceptAll)
	expect.NoError(t, err)
	equal(t, "path", []string{"triage", "billing", "billing", "billing", "triage"}, run.Path)
	equal(t, "answer", "Goodbye.", answer(run.State))
	d.ran(t, "refund order-7")
}

func TestSwarmWithAnApprovalTwoAgentsDeepSurvivesACrash(t *testing.T) {
	build := func() (*graph.Graph, error) { return newSwarm(new(desk)).Compile() }
	expect.NoError(t, graphtest.Crash(t.Context(), build, says("Refund me."), graphtest.Then(says("Thanks.")), acceptAll))
}

func TestFaultySwarmIsRefused(t *testing.T) {
	model := always("ok")
	for text, agents := range map[string][]agent.Agent{"no Agents": nil, "needs a Name": {{Model: model}}, "no Model": {{Name: "a"}}} {
		_, err := agent.Swarm{Messages: chat, Agents: agents}.Compile()
		fails(t, err, graph.ErrInvalid, text)
	}
	_, err := agent.Swarm{Messages: chat, Agents: []agent.Agent{{Name: "a", Model: model, Tools: tools(agent.Handover("out", "", "nobody"))}}}.Compile()
	fails(t, err, graph.ErrUnknownNode, "nobody")
}

func TestCapThatMisspellsAToolIsAnError(t *testing.T) {
	model, d := always("ok"), new(desk)
	_, err := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("web.search"))}, caps(budget.CallsTo("Web_search"), 2)).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrInvalid, `budget.CallsTo("web.search")`)
	equal(t, "model calls", 0, len(model.Requests()))

	twins := agent.Agent{Model: relay("web.search"), Tools: tools(d.tool("web.search").Unattended(), d.tool("web_search"))}
	_, err = threadOf(t, twins, caps(budget.CallsTo("web_search"), 0)).Invoke(t.Context(), says("a"))
	expect.NoError(t, err)
	d.ran(t, "web.search a")
}

func TestEdgeThatWouldFireBesideAHandoverIsRefused(t *testing.T) {
	a := agent.Agent{Model: always("ok"), Tools: tools(agent.Handover("to_b", "", "b"))}
	other := agent.Agent{Model: always("ok")}.Node(chat)
	_, err := graph.New(chat).AddNode("a", a.Node(chat), a.NodeOptions(chat)...).AddNode("b", other).AddNode("c", other).
		AddEdge(graph.Start, "a").AddEdge("a", "c").AddEdge("b", graph.End).AddEdge("c", graph.End).Compile()
	fails(t, err, graph.ErrInvalid, `its edge to "c" would fire`)
}
