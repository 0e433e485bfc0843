package agent_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	chat  = agent.Messages("chat")
	notes = state.Value[string]("notes")
	cart  = state.Value[[]string]("cart")

	errBoom = errors.New("boom")
)

type query struct {
	Query string `json:"query"`
}

// A desk makes tools, and notes each run of them.
type desk struct {
	mu   sync.Mutex
	runs []string
}

func (d *desk) tool(name string) *agent.Tool {
	return agent.NewTool(name, "", func(_ context.Context, q query) (string, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.runs = append(d.runs, name+" "+q.Query)
		return "found " + q.Query, nil
	})
}

func (d *desk) ran(t *testing.T, want ...string) {
	t.Helper()
	equal(t, "the calls that ran", want, slices.Sorted(slices.Values(d.runs)))
}

// asks returns a reply with a call for each "tool query".
func asks(calls ...string) agent.Reply {
	var list []agent.ToolCall
	for _, c := range calls {
		name, q, _ := strings.Cut(c, " ")
		list = append(list, agenttest.Call(name, `{"query":"`+q+`"}`))
	}
	return agenttest.Calls(list...)
}

func tools(list ...*agent.Tool) []*agent.Tool { return list }

func says(text string) state.Update {
	return state.Update{chat.Write([]agent.Message{agent.UserMessage(text)})}
}

func prompt(text string) []agent.Message { return []agent.Message{agent.UserMessage(text)} }

func compile(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(append([]graph.Option{graph.WithCheckpointer(checkpoint.NewMemory())}, options...)...)
	expect.NoError(t, err)
	return g
}

func lone(node graph.NodeFunc, options ...graph.NodeOption) *graph.Builder {
	return graph.New(chat, notes, cart).AddNode("agent", node, options...).AddEdge(graph.Start, "agent").AddEdge("agent", graph.End)
}

func threadOf(t testing.TB, a agent.Agent, options ...graph.Option) *graph.Thread {
	t.Helper()
	return compile(t, lone(a.Node(chat)), options...).Thread("t")
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// same is equal for values with messages, whose generated fields want may leave out.
func same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := graphtest.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t testing.TB, err, want error, text string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want %v with %q", err, want, text)
	}
}

func waiting(t testing.TB, err error, n int) []hitl.Request {
	t.Helper()
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok || len(hitl.Requests(paused.Interrupts)) != n {
		t.Fatalf("got %v, want a pause for %d approvals", err, n)
	}
	return hitl.Requests(paused.Interrupts)
}

// told returns the results in a conversation, with "!" before each error.
func told(messages []agent.Message) (texts []string) {
	for _, m := range messages {
		for _, r := range m.Results {
			if r.IsError {
				r.Text = "!" + r.Text
			}
			texts = append(texts, r.Text)
		}
	}
	return texts
}

// outline returns each message's role, and its text, the tools that it calls or its results.
func outline(messages []agent.Message) (lines []string) {
	for _, m := range messages {
		parts := told([]agent.Message{m})
		if m.Text != "" {
			parts = append(parts, m.Text)
		}
		for _, c := range m.Calls {
			parts = append(parts, c.Name)
		}
		lines = append(lines, string(m.Role)+": "+strings.Join(parts, " | "))
	}
	return lines
}

func always(text string) *agenttest.Model {
	return agenttest.New(func(agent.Request) (agent.Reply, error) { return agenttest.Text(text), nil })
}

func lastRequest(m *agenttest.Model) agent.Request { return m.Requests()[len(m.Requests())-1] }

var acceptAll = graphtest.Answers(func(in graph.Interrupt) graph.Answer {
	return hitl.Requests([]graph.Interrupt{in})[0].Accept("ann", "")
})

// holds checks that each text has its part.
func holds(t testing.TB, texts []string, parts ...string) {
	t.Helper()
	if !slices.EqualFunc(texts, parts, strings.Contains) {
		t.Errorf("got %q, want texts with %q", texts, parts)
	}
}

func answer(s state.Snapshot) string { return chat.Get(s)[len(chat.Get(s))-1].Text }

func spent(t testing.TB, thread *graph.Thread) budget.Amounts {
	t.Helper()
	usage, err := budget.Stored(context.Background(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	return usage.Used
}
