package yamlgraph

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/termtext"
)

// IRType is the IR's graph_type. It changes nothing else in the IR.
type IRType string

// The values of graph_type.
const (
	IRGraph   IRType = "graph"
	IRPattern IRType = "pattern"
)

// IR returns the workflow's intermediate representation: indented JSON with
// every default filled in, for other programs to read.
func (w *Workflow) IR(graphType IRType, compiledAt time.Time) ([]byte, error) {
	var checkpointer any = orNull(w.Checkpointer, "")
	if w.Checkpointer == "true" {
		checkpointer = true
	}
	var schema object
	for _, key := range w.State {
		schema = append(schema, member{key.Name, object{{"type", key.Type}, {"merge", key.Merge}}})
	}
	return object{
		{"graph_type", graphType},
		{"id", w.ID},
		{"compiled_at", compiledAt.UTC().Format(time.RFC3339)},
		{"version", w.Version},
		{"category", w.Category},
		{"description", w.Description},
		{"entry_node", w.Entry},
		{"checkpointer", checkpointer},
		{"defaults", object{
			{"max_iterations", orNull(w.Defaults.MaxIterations, Unlimited)},
			{"max_total_tool_calls", orNull(w.Defaults.MaxTotalToolCalls, Unlimited)},
			{"max_web_search_calls", orNull(w.Defaults.MaxWebSearchCalls, Unlimited)},
			{"pass_threshold", w.Defaults.PassThreshold},
			{"dedupe_web_search", w.Defaults.DedupeWebSearch},
		}},
		{"state_schema", schema},
		{"parallel_groups", objects(w.Groups, func(g Group) object {
			return object{{"id", g.ID}, {"branches", g.Branches}, {"join", g.Join}}
		})},
		{"nodes", objects(w.Nodes, nodeIR)},
		{"edges", objects(w.Edges, edgeIR)},
		{"finalize", object{{"artifact", w.Artifact}}},
		{"langgraph_builder", w.builderIR()},
	}.indented()
}

func nodeIR(n Node) object {
	var budgets object
	for _, tool := range slices.Sorted(maps.Keys(n.ToolBudgets)) {
		budgets = append(budgets, member{tool, n.ToolBudgets[tool]})
	}
	var judge any
	if n.Kind == KindJudge {
		judge = object{{"schema", judgeSchema}, {"route_values", n.Routes}}
	}
	ir := object{
		{"id", n.ID},
		{"kind", n.Kind},
		{"func", orNull(n.Func, "")},
		{"runner", object{
			{"mode", n.Mode},
			{"force_tool", orNull(n.ForceTool, "")},
			{"min_proposals", n.MinProposals},
			{"max_loops", orNull(n.MaxLoops, Unlimited)},
			{"exclude_tools", orEmpty(n.ExcludeTools)},
		}},
		{"prompt", object{{"system_append", n.SystemAppend}}},
		{"guardrails", object{{"tool_call_budget", budgets}}},
		{"artifacts", object{{"primary", orNull(n.Artifact, "")}}},
		{"judge", judge},
		{"reads_state", orEmpty(n.Reads)},
		{"writes_state", orEmpty(n.Writes)},
		{"interrupt_before", n.InterruptBefore},
		{"interrupt_after", n.InterruptAfter},
	}
	if n.CacheSeconds > 0 {
		ir = append(ir, member{"cache_seconds", n.CacheSeconds})
	}
	if n.MaxTokens > 0 {
		ir = append(ir, member{"max_tokens", n.MaxTokens})
	}
	if n.ReadsOutputs != nil {
		ir = append(ir, member{"reads_outputs", n.ReadsOutputs})
	}
	return ir
}

func edgeIR(e Edge) object {
	var operand any = orNull(e.When.Route, "")
	if e.When.Type == WhenScore {
		operand = e.When.Score
	}
	return object{
		{"from", e.From},
		{"to", e.To},
		{"when", e.When.String()},
		{"ast", object{{"type", e.When.Type}, {"op", orNull(e.When.Op, "")}, {"value", operand}}},
	}
}

func (w *Workflow) builderIR() object {
	type choice struct{ judge, route string }
	targets := map[choice]string{}
	for _, e := range slices.Backward(w.Edges) { // so that the first edge wins
		if e.When.Type == WhenRoute {
			targets[choice{e.From, e.When.Route}] = e.To
		}
	}
	before, after, conditional := []string{}, []string{}, []object{}
	for _, n := range w.Nodes {
		if n.InterruptBefore {
			before = append(before, n.ID)
		}
		if n.InterruptAfter {
			after = append(after, n.ID)
		}
		if n.Kind == KindJudge {
			var paths object
			for _, route := range n.Routes {
				paths = append(paths, member{route, targets[choice{n.ID, route}]})
			}
			conditional = append(conditional, object{{"source", n.ID}, {"path_map", paths}})
		}
	}
	return object{{"interrupt_before", before}, {"interrupt_after", after}, {"add_conditional_edges", conditional}}
}

// orNull returns nil, a JSON null, if v is the value that means "not set".
func orNull[T comparable](v, unset T) *T {
	if v == unset {
		return nil
	}
	return &v
}

func objects[T any](list []T, convert func(T) object) []object {
	out := make([]object, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

// object is a JSON object that keeps its members in order, which a map cannot.
type object []member

type member struct {
	name  string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false) // keep "judge.score >= 0.8" readable
	b.WriteByte('{')
	for i, m := range o {
		if i > 0 {
			b.WriteByte(',')
		}
		if err := encoder.Encode(m.name); err != nil {
			return nil, err
		}
		b.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, fmt.Errorf("encode %s: %w", m.name, err)
		}
	}
	b.WriteByte('}')
	return b.Bytes(), nil
}

// indented returns o as a document that ends in a newline and is safe for a terminal.
func (o object) indented() ([]byte, error) {
	text, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var b bytes.Buffer
	if err := json.Indent(&b, text, "", "  "); err != nil {
		return nil, err
	}
	b.WriteByte('\n')
	return termtext.JSON(b.Bytes()), nil
}
