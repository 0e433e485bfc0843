package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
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
	expect.NoError(t, err)
	equal(t, "results", []string{"added 9007199254740993", "added 18014398509481986"}, told(chat.Get(out)))
	equal(t, "total", 3<<53+4, total.Get(out))
	equal(t, "notes", "b", notes.Get(out))
	equal(t, "runs", 2, runs)

	text, err := add.Run(t.Context(), `{"query":"alone"}`)
	expect.NoError(t, err)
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
	expect.NoError(t, err)
	equal(t, "path", []string{"triage", "billing"}, result.Path)
	holds(t, told(chat.Get(result.State)), "Handed over to billing", "!Not followed", "found a")
	equal(t, "answer", "billing here", answer(result.State))
	expect.NoError(t, graphtest.Crash(t.Context(), func() (*graph.Graph, error) {
		triage.Tools[2] = triage.Tools[2].Repeatable()
		return g, nil
	}, says("go")))
}

func addToCart() *agent.Tool {
	return agent.NewStateTool("add", "",
		func(_ context.Context, s state.Snapshot, q query) ([]string, error) {
			return append(cart.Get(s), q.Query), nil
		},
		func(_ query, items []string) (string, state.Update) {
			return fmt.Sprint(items), state.Update{cart.Write(items)}
		})
}

func TestCallsOfOneReplyLoseNoWrite(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(asks("add rope", "add lamp", "add map"), agenttest.Text("done")), Tools: tools(addToCart().Unattended())}
	build := func() (*graph.Graph, error) { return lone(a.Node(chat)).Compile() }
	out, err := compile(t, lone(a.Node(chat))).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	equal(t, "cart", []string{"rope", "lamp", "map"}, cart.Get(out))
	expect.NoError(t, graphtest.Crash(t.Context(), build, says("go"), acceptAll))
}

func TestWritesKeepTheirOrderHoweverCallsAreApproved(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(asks("add rope", "add lamp", "add map"), agenttest.Text("done")), Tools: tools(addToCart())}
	thread := threadOf(t, a)
	_, err := thread.Invoke(t.Context(), says("go"))
	open := waiting(t, err, 3)
	_, err = thread.Resume(t.Context(), open[2].Accept("", ""))
	waiting(t, err, 2)
	_, err = thread.Resume(t.Context(), open[0].Accept("", ""))
	waiting(t, err, 1)
	out, err := thread.Resume(t.Context(), open[1].Reject("", ""))
	expect.NoError(t, err)
	equal(t, "cart", []string{"rope", "map"}, cart.Get(out))
}

func TestToolsThatWriteThroughReducersRunInParallel(t *testing.T) {
	log := state.Reduced("log", reducer.Append[string]())
	for _, replace := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			note := agent.NewStateTool("note", "",
				func(context.Context, state.Snapshot, query) (bool, error) { time.Sleep(time.Second); return true, nil },
				func(q query, _ bool) (string, state.Update) {
					if replace {
						return "", state.Update{log.Replace([]string{q.Query})}
					}
					return "", state.Update{log.Write([]string{q.Query})}
				})
			a := agent.Agent{Model: agenttest.Script(asks("note a", "note b"), agenttest.Text("done")), Tools: tools(note.Writes(log).Unattended())}
			began := time.Now()
			out, err := compile(t, graph.New(chat, log).AddNode("a", a.Node(chat)).AddEdge(graph.Start, "a").AddEdge("a", graph.End)).Invoke(t.Context(), says("go"))
			equal(t, "time", time.Second, time.Since(began))
			if replace {
				fails(t, err, graph.ErrConflict, `"log"`)
				return
			}
			expect.NoError(t, err)
			equal(t, "log", []string{"a", "b"}, log.Get(out))
		})
	}
}

func TestNodeOptionsDeclareWhatIsKnown(t *testing.T) {
	spy := agent.NewStateTool("spy", "", func(_ context.Context, s state.Snapshot, _ query) (string, error) { return notes.Get(s), nil }, nil).ReadOnly()
	run := func(tool *agent.Tool) error {
		a := agent.Agent{Model: agenttest.Script(asks(tool.Spec().Name+" a"), agenttest.Text("done")), Tools: tools(tool.Unattended())}
		_, err := compile(t, lone(a.Node(chat), a.NodeOptions(chat)...)).Invoke(t.Context(), says("go"))
		return err
	}
	expect.NoError(t, run(spy))
	expect.NoError(t, run(spy.Reads(notes)))
	expect.NoError(t, run(addToCart()))
	expect.NoError(t, run(addToCart().Reads(cart).Writes(cart)))
	fails(t, run(addToCart().Reads(cart).Writes(notes)), state.ErrUnknownChannel, `"cart"`)
	if err := run(spy.Reads(cart)); err == nil || !strings.Contains(err.Error(), `"notes"`) {
		t.Errorf("an undeclared read gave %v", err)
	}
}
