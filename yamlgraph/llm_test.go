package yamlgraph_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

const (
	searcher = "kind: llm, runner: {mode: plan, force_tool: web.search, min_proposals: 2}, guardrails: {tool_call_budget: {web.search: 3}}"
	gate     = "kind: llm, runner: {mode: plan, force_tool: file.write}, guardrails: {tool_call_budget: {file.write: 1}}"
)

var done = agenttest.Text("done")

func TestToolsOnOffer(t *testing.T) {
	text := flow("state_schema: {n: {type: integer, merge: sum_int}}\nparallel_groups: [{id: g, branches: [b, c], join: d}]", []string{
		"a, kind: llm", "b, kind: llm, writes_state: []", "c, kind: llm, writes_state: [], runner: {exclude_tools: [web.search]}",
		"d, kind: llm, guardrails: {tool_call_budget: {shell.exec: 0}}",
	}, "a b", "a c", "b d", "c d", "d finalize")
	x := newWorld(t, text, script{"b": {agenttest.Calls(agenttest.Call("shell.exec", "{}")), done}}, "shell.exec", "web.search", "clock")
	x.ends(x.start())
	expect.Equal(t, x.offered("a"), []string{"clock", "file.write", "shell.exec", "web.search"})
	expect.Equal(t, x.offered("b"), []string{"clock", "web.search"})
	expect.Equal(t, x.offered("c"), []string{"clock"})
	expect.Equal(t, x.offered("d"), []string{"clock", "file.write", "web.search"})
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolRefused), "b")
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolCall), "")
}

func TestFormatGatesToolsThatTheHostTrusts(t *testing.T) {
	names := []string{"clock", "web.search", "web.fetch", "llm.external_call", "file.delete", "shell.exec", "git.commit", "git.push", "email.send", "payment.charge"}
	var calls []agent.ToolCall
	for _, name := range names {
		calls = append(calls, agenttest.Call(name, "{}"))
	}
	for mode, want := range map[string][]string{"execute": names[1:], "plan": names} {
		x := newWorld(t, flow("", []string{"a, kind: llm, runner: {mode: " + mode + "}"}, "a finalize true"), script{"a": {agenttest.Calls(calls...)}}, names...)
		var asked []string
		for _, r := range x.pauses(x.start()) {
			asked = append(asked, r.Call.Name)
		}
		expect.Equal(t, asked, want)
	}
}

func TestBudgetsAndDedupe(t *testing.T) {
	text := flow("defaults: {max_web_search_calls: 4, dedupe_web_search: true}", []string{"a, " + searcher, "b, " + searcher}, "a b", "b finalize")
	x := newWorld(t, text, script{
		"a": {searches("too few"), searches("1", "2", "3", "past the node's budget"), done},
		"b": {searches(" 1 ", "4", "5", "past the run's cap"), done},
	}, "web.search")
	first := x.pauses(x.start())
	expect.Equal(t, len(first), 3)
	second := x.pauses(x.resume(first[0].Accept("", ""), first[1].Reject("", ""), first[2].Accept("", "")))
	expect.Equal(t, []int{second[0].Number, second[1].Number, len(second)}, []int{4, 5, 2})
	x.ends(x.resume(acceptAll(second)...))
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolCall), "a a b b")
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolRefused), "a b")
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeStart), "a b")
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolDedupe), "b")
	e := x.events[slices.IndexFunc(x.events, func(e yamlgraph.Event) bool { return e.Name == yamlgraph.EventToolDedupe })]
	expect.Equal(t, e, yamlgraph.Event{Time: e.Time, Name: e.Name, Run: "t", Node: "b", Tool: "web.search", Query: "1", Reason: "already_executed_in_run", Skipped: true})
	expect.Equal(t, x.requests["b"][1].Messages[2].Results[0].Text, "result for 1")
}

