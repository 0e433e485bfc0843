package yamlgraph_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

const everything = `id: test.everything
version: 3
category: test
description: Every field.
checkpointer: true
defaults: {max_iterations: 2, max_web_search_calls: 4, dedupe_web_search: true}
state_schema:
  notes: {type: list, merge: append_list}
  best: {type: float, merge: last_write}
parallel_groups:
  - {id: both, branches: [search, count], join: check}
nodes:
  - {id: start, kind: func, interrupt_after: true}
  - id: search
    kind: llm
    runner: {mode: plan, force_tool: web.search, exclude_tools: [shell.exec, shell.exec]}
    guardrails: {tool_call_budget: {web.search: 3, file.read: 0}}
    prompt: {system_append: Be brief.}
    writes_state: [notes]
  - {id: count, kind: func, func: stats.count, reads_state: [notes], writes_state: [best]}
  - {id: check, kind: judge, judge: {schema: evaluator_v1, route_values: [ok, again]}}
  - {id: redo, kind: llm, runner: {max_loops: 1}, interrupt_before: true, artifacts: {primary: ./out//a.md}}
edges:
  - {from: start, to: search, when: true}
  - {from: start, to: count, when: "true"}
  - {from: search, to: check, when: approvals_resolved}
  - {from: count, to: check, when: true}
  - {from: check, to: finalize, when: judge.score>=0.90}
  - {from: check, to: finalize, when: judge.route == 'ok'}
  - {from: check, to: redo, when: judge.route==again}
  - {from: check, to: finalize, when: judge.route == again}
  - {from: redo, to: check, when: true}
finalize: {artifact: out/a.md}
`

func TestWorkflowIsComplete(t *testing.T) {
	const none, execute = yamlgraph.Unlimited, yamlgraph.ModeExecute
	always := yamlgraph.Condition{Type: yamlgraph.WhenAlways}
	route := func(name string) yamlgraph.Condition {
		return yamlgraph.Condition{Type: yamlgraph.WhenRoute, Op: "==", Route: name}
	}
	want := &yamlgraph.Workflow{
		ID: "test.everything", Version: 3, Category: "test", Description: "Every field.",
		Checkpointer: "true", Entry: "start", Artifact: "out/a.md",
		Defaults: yamlgraph.Defaults{MaxIterations: 2, MaxTotalToolCalls: none, MaxWebSearchCalls: 4, PassThreshold: 0.85, DedupeWebSearch: true},
		State: []yamlgraph.StateKey{
			{Name: "notes", Type: "list", Merge: "append_list"},
			{Name: "best", Type: "float", Merge: "last_write"},
		},
		Groups: []yamlgraph.Group{{ID: "both", Source: "start", Branches: []string{"search", "count"}, Join: "check"}},
		Nodes: []yamlgraph.Node{
			{ID: "start", Kind: yamlgraph.KindFunc, Func: "start", Mode: execute, MaxLoops: none, InterruptAfter: true},
			{
				ID: "search", Kind: yamlgraph.KindLLM, Mode: yamlgraph.ModePlan, ForceTool: "web.search", MinProposals: 1, MaxLoops: none,
				ExcludeTools: []string{"shell.exec"}, ToolBudgets: map[string]int{"web.search": 3, "file.read": 0},
				SystemAppend: "Be brief.", Writes: []string{"notes"}, Group: "both",
			},
			{ID: "count", Kind: yamlgraph.KindFunc, Func: "stats.count", Mode: execute, MaxLoops: none, Reads: []string{"notes"}, Writes: []string{"best"}, Group: "both"},
			{ID: "check", Kind: yamlgraph.KindJudge, Routes: []string{"ok", "again"}, Mode: execute, MaxLoops: none},
			{ID: "redo", Kind: yamlgraph.KindLLM, Mode: execute, MaxLoops: 1, InterruptBefore: true, Artifact: "out/a.md"},
		},
		Edges: []yamlgraph.Edge{
			{From: "start", To: "search", When: always},
			{From: "start", To: "count", When: always},
			{From: "search", To: "check", When: yamlgraph.Condition{Type: yamlgraph.WhenApprovalsResolved}},
			{From: "count", To: "check", When: always},
			{From: "check", To: "finalize", When: yamlgraph.Condition{Type: yamlgraph.WhenScore, Op: ">=", Score: 0.9}},
			{From: "check", To: "finalize", When: route("ok")},
			{From: "check", To: "redo", When: route("again"), OnCycle: true},
			{From: "check", To: "finalize", When: route("again")},
			{From: "redo", To: "check", When: always, OnCycle: true},
		},
		Report: yamlgraph.Report{File: "flow.yaml", Stage: 3},
	}
	w := load(t, everything)
	if diff := cmp.Diff(want, w, meaning()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"web.search"}, w.Tools()); diff != "" {
		t.Errorf("Tools (-want +got):\n%s", diff)
	}
}

func TestIR(t *testing.T) {
	at := time.Date(2026, 2, 23, 20, 0, 0, 5, time.FixedZone("KST", 9*60*60))
	for path, c := range map[string]struct {
		text string
		kind yamlgraph.IRType
	}{"testdata/everything.ir.json": {everything, yamlgraph.IRGraph}, "testdata/base.ir.json": {base, yamlgraph.IRPattern}} {
		ir, err := load(t, c.text).IR(c.kind, at)
		if err != nil {
			t.Fatal(err)
		}
		golden(t, path, ir)
	}
}

