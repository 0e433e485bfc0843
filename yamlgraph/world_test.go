package yamlgraph_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func toolsNamed(names ...string) (tools []*agent.Tool) {
	for _, name := range names {
		tools = append(tools, agent.NewTool(name, "A tool.", func(_ context.Context, args map[string]any) (string, error) {
			return fmt.Sprint("result for ", args["query"]), nil
		}).Unattended())
	}
	return tools
}

func funcsNamed(names ...string) map[string]yamlgraph.Func {
	funcs := map[string]yamlgraph.Func{}
	for _, name := range names {
		funcs[name] = countWords
	}
	return funcs
}

// flow returns a workflow. Each edge is "from to", and then any condition.
func flow(top string, nodes []string, edges ...string) string {
	text := "id: t\nversion: 1\ncategory: t\ndescription: A test.\nfinalize: {artifact: out.md}\n" + top + "\nnodes:\n"
	for _, node := range nodes {
		text += "- {id: " + node + "}\n"
	}
	text += "edges:\n"
	for _, edge := range edges {
		parts := append(strings.SplitN(edge, " ", 3), "approvals_resolved")
		text += fmt.Sprintf("- {from: %s, to: %s, when: %q}\n", parts[0], parts[1], parts[2])
	}
	return text
}

func judgeNode(id, routes string) string {
	return id + ", kind: judge, judge: {schema: evaluator_v1, route_values: [" + routes + "]}"
}

// A script gives a node's replies in order, and then its last for ever. A node
// that has none says its name and how often it has been asked.
type script map[string][]agent.Reply

func verdict(route string, score float64) agent.Reply {
	return agenttest.Text(fmt.Sprintf(`{"route": %q, "score": %v, "reason": "because", "suggestions": ["shorten it"]}`, route, score))
}

func searches(queries ...string) agent.Reply {
	var calls []agent.ToolCall
	for _, query := range queries {
		calls = append(calls, agenttest.Call("web.search", fmt.Sprintf(`{"query": %q}`, query)))
	}
	return agenttest.Calls(calls...)
}

func writes(path, content string) agent.Reply {
	return agenttest.Calls(agenttest.Call("file.write", fmt.Sprintf(`{"path": %q, "content": %q}`, path, content)))
}

// A world is one workflow's thread, with all that it has been seen to do.
type world struct {
	*testing.T
	w      *yamlgraph.Workflow
	thread *graph.Thread
	dir    string

	mu       sync.Mutex
	requests map[string][]agent.Request
	events   []yamlgraph.Event
}

func newWorld(t *testing.T, text string, replies script, tools ...string) *world {
	t.Helper()
	return worldOf(t, load(t, text), replies, tools...)
}

func worldOf(t *testing.T, w *yamlgraph.Workflow, replies script, tools ...string) *world {
	t.Helper()
	x := &world{T: t, w: w, dir: t.TempDir(), requests: map[string][]agent.Request{}}
	model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		task, _ := graph.Current(ctx)
		x.mu.Lock()
		x.requests[task.Node] = append(x.requests[task.Node], req)
		n := len(x.requests[task.Node])
		x.mu.Unlock()
		reply := agenttest.Text(fmt.Sprint(task.Node, " ", n))
		if own := replies[task.Node]; own != nil {
			reply = own[min(n, len(own))-1]
		}
		return agenttest.New(func(agent.Request) (agent.Reply, error) { return reply, nil }).Generate(ctx, req)
	})
	host := yamlgraph.Host{Model: model, Tools: toolsNamed(tools...), Funcs: funcsNamed("count"), Artifacts: func(context.Context) (*os.Root, error) { return os.OpenRoot(x.dir) }}
	g, err := x.w.Compile(host, graph.WithCheckpointer(checkpoint.NewMemory()), x.w.WithEvents(func(e yamlgraph.Event) { x.events = append(x.events, e) }))
	if err != nil {
		t.Fatal(err)
	}
	x.thread = g.Thread("t")
	return x
}

func (x *world) start() (state.Snapshot, error) {
	return x.thread.Invoke(x.Context(), x.w.Input("the task", nil))
}

func (x *world) resume(answers ...graph.Answer) (state.Snapshot, error) {
	return x.thread.Resume(x.Context(), answers...)
}

func (x *world) ends(s state.Snapshot, err error) yamlgraph.Run {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
	run, err := yamlgraph.ReadRun(s)
	if err != nil {
		x.Fatal(err)
	}
	return run
}

func (x *world) pauses(_ state.Snapshot, err error) []hitl.Request {
	x.Helper()
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		x.Fatalf("want a pause, got %v", err)
	}
	return hitl.Requests(paused.Interrupts)
}

func acceptAll(requests []hitl.Request) (answers []graph.Answer) {
	for _, r := range requests {
		answers = append(answers, r.Accept("ann", ""))
	}
	return answers
}

// nodesOf returns the node of each event of that name, in order.
func (x *world) nodesOf(name yamlgraph.EventName) string {
	var nodes []string
	for _, e := range x.events {
		if e.Name == name {
			nodes = append(nodes, e.Node)
		}
	}
	return strings.Join(nodes, " ")
}

func (x *world) offered(node string) (names []string) {
	for _, tool := range x.requests[node][0].Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

func (x *world) file(name string) string { return read(x.T, x.dir+"/"+name) }