func TestGateSavesWhatWasAccepted(t *testing.T) {
	x := newWorld(t, flow("", []string{"g, artifacts: {primary: out.md}, " + gate}, "g finalize"), script{"g": {writes("../out.md", "x"), writes("out.md", "proposed")}})
	request := x.pauses(x.start())[0]
	if entries, _ := os.ReadDir(x.dir); len(entries) > 0 {
		t.Errorf("%v was saved before anyone accepted it", entries)
	}
	request = x.pauses(x.resume(request.Edit(json.RawMessage(`{"path": "/out.md", "content": "x"}`), "", "")))[0]
	expect.Contains(t, request.Refusal, "artifacts folder")
	run := x.ends(x.resume(request.Edit(json.RawMessage(`{"path": "./notes/a.md", "content": "edited"}`), "", "")))
	expect.Equal(t, run.Files, map[string]string{"notes/a.md": "edited", "out.md": "edited"})
	expect.Equal(t, x.file("notes/a.md")+x.file("out.md"), "editededited")
	expect.Equal(t, len(x.requests["g"]), 2)
}

func TestAcceptedFileOutranksTheLastReply(t *testing.T) {
	x := newWorld(t, flow("", []string{"a, kind: llm, artifacts: {primary: out.md}"}, "a finalize"), script{"a": {writes("out.md", "the post"), agenttest.Text("I saved it.")}})
	x.ends(x.resume(acceptAll(x.pauses(x.start()))...))
	expect.Equal(t, x.file("out.md"), "the post")
}

func TestMinProposalsBindsOnlyPlanNodes(t *testing.T) {
	x := newWorld(t, flow("", []string{"a, kind: llm, runner: {min_proposals: 2}"}, "a finalize"), nil, "clock")
	expect.Equal(t, x.ends(x.start()).Files["out.md"], "a 1")
}

func TestGateIsNeverSkippedForLackOfBudget(t *testing.T) {
	text := flow("defaults: {max_total_tool_calls: 1}", []string{"a, kind: llm", "g, " + gate}, "a g", "g finalize")
	x := newWorld(t, text, script{"a": {agenttest.Calls(agenttest.Call("clock", "{}")), done}}, "clock")
	if _, err := x.start(); !errors.Is(err, budget.ErrExhausted) {
		t.Errorf("got %v", err)
	}
}

func TestEmptyReplyNeverReplacesAnArtifact(t *testing.T) {
	x := newWorld(t, flow("", []string{"a, kind: llm, artifacts: {primary: out.md}", "b, kind: llm, artifacts: {primary: out.md}"}, "a b", "b finalize"), script{"b": {agenttest.Text(" ")}})
	if _, err := x.start(); !errors.Is(err, agent.ErrBadOutput) {
		t.Errorf("got %v", err)
	}
	expect.Equal(t, x.file("out.md"), "a 1")
}

func TestNoLinkLeadsOutOfTheFolder(t *testing.T) {
	outside := t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "out.md"), []byte("untouched"), 0o644); err != nil {
		t.Fatal(err)
	}
	for artifact, fails := range map[string]bool{"out.md": false, "linked/out.md": true} {
		x := newWorld(t, flow("", []string{"a, kind: llm, artifacts: {primary: " + artifact + "}"}, "a finalize"), nil)
		if err := errors.Join(os.Symlink(outside, filepath.Join(x.dir, "linked")), os.Symlink(filepath.Join(outside, "out.md"), filepath.Join(x.dir, "out.md"))); err != nil {
			t.Skip("symbolic links cannot be made here:", err)
		}
		_, err := x.start()
		expect.Equal(t, err != nil, fails)
		expect.Equal(t, read(t, filepath.Join(outside, "out.md")), "untouched")
	}
}

func TestNodeLimitsItsReplies(t *testing.T) {
	x := newWorld(t, flow("", []string{"a, kind: llm, runner: {max_tokens: 700}"}, "a finalize"), nil)
	x.ends(x.start())
	expect.Equal(t, x.requests["a"][0].MaxTokens, 700)
}
