// Package rehearsal stands in for a workflow's model, tools and funcs, so that
// it can be walked offline. Everything that it says starts with [Mark].
package rehearsal

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

// Mark tells stand-in text from real work.
const Mark = "[rehearsal]"

const (
	// fileWrite is left to the workflow, which saves only into the run's own folder.
	fileWrite = "file.write"
	// spareTool is for a plan node that must propose something, and names no tool.
	spareTool = "rehearsal.tool"
)

// Host returns a model, and every tool and func that w names.
func Host(w *yamlgraph.Workflow) yamlgraph.Host {
	m := &model{w: w, nodes: map[string]yamlgraph.Node{}, out: map[string][]yamlgraph.Edge{}, types: map[string]string{}}
	host := yamlgraph.Host{Model: m, Funcs: map[string]yamlgraph.Func{}}
	for _, n := range w.Nodes {
		m.nodes[n.ID] = n
		if n.Kind == yamlgraph.KindFunc {
			host.Funcs[n.Func] = func(context.Context, yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
				return yamlgraph.FuncOutput{Text: fmt.Sprintf("%s Stand-in output of the func %s.\n", Mark, n.Func)}, nil
			}
		}
	}
	for _, e := range w.Edges {
		m.out[e.From] = append(m.out[e.From], e)
	}
	for _, key := range w.State {
		m.types[key.Name] = key.Type
	}
	names := append(w.Tools(), spareTool)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name != fileWrite {
			host.Tools = append(host.Tools, agent.NewTool(name, "A stand-in.", func(context.Context, map[string]any) (string, error) {
				return fmt.Sprintf("%s Stand-in result: %s was not called.", Mark, name), nil
			}))
		}
	}
	return host
}

type model struct {
	w     *yamlgraph.Workflow
	nodes map[string]yamlgraph.Node
	out   map[string][]yamlgraph.Edge
	types map[string]string
}

func (m *model) Generate(ctx context.Context, req agent.Request) (agent.Reply, error) {
	task, _ := graph.Current(ctx)
	task.Node = strings.TrimSuffix(task.Node, ".") // the graph adds one to an id that the engine reserves
	n := m.nodes[task.Node]
	reply := agent.Reply{Message: agent.Message{Role: agent.RoleAssistant}, Stop: agent.StopEnd, Provider: "rehearsal", Model: "rehearsal"}
	proposed := slices.ContainsFunc(req.Messages, func(m agent.Message) bool { return len(m.Calls) > 0 })
	var err error
	tool := toolFor(n, req)
	switch {
	case n.Kind == yamlgraph.KindJudge:
		reply.Message.Text, err = m.verdict(ctx, task)
	case n.Mode == yamlgraph.ModePlan && (n.MinProposals > 0 || req.ForceTool != "") && tool != "" && !proposed:
		reply.Stop = agent.StopToolCalls
		reply.Message.Calls, err = m.calls(n, tool, task.Step)
	default:
		reply.Message.Text, err = m.output(n, task.Step)
	}
	return reply, err
}

// toolFor picks the tool on offer with the largest budget, or else the spare one.
func toolFor(n yamlgraph.Node, req agent.Request) string {
	offered := func(name string) bool {
		return slices.ContainsFunc(req.Tools, func(t agent.ToolSpec) bool { return t.Name == name })
	}
	best := ""
	for _, name := range slices.Sorted(maps.Keys(n.ToolBudgets)) {
		if offered(name) && n.ToolBudgets[name] > n.ToolBudgets[best] {
			best = name
		}
	}
	if n.ToolBudgets[best] < n.MinProposals && offered(spareTool) {
		return spareTool
	}
	return best
}

// maxCalls keeps an absurd min_proposals from filling the memory.
const maxCalls = 10_000

// calls differ within a round, and from those of any other node or visit.
func (m *model) calls(n yamlgraph.Node, tool string, step int) ([]agent.ToolCall, error) {
	calls := make([]agent.ToolCall, min(max(n.MinProposals, 1), maxCalls))
	for i := range calls {
		text := fmt.Sprintf("%s proposal %d of %s at step %d", Mark, i+1, n.ID, step)
		args := map[string]string{"query": text}
		if tool == fileWrite {
			args = map[string]string{"path": m.w.Artifact, "content": text + "\n"}
			if n.Artifact != "" {
				args["path"] = n.Artifact
			}
		}
		raw, err := json.Marshal(args)
		if err != nil {
			return nil, err
		}
		calls[i] = agent.ToolCall{ID: fmt.Sprint("rehearsal_", i+1), Name: tool, Arguments: string(raw)}
	}
	return calls, nil
}

func (m *model) output(n yamlgraph.Node, step int) (string, error) {
	text := fmt.Sprintf("%s Stand-in output of %s at step %d. No model wrote it.\n", Mark, n.ID, step)
	if len(n.Writes) == 0 {
		return text, nil
	}
	label, values := Mark+" "+n.ID, map[string]any{}
	for _, key := range n.Writes {
		switch m.types[key] {
		case "string":
			values[key] = label
		case "list":
			values[key] = []string{label}
		case "dict":
			values[key] = map[string]string{"from": label}
		default:
			values[key] = 1
		}
	}
	raw, err := json.Marshal(map[string]any{"content": text, "state": values})
	return string(raw), err
}
