package agent_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestToolWritesOnceAcrossAPause(t *testing.T) {
	total, runs := state.Reduced("total", reducer.Sum[int64]()), 0
	add := agent.NewStateTool("add", "",
		func(_ context.Context, s state.Snapshot, _ query) (int64, error) {
			runs++
			return total.Get(s) + 1<<53, nil
		},
		func(q query, n int64) (string, state.Update) {
			return fmt.Sprint("added ", n), state.Update{total.Write(n), nil, notes.Write(q.Query)}
		})
	a := agent.Agent{Model: agenttest.Script(asks("add a"), asks("add b"), agenttest.Text("done")), Tools: tools(add)}
	// The node writes notes without being allowed to read them.
	thread := compile(t, graph.New(chat, total, notes).AddNode("agent", a.Node(chat), graph.Reads(chat, total)).
		AddEdge(graph.Start, "agent").AddEdge("agent", graph.End)).Thread("t")
	_, err := thread.Invoke(t.Context(), append(says("go"), total.Write(1)))
	_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	must(t, err)
	equal(t, "results", []string{"added 9007199254740993", "added 18014398509481986"}, told(chat.Get(out)))
	equal(t, "total", 3<<53+4, total.Get(out))
	equal(t, "notes", "b", notes.Get(out))
	equal(t, "runs", 2, runs)

	text, err := add.Run(t.Context(), `{"query":"alone"}`)
	must(t, err)
	equal(t, "run alone", "added 9007199254740992", text)
}

func TestResultThatCannotBeRecordedStopsTheRun(t *testing.T) {
	tool := agent.NewStateTool("get", "", func(context.Context, state.Snapshot, query) (any, error) { return query{}, nil },
		func(query, any) (string, state.Update) { return "", nil })
	_, err := threadOf(t, agent.Agent{Model: agenttest.Script(asks("get a")), Tools: tools(tool.Unattended())}).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrUnstorable, "the tool ran")
}

func TestOnlyTheFirstHandoverIsFollowed(t *testing.T) {
	var d desk
	first := agenttest.Calls(agenttest.Call("to_billing", ""), agenttest.Call("to_sales", "{}"), asks("search a").Message.Calls[0])
	model := agenttest.Script(first, agenttest.Text("billing here"))
	triage := agent.Agent{Model: model, Tools: tools(agent.Handover("to_billing", "", "billing"), agent.Handover("to_sales", "", "sales"), d.tool("search").Unattended())}
	expert := agent.Agent{Model: model}.Node(chat)
	g := compile(t, graph.New(chat).AddNode("triage", triage.Node(chat), graph.Targets("billing", "sales")).AddNode("billing", expert).AddNode("sales", expert).
		AddEdge(graph.Start, "triage").AddEdge("triage", graph.End).AddEdge("billing", graph.End).AddEdge("sales", graph.End))
	result, err := graphtest.Run(t.Context(), g, says("go"))
	must(t, err)
	equal(t, "path", []string{"triage", "billing"}, result.Path)
	holds(t, told(chat.Get(result.State)), "Handed over to billing", "!Not followed", "found a")
	equal(t, "answer", "billing here", answer(result.State))
	must(t, graphtest.Crash(t.Context(), func() (*graph.Graph, error) {
		triage.Tools[2] = triage.Tools[2].Repeatable()
		return g, nil
	}, says("go")))
}
