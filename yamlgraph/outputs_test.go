package yamlgraph_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

// shown lists the nodes whose outputs a request of a node held, in order.
func (x *world) shown(node string, request int) string {
	var nodes []string
	for _, m := range regexp.MustCompile(`<(?:output|verdict) node="(\w+)"`).FindAllStringSubmatch(x.requests[node][request].Messages[0].Text, -1) {
		nodes = append(nodes, m[1])
	}
	return strings.Join(nodes, " ")
}

// twoPaths has a long path a, b, c and a short one a, slow. The node c has those fields.
func twoPaths(fields string) string {
	return flow("checkpointer: true\nstate_schema: {n: {type: integer, merge: sum_int}}",
		[]string{"c, kind: llm, interrupt_before: true" + fields, "b, kind: llm", "slow, kind: llm, artifacts: {primary: out.md}", "a, kind: llm", "join, kind: llm"},
		"a b", "b c", "a slow", "c join", "slow join", "join finalize")
}

func TestReadsOutputsNarrowsWhatANodeIsGiven(t *testing.T) {
	for fields, want := range map[string]string{
		"":                                    "a b slow",
		", reads_outputs: [slow, join, b, a]": "a b slow",
		", reads_outputs: [b]":                "b",
		", reads_outputs: []":                 "",
	} {
		x := newWorld(t, twoPaths(fields), nil)
		for run := range 2 { // the second sees nothing of the first
			x.pauses(x.start())
			x.ends(x.resume())
			expect.Equal(t, x.shown("c", run), want)
			expect.Equal(t, x.shown("join", run), "a b slow c")
		}
	}
	_, err := yamlgraph.Load("flow.yaml", []byte(twoPaths(", reads_outputs: [slwo]")))
	if !errors.Is(err, yamlgraph.CodeUnknownNode) {
		t.Fatalf("got %v", err)
	}
	expect.Contains(t, err.Error(), "reads_outputs", `did you mean "slow"`)
}

func TestNarrowedLoopKeepsItsLimits(t *testing.T) {
	text := flow("defaults: {max_iterations: 5}",
		[]string{"a, kind: llm", judgeNode("j", "finalize, redo") + ", reads_outputs: [a]", "b, kind: llm, runner: {max_loops: 2}, reads_outputs: [j]"},
		"a j", "j finalize judge.route == finalize", "j b judge.route == redo", "b j")
	x := newWorld(t, text, script{"j": {verdict("redo", 0)}})
	expect.Equal(t, x.ends(x.start()).LimitReached, true)
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "a j b j b j")
	expect.Equal(t, []string{x.shown("j", 2), x.shown("b", 1)}, []string{"a j", "b j"})
}

func TestBranchesShareOnlyTheChannelsThatTheyNeed(t *testing.T) {
	for fields, want := range map[string][]string{
		"":                                       {"outputs"},
		", reads_outputs: [b], reads_state: [n]": nil,
		", reads_outputs: [slow]":                {"output.slow"},
	} {
		g, err := load(t, twoPaths(fields)).Compile(yamlgraph.Host{Model: agenttest.Script()})
		if err != nil {
			t.Fatal(err)
		}
		reads, writes := map[string][]string{}, map[string][]string{}
		for _, n := range g.Topology().Nodes {
			reads[n.Name], writes[n.Name] = n.Reads, n.Writes
			if n.Name != graph.Start && n.Name != graph.End && (n.Reads == nil || n.Writes == nil) {
				t.Errorf("%s does not declare its reads and writes", n.Name)
			}
		}
		var shared []string
		for _, channel := range reads["c"] {
			if slices.Contains(writes["slow"], channel) {
				shared = append(shared, channel)
			}
		}
		expect.Equal(t, shared, want)
	}
}

func TestToolsWriteIsNotDropped(t *testing.T) {
	foreign := state.Value[int]("foreign")
	tool := agent.NewStateTool("note", "Writes.",
		func(context.Context, state.Snapshot, struct{}) (int, error) { return 1, nil },
		func(_ struct{}, n int) (string, state.Update) { return "noted", state.Update{foreign.Write(n)} })
	w := load(t, flow("", []string{"a, kind: llm"}, "a finalize"))
	model := agenttest.Script(agenttest.Calls(agenttest.Call("note", "{}")), done)
	g, err := w.Compile(yamlgraph.Host{Model: model, Tools: []*agent.Tool{tool.Unattended()}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := g.Invoke(t.Context(), w.Input("t", nil)); !errors.Is(err, state.ErrUnknownChannel) {
		t.Errorf("got %v", err)
	}
}

func TestFuncOwnsItsInputAndItsTextIsExact(t *testing.T) {
	const latin1 = "caf\xe9"
	scribble := func(_ context.Context, in yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
		clear(in.Outputs)
		return yamlgraph.FuncOutput{Text: latin1}, nil
	}
	w := load(t, flow("", []string{"a, kind: func, func: f", "b, kind: func, func: f"}, "a b", "b finalize"))
	g, err := w.Compile(yamlgraph.Host{Funcs: map[string]yamlgraph.Func{"f": scribble}})
	if err != nil {
		t.Fatal(err)
	}
	x := &world{T: t}
	run := x.ends(g.Invoke(t.Context(), w.Input(latin1, nil)))
	expect.Equal(t, run.Outputs, []yamlgraph.Output{{Node: "a", Visit: 1, Text: latin1}, {Node: "b", Visit: 1, Text: latin1}})
	expect.Equal(t, []string{run.Task, run.Files["out.md"]}, []string{latin1, latin1})
}
