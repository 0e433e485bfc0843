package agent_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// subTool makes a tool named "sub" of a graph with one agent, which shares the cart.
func subTool(t *testing.T, sub agent.Agent) *agent.Tool {
	g, err := lone(sub.Node(chat)).Compile()
	expect.NoError(t, err)
	return agent.NewGraphTool("sub", "", g, func(q query) state.Update { return says(q.Query) }, answer, cart).Unattended()
}

func TestGraphToolBringsItsApprovalsBudgetAndWrites(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(asks("sub rope", "sub lamp"), agenttest.Text("done")),
		Tools: tools(subTool(t, agent.Agent{Model: relay("add"), Tools: tools(addToCart())}))}
	build := func() (*graph.Graph, error) { return lone(a.Node(chat), a.NodeOptions(chat)...).Compile() }
	input := append(says("go"), cart.Write([]string{"map"}))
	g, err := build()
	expect.NoError(t, err)
	run, err := graphtest.Run(t.Context(), g, input, acceptAll)
	expect.NoError(t, err)
	equal(t, "chat", []string{"user: go", "assistant: sub | sub", "tool: [map rope] | [map rope lamp]", "assistant: done"}, outline(chat.Get(run.State)))
	equal(t, "cart", []string{"map", "rope", "lamp"}, cart.Get(run.State))
	equal(t, "approvals and calls", []int{2, 4}, []int{len(run.Asked), int(spent(t, run.Thread)[budget.Calls])})
	expect.NoError(t, graphtest.Crash(t.Context(), build, input, acceptAll))
}

func TestGraphToolsConversationStaysItsOwn(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(asks("sub rope"), agenttest.Text("done")),
		Tools: tools(subTool(t, agent.Agent{Name: "inner", Model: relay("add"), Tools: tools(addToCart())}))}
	thread, calls := threadOf(t, a), map[string]string{}
	var last graph.Event
	for e := range thread.Stream(t.Context(), says("go")) {
		if reply, ok := e.Data.(agent.ReplyEvent); ok {
			calls[reply.Author] = reply.CallID
		}
		last = e
	}
	messages := chat.Get(stored(t, thread))
	equal(t, "chat", []string{"user: go", "assistant: sub"}, outline(messages))
	equal(t, "the call around each reply", map[string]string{"agent": "", "inner": messages[1].Calls[0].ID}, calls)

	// An edit of what the graph started from does not make it another call.
	expect.NoError(t, thread.Edit(t.Context(), state.Update{notes.Write("edited")}))
	out, err := thread.Resume(t.Context(), waiting(t, last.Err, 1)[0].Accept("", ""))
	expect.NoError(t, err)
	equal(t, "cart", []string{"rope"}, cart.Get(out))
}

func TestToolThatSwallowsACalledGraphsPauseStillWaits(t *testing.T) {
	var d desk
	g, err := lone(agent.Agent{Model: relay("pay"), Tools: tools(d.tool("pay"))}.Node(chat)).Compile()
	expect.NoError(t, err)
	careless := agent.NewTool("sub", "", func(ctx context.Context, q query) (string, error) {
		out, _ := g.Invoke(ctx, says(q.Query))
		return answer(out), nil
	})
	a := agent.Agent{Model: agenttest.Script(asks("sub a"), agenttest.Text("done")), Tools: tools(careless.Unattended())}
	run, err := graphtest.Run(t.Context(), compile(t, lone(a.Node(chat))), says("go"), acceptAll)
	expect.NoError(t, err)
	equal(t, "results", []string{"found a"}, told(chat.Get(run.State)))
}

func TestGraphToolsFailure(t *testing.T) {
	var failure error
	inner, err := lone(func(context.Context, state.Snapshot) (state.Update, error) { return says("fine"), failure }).Compile()
	expect.NoError(t, err)
	tool := agent.NewGraphTool("sub", "", inner, func(query) state.Update { return nil }, answer).Unattended()
	a := agent.Agent{Model: agenttest.Script(asks("sub a"), agenttest.Text("done")), Tools: tools(tool)}

	failure = errBoom
	out, err := threadOf(t, a).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), "boom")

	for _, failure = range []error{&agent.ModelError{Status: 500}, &budget.ExhaustedError{}} {
		thread := threadOf(t, a)
		_, err = thread.Invoke(t.Context(), says("go"))
		fails(t, err, failure, "")
		failure = nil
		out, err = thread.Resume(t.Context())
		expect.NoError(t, err)
		equal(t, "results", []string{"fine"}, told(chat.Get(out)))
	}
}

func TestGraphToolsThatGatherRunInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		found := state.Reduced("found", reducer.Append[string]())
		inner, err := graph.New(notes, found).AddNode("look", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			time.Sleep(time.Second)
			return state.Update{found.Write([]string{notes.Get(s)})}, nil
		}).AddEdge(graph.Start, "look").AddEdge("look", graph.End).Compile()
		expect.NoError(t, err)
		tool := agent.NewGraphTool("sub", "", inner, func(q query) state.Update { return state.Update{notes.Write(q.Query)} }, found.Get, found)
		a := agent.Agent{Model: agenttest.Script(asks("sub a", "sub b", "sub a"), agenttest.Text("done")), Tools: tools(tool.Unattended())}
		began := time.Now()
		out, err := compile(t, graph.New(chat, found).AddNode("a", a.Node(chat)).AddEdge(graph.Start, "a").AddEdge("a", graph.End)).
			Thread("t").Invoke(t.Context(), append(says("go"), found.Write([]string{"old"})))
		expect.NoError(t, err)
		equal(t, "found", []string{"old", "a", "b", "a"}, found.Get(out))
		equal(t, "time", time.Second, time.Since(began))
	})
}
