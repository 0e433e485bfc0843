package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
)

func TestBadEditIsRefusedAtOnce(t *testing.T) {
	sh, web := newShell(t), serve(t)
	edit := func(status int, id, params string, more ...string) string {
		return sh.run(status, append([]string{"approve", "accept", "--run-id", id, "--item", "1", "--edit-params", params}, more...)...).stderr
	}
	id := sh.report(3, web.start(example(t, "human_gate"))...).RunID
	expect.Contains(t, edit(1, id, `{"path": "../x.md"}`), "nothing was changed", "not inside the run's artifacts")
	expect.Contains(t, edit(1, id, `{"content": null}`), "nothing was changed", "content")
	expect.Equal(t, edit(0, id, `{"path": "x.md"}`), "")

	id = sh.report(3, web.start(example(t, "web_research_blog"))...).RunID
	expect.Contains(t, edit(1, id, `{"qeury": "a typo"}`), "nothing was changed", "qeury")
	expect.Contains(t, edit(1, id, `{"query": 7}`), "nothing was changed", "query")
	expect.Contains(t, edit(0, id, `{"query": "new"}`, "--settings", "elsewhere.yaml"), "cannot be checked until the next resume")
	expect.Equal(t, web.searched(), nil)

	id = sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "t", "--model", "rehearsal").RunID
	expect.Equal(t, edit(0, id, `{"query": "new"}`), "")
}

func TestRejectedGateLeavesNothingOpen(t *testing.T) {
	sh := newShell(t, "SUPERSTEP_MODEL=rehearsal")
	sh.write("flow.yaml", `{id: t, version: 1, category: t, description: t, finalize: {artifact: out.md},
nodes: [{id: a, kind: llm},
  {id: gate, kind: llm, runner: {mode: plan, force_tool: file.write}, guardrails: {tool_call_budget: {file.write: 1}}},
  {id: other, kind: llm, runner: {mode: plan, min_proposals: 2}}],
edges: [{from: a, to: gate, when: true}, {from: a, to: other, when: true}, {from: gate, to: finalize, when: true}, {from: other, to: finalize, when: true}]}`)
	id := sh.report(3, "graph", "run", "flow.yaml", "--task", "t").RunID
	sh.run(0, "approve", "reject-all", "--run-id", id, "--tool", "file.write")
	for range 2 {
		r := sh.report(1, "graph", "resume", id, "--execute")
		expect.Equal(t, []any{r.Status, len(r.Items), len(r.NextCommands), r.Used["calls"]}, []any{"rejected", 0, 0, 0})
	}
	expect.Equal(t, strings.Count(sh.run(0, "runs", "show", id).stdout, "withdrawn"), 2)
	expect.Equal(t, []int{len(sh.runs("list", "--status", "paused")), len(sh.runs("list", "--status", "rejected"))}, []int{0, 1})

	store, err := sqlite.Open(t.Context(), filepath.Join(sh.dir, ".superstep/runs.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if summary, err := graph.Stored(store, id).Summary(t.Context()); err != nil || summary.Status != checkpoint.Done || len(summary.Interrupts) > 0 {
		t.Errorf("the thread is %s, and the inspector would still ask about %v (%v)", summary.Status, summary.Interrupts, err)
	}
	expect.Equal(t, len(sh.runs("prune", "--older-than", "0")), 1)
}

func TestHandEditOutlastsTheRun(t *testing.T) {
	sh := newShell(t, "SUPERSTEP_MODEL=rehearsal")
	sh.write("flow.yaml", oneNode("interrupt_after: true")+"checkpointer: true\n")
	id := sh.report(3, "graph", "run", "flow.yaml", "--task", "t").RunID
	result := ".superstep/runs/" + id + "/artifacts/out.md"
	sh.write(result, "mine")
	expect.Contains(t, sh.run(0, "graph", "resume", id, "--execute").stderr, "edited by hand is kept as out.md")
	expect.Equal(t, sh.read(result), "mine")
}
