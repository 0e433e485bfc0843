package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

// newShop builds the program that testdata/v1/shop.json was stored by: a greeter, and
// then, in a subgraph, a clerk that fills a cart and pays.
func newShop(store checkpoint.Store, clerkModel agent.Model, paid *int) (*graph.Graph, error) {
	add := agent.NewStateTool("cart.add", "",
		func(_ context.Context, s state.Snapshot, q query) ([]string, error) {
			return append(cart.Get(s), q.Query), nil
		},
		func(_ query, items []string) (string, state.Update) {
			return fmt.Sprint(items), state.Update{cart.Write(items)}
		})
	pay := agent.NewTool("pay", "", func(context.Context, query) (string, error) { *paid++; return "paid", nil })
	greeter := agent.Agent{Model: agenttest.New(func(agent.Request) (agent.Reply, error) { return agenttest.Text("Welcome."), nil })}
	clerk := agent.Agent{Model: clerkModel, Tools: []*agent.Tool{add.Unattended(), pay}}
	till, err := graph.New(chat, cart).AddNode("clerk", clerk.Node(chat)).AddEdge(graph.Start, "clerk").AddEdge("clerk", graph.End).Compile()
	if err != nil {
		return nil, err
	}
	return graph.New(chat, cart).AddNode("greeter", greeter.Node(chat)).AddSubgraph("till", till).
		AddEdge(graph.Start, "greeter").AddEdge("greeter", "till").AddEdge("till", graph.End).Compile(graph.WithCheckpointer(store))
}

func clerkScript() *agenttest.Model {
	return agenttest.Script(agenttest.Calls(agenttest.Call("cart.add", `{"query":"tea"}`)), agenttest.Calls(agenttest.Call("pay", `{"query":"card"}`)), agenttest.Text("Thank you."))
}

// releasedShop opens one of the threads that the first release stored.
func releasedShop(t *testing.T, name string, status checkpoint.Status, clerk agent.Model, paid *int) *graph.Thread {
	var threads map[string][]storedRecord
	data, err := os.ReadFile("testdata/v1/shop.json")
	expect.NoError(t, errors.Join(err, json.Unmarshal(data, &threads)))
	g, err := newShop(storeOf(t, threads[name], status), clerk, paid)
	expect.NoError(t, err)
	return g.Thread("t")
}

func TestReleasedAgentResumesInsideASubgraph(t *testing.T) {
	clerk, paid := clerkScript(), 0
	thread := releasedShop(t, "paused", checkpoint.Paused, clerk, &paid)
	summary, err := thread.Summary(t.Context())
	expect.NoError(t, err)
	out, err := thread.Resume(t.Context(), hitl.Requests(summary.Interrupts)[0].Accept("ann", ""))
	expect.NoError(t, err)
	equal(t, "chat", []string{"user: Tea, please.", "assistant: Welcome.", "assistant: cart.add", "tool: [tea]", "assistant: pay", "tool: paid", "assistant: Thank you."}, outline(chat.Get(out)))
	equal(t, "cart", []string{"tea"}, cart.Get(out))
	equal(t, "payments and model calls", []int{1, 1}, []int{paid, len(clerk.Requests())})
}

func TestReleasedThreadWithABlankMessageGoesOn(t *testing.T) {
	thread := releasedShop(t, "blank", checkpoint.Failed, agenttest.Script(agenttest.Text("Yes?")), nil)
	out, err := thread.With(graph.WithAbandon()).Invoke(t.Context(), says("Hello"))
	expect.NoError(t, err)
	equal(t, "chat", []string{"user:  ", "user: Hello", "assistant: Welcome.", "assistant: Yes?"}, outline(chat.Get(out)))
}