func TestWorkflowKeepsItsOwnText(t *testing.T) {
	source := []byte(base)
	w, err := yamlgraph.Load("flow.yaml", source)
	if err != nil {
		t.Fatal(err)
	}
	clear(source)
	run, err := yamlgraph.ReadRun(state.NewSnapshot(w.Input("t", nil)...))
	if err != nil || run.Origin.Source != base {
		t.Errorf("got %q, %v", run.Origin.Source, err)
	}
}

func TestLoadFS(t *testing.T) {
	files := fstest.MapFS{"flows/a.yaml": {Data: []byte(base)}}
	if w, err := yamlgraph.LoadFS(files, "flows/a.yaml"); err != nil || w.ID != "test.base" || w.Report.File != "flows/a.yaml" {
		t.Errorf("LoadFS = %v, %v", w, err)
	}
	if _, err := yamlgraph.LoadFS(files, "b.yaml"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "b.yaml") {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := yamlgraph.LoadFS(files, "flows"); err == nil || errors.Is(err, yamlgraph.CodeYAMLParseError) {
		t.Errorf("a folder gave %v", err)
	}
}

func TestPitfallYAMLNamesOnlyWhatTheHostSupplies(t *testing.T) {
	host := yamlgraph.Host{Funcs: funcsNamed("strings.Upper"), Tools: toolsNamed("file.read")}
	for _, c := range []struct {
		text  string
		code  yamlgraph.Code
		where string
	}{
		{edit(base, "kind: llm", "kind: func\n    func: os.RemoveAll"), yamlgraph.CodeMissingFunc, "flow.yaml:9:11"},
		{edit(base, "kind: llm", "kind: func"), yamlgraph.CodeMissingFunc, "flow.yaml:7:9"},
		{draftWith("runner: {mode: plan, force_tool: web.search}", "guardrails: {tool_call_budget: {web.search: 1}}"), yamlgraph.CodeMissingTool, "flow.yaml:8:38"},
		{draftWith("runner: {exclude_tool: [shell.exec]}"), yamlgraph.CodeUnknownField, "flow.yaml:8:14"},
		{draftWith("kind: judge"), yamlgraph.CodeYAMLParseError, "flow.yaml:9:5"},
		{draftWith("prompt: !include ../secret.yaml"), yamlgraph.CodeYAMLParseError, "flow.yaml:8:13"},
		{draftWith("prompt: !!python/object/apply:os.getcwd []"), yamlgraph.CodeYAMLParseError, "flow.yaml:8:13"},
		{"include: ../secret.yaml\n" + base, yamlgraph.CodeUnknownField, "flow.yaml:1:1"},
	} {
		w, err := yamlgraph.Load("flow.yaml", []byte(c.text))
		if err == nil {
			err = w.CheckHost(host).Err()
		}
		if !errors.Is(err, c.code) || errors.Is(err, yamlgraph.CodeSchemaError) || !strings.Contains(err.Error(), c.where) {
			t.Errorf("want %s at %s, got %v", c.code, c.where, err)
		}
	}
}

func TestPitfallMisspeltStateKeyIsALoadError(t *testing.T) {
	_, err := yamlgraph.Load("flow.yaml", []byte(edit(everything, "writes_state: [notes]", "writes_state: [ntoes]")))
	if !errors.Is(err, yamlgraph.CodeStateKeyUndeclared) {
		t.Fatalf("got %v", err)
	}
	for _, want := range []string{"flow.yaml:19:20", `"search" writes the state key "ntoes"`, `did you mean "notes"?`} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no %s in:\n%v", want, err)
		}
	}
}

func TestCheckHostLetsARunStart(t *testing.T) {
	w := load(t, edit(everything, "file.read: 0", "file.read: 1", "version:", "owner: me\nversion:"))
	r := w.CheckHost(yamlgraph.Host{Tools: toolsNamed("web.search"), Funcs: funcsNamed("start", "stats.count"), AllowUnknownFields: true})
	if diff := cmp.Diff(outcome{[]string{}, []string{"MISSING_TOOL", "UNKNOWN_FIELD"}}, outcome{codes(r.Errors), codes(r.Warnings)}); diff != "" || r.Err() != nil {
		t.Errorf("(-want +got):\n%s\n%v", diff, r.Err())
	}
}

func TestMisspeltSafeguardIsAnError(t *testing.T) {
	host := yamlgraph.Host{Tools: toolsNamed("shell.exec", "web_search")}
	for text, says := range map[string]string{
		draftWith("runner: {exclude_tools: [Shell_Exec]}"):                            `8:30: MISSPELT_TOOL: "draft" has "Shell_Exec" in exclude_tools`,
		draftWith("guardrails: {tool_call_budget: {shell-exec: 0}}"):                  `write "shell.exec"`,
		draftWith("runner: {exclude_tools: [file_write]}"):                            `write "file.write"`,
		edit(base, "max_iterations: 2", "max_iterations: 2, max_web_search_calls: 1"): `would not hold the tool "web_search"`,
		draftWith("runner: {exclude_tools: [shell_exec, shell.exec, git.push]}"):      "",
	} {
		err := load(t, text).CheckHost(host).Err()
		if errors.Is(err, yamlgraph.CodeMisspeltTool) != (says != "") {
			t.Fatalf("want %q, got %v", says, err)
		}
		expect.Contains(t, fmt.Sprint(err), says)

		underWay, err := yamlgraph.Origin{Source: text}.Load()
		if err != nil {
			t.Fatal(err)
		}
		expect.Equal(t, codes(underWay.CheckHost(host).Errors), []string{})
	}
}
