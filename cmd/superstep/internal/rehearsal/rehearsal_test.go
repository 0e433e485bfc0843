package rehearsal_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/cmd/superstep/internal/rehearsal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/yamlgraph"
)

// randomFile returns a workflow with forks, joins, gates and loops that may cross.
func randomFile(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	size := 2 + r.IntN(7)
	name := func(i int) string {
		if i >= size {
			return "finalize"
		}
		return fmt.Sprint("n", i)
	}
	var nodes, edges strings.Builder
	for i := range size {
		edge := func(to int, when string) { fmt.Fprintf(&edges, "- {from: n%d, to: %s, when: %s}\n", i, name(to), when) }
		later := i + 1 + r.IntN(size-i)
		var fields string
		if i > 0 && r.IntN(3) == 0 {
			pass := pick("finalize", "good")
			fields = "kind: judge, judge: {schema: evaluator_v1, route_values: [redo, " + pass + "]}" + pick("", ", runner: {max_loops: 2}")
			if r.IntN(3) == 0 {
				edge(later, pick("judge.score < 0.6", "judge.score >= 0.5"))
			}
			edge(i+1, "judge.route == "+pass)
			edge(1+r.IntN(size), "judge.route == redo")
		} else {
			fields = pick("kind: llm", "kind: func", "kind: llm, runner: {max_loops: 1}", "kind: llm, writes_state: [k]", "kind: llm, interrupt_after: true",
				"kind: llm, runner: {mode: plan, min_proposals: 2}", "kind: llm, runner: {min_proposals: 2}", "kind: llm, runner: {mode: plan}",
				"kind: llm, runner: {mode: plan, force_tool: web.fetch, min_proposals: 0}, guardrails: {tool_call_budget: {web.fetch: 1}}",
				"kind: llm, writes_state: [k], runner: {mode: plan, force_tool: file.write, min_proposals: 0}, guardrails: {tool_call_budget: {file.write: 50}}",
				"kind: llm, writes_state: [k], runner: {mode: plan, force_tool: web.search, min_proposals: 2}, guardrails: {tool_call_budget: {web.search: 3}}",
				"kind: llm, runner: {mode: plan, force_tool: file.write}, guardrails: {tool_call_budget: {file.write: 50}}",
				"kind: llm, runner: {mode: plan, force_tool: email.send, max_loops: 1}, guardrails: {tool_call_budget: {email.send: 1}}")
			if edge(i+1, "true"); r.IntN(3) == 0 {
				edge(later, "true")
			}
		}
		fmt.Fprintf(&nodes, "- {id: n%d, %s}\n", i, fields)
	}
	return fmt.Sprintf(`id: a
version: 1
category: a
description: a
checkpointer: true
defaults: {max_iterations: %d, dedupe_web_search: true}
state_schema: {k: {type: %s, merge: last_write}}
finalize: {artifact: out.md}
nodes:
%sedges:
%s`, 1+r.IntN(3), pick("string", "integer", "float", "list", "dict"), &nodes, &edges)
}

func TestAnyValidFileIsWalkedWithinItsLimits(t *testing.T) {
	for seed := range uint64(300) {
		text := randomFile(rand.New(rand.NewPCG(seed, 0)))
		if seed%4 == 0 {
			text = strings.NewReplacer("n1", graph.Start, "n2", graph.End).Replace(text)
		}
		w, err := yamlgraph.Load("random.yaml", []byte(text))
		if err == nil {
			err = walk(t, w)
		}
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, text)
		}
	}
}

func walk(t *testing.T, w *yamlgraph.Workflow) error {
	counts := map[string]int{}
	g, err := w.Compile(rehearsal.Host(w), graph.WithCheckpointer(checkpoint.NewMemory()), w.WithEvents(func(e yamlgraph.Event) {
		counts[string(e.Name)]++
		counts[string(e.Name)+" "+e.Node]++
	}))
	if err != nil {
		return err
	}
	out, err := g.Thread("t").Invoke(t.Context(), w.Input("task", nil))
	for paused := new(graph.Paused); errors.As(err, &paused); {
		var answers []graph.Answer
		for _, r := range hitl.Requests(paused.Interrupts) {
			answers = append(answers, r.Accept("", ""))
		}
		out, err = g.Thread("t").Resume(t.Context(), answers...)
	}
	if err != nil {
		return err
	}
	run, err := yamlgraph.ReadRun(out)
	if err != nil || !strings.HasPrefix(run.Files[run.Result], rehearsal.Mark) {
		return fmt.Errorf("the result is %q: %w", run.Files[run.Result], err)
	}
	for _, n := range w.Nodes {
		started, ended := counts["node.start "+n.ID], counts["node.complete "+n.ID]
		if started != ended || ended > n.MaxLoops || n.Kind == yamlgraph.KindJudge && ended > w.Defaults.MaxIterations {
			return fmt.Errorf("%s started %d times and ended %d", n.ID, started, ended)
		}
	}
	usage, err := budget.Stored(t.Context(), &g.Thread("t").StoredThread, 0)
	if asked := counts["approval.request"]; err != nil || counts["tool.dedupe"] > 0 || counts["tool.call"] != asked || usage.Used[budget.Calls] != int64(asked) {
		return fmt.Errorf("events %v, usage %v: %w", counts, usage.Used, err)
	}
	return nil
}
