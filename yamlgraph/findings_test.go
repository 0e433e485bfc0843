package yamlgraph_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/yamlgraph"
)

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	const parse, schema, unknown = "YAML_PARSE_ERROR", "SCHEMA_ERROR", "UNKNOWN_FIELD"
	for _, c := range []struct{ text, at, code, says string }{
		{"", "1:1", parse, "empty"},
		{draftWith("prompt: Write a report"), "8:13", schema, "prompt: {system_append: ...}"},
		{edit(base, `"true"`, "state.words > 2"), "16:36", "INVALID_CONDITION", "cannot read state"},
		{edit(base, "to: finalize", "to: END"), "17:23", "UNKNOWN_NODE", "write to: finalize"},
		{"# only a comment\n---\n", "1:1", parse, "empty"},
		{edit(base, "    kind: llm", "\tkind: llm"), "8:1", parse, "indented with a tab"},
		{edit(base, "  - id: draft", "\t- id: draft"), "7:1", parse, "indented with a tab"},
		{edit(base, "    artifacts", "  \tartifacts"), "9:3", parse, "indented with a tab"},
		{edit(base, "{primary: out.md}", "{primary: a, 'primary': b}"), "9:29", parse, "first appears on line 9"},
		{base + "---\nid: other\n", "21:1", parse, "second YAML document"},
		{edit(base, "A draft,", "Note: a draft,"), "4:18", parse, "put quotes"},
		{edit(base, "{artifact: out.md}", `{artifact: "out.md}`), "20:22", parse, "close the quote"},
		{edit(base, "{artifact: out.md}", `{artifact: out.md`), "20:11", parse, "close the bracket"},
		{edit(base, "category: test", "category:test"), "3:1", parse, "space after the colon"},
		{edit(base, "A draft", "A caf\xe9"), "4:19", parse, "save the file as UTF-8"},
		{utf16Of(binary.LittleEndian, "\ufeffa: 1\nb") + "\x00\xd8", "2:2", parse, "not valid"},
		{utf16Of(binary.LittleEndian, "\ufeffa: 1\nb") + "x", "2:2", parse, "not valid"},
		{edit(base, "A draft", "A \x1b"), "4:16", parse, "U+001B"},
		{edit(base, `"true"`, "!done"), "16:36", parse, `tag "!done"`},
		{edit(base, `"true"`, "! true"), "16:36", parse, `tag "!"`},
		{draftWith("interrupt_before: !!null true"), "8:23", parse, "tag"},
		{"# a\n%TAG !e! tag:example.com,2000:\n---\n" + base, "2:1", parse, "%TAG"},
		{draftWith("runner: *missing"), "8:13", parse, "define the anchor"},
		{draftWith("runner: &r {<<: *r}"), "8:21", parse, "inside the value"},
		{draftWith("<<: 3"), "8:9", parse, "only merge maps"},
		{draftWith("[a]: 3"), "8:5", parse, "key must be text"},

		{edit(base, `"true"`, "null"), "16:36", schema, "edges[0].when"},
		{edit(base, "version: 1", `version: "1"`), "2:10", schema, "without quotes"},
		{edit(base, "version: 1", "version: 1.5"), "2:10", schema, "whole number"},
		{edit(base, "version: 1", "version: 010"), "2:10", schema, "leading zero"},
		{edit(base, "version: 1", "version: 99999999999999999999"), "2:10", schema, "whole number"},
		{edit(base, "category: test", "category: 1.10"), "3:11", schema, "put it in quotes"},
		{edit(base, "max_iterations: 2", "pass_threshold: .nan"), "5:28", schema, "from 0 to 1"},
		{edit(base, "kind: judge", "kind: jugde"), "11:11", schema, `did you mean "judge"?`},
		{edit(base, "finalize, again]", "again, again]"), "12:57", schema, `repeats "again"`},
		{edit(base, "[finalize, again]", "[]"), "12:49", schema, "is empty"},
		{edit(base, "id: redo", "id: 다시"), "13:9", schema, "ASCII letters"},
		{edit(base, "kind: llm", "kind: judge"), "7:5", schema, `required field "judge"`},
		{edit(base, "kind: judge", "kind: judge\n    runner: {mode: plan}"), "12:14", schema, "cannot have runner.mode: plan"},
		{edit(base, "kind: judge", "kind: judge\n    writes_state: []"), "12:5", schema, "cannot have writes_state"},
		{edit(base, "kind: llm", "kind: func\n    prompt: {}"), "9:5", schema, "kind func cannot have prompt"},
		{draftWith("func: f"), "8:5", schema, "kind llm cannot have func"},
		{draftWith("interrupt_before:"), "8:5", schema, "give it a value"},
		{draftWith(`interrupt_before: "yes"`), "8:23", schema, "true or false"},
		{draftWith("runner: {exclude_tools: shell.exec}"), "8:29", schema, "[shell.exec]"},
		{draftWith("guardrails: {tool_call_budget: {web: {search: 1}}}"), "8:42", schema, "tool_call_budget.web must be a whole number"},

		{draftWith("runner: {exclude_tool: []}"), "8:14", unknown, `did you mean "exclude_tools"?`},
		{draftWith("max_loops: 1"), "8:5", unknown, "move it to nodes[].runner.max_loops"},
		{edit(base, "to: finalize", "to: finalise"), "17:23", "UNKNOWN_NODE", `did you mean "finalize"?`},
		{edit(base, "from: redo", "from: finalize"), "19:12", "UNKNOWN_NODE", "only be the `to`"},
		{edit(base, "approvals_resolved", "approval_resolved"), "19:35", "INVALID_CONDITION", `did you mean "approvals_resolved"?`},
		{edit(everything, "start, to: count, when: \"true\"", "start, to: count, when: approvals_resolved"), "25:36", "PARALLEL_FANOUT_INVALID", "one condition"},
		{edit(everything, "finalize: {", "  - {from: count, to: check, when: true}\nfinalize: {"), "33:23", "PARALLEL_FANIN_INVALID", "second edge"},
		{edit(everything, "[search, count]", "[search, search]"), "11:35", "PARALLEL_GROUP_INVALID", "already a branch"},
		{edit(everything, "[search, count], join: check", "[search, check], join: redo"), "11:35", "PARALLEL_GROUP_INVALID", "judge"},
		{edit(everything, "nodes:", "  - {id: both, branches: [start, redo], join: check}\nnodes:"), "12:10", "PARALLEL_GROUP_INVALID", "line 11"},
		{
			edit(draftWith("guardrails: {tool_call_budget: {a: 2, b: 2}}"), "max_iterations: 2", "max_iterations: 2, max_total_tool_calls: 3"),
			"5:53", "BUDGET_SUM_EXCEEDS_CAP", "add up to 4",
		},
	} {
		all := findings(report(t, c.text))
		if len(all) != 1 || !strings.HasPrefix(all[0].String(), "flow.yaml:"+c.at+": "+c.code) || !strings.Contains(all[0].Message+all[0].Fix, c.says) {
			t.Errorf("want one %s at %s that says %s, got:\n%v", c.code, c.at, c.says, all)
		}
	}
}

func TestAStageReportsEverythingAndStopsTheNext(t *testing.T) {
	text := edit(base, "version: 1", "version: 0", "primary: out.md", "primary: /out.md", "id: redo", "id: draft\n    typo: 1")
	r := report(t, text)
	want := outcome{[]string{"DUPLICATE_NODE_ID", "SCHEMA_ERROR", "UNSAFE_ARTIFACT_PATH"}, []string{"UNKNOWN_FIELD"}}
	if diff := cmp.Diff(want, outcome{codes(r.Errors), codes(r.Warnings)}); diff != "" || r.Stage != 1 {
		t.Errorf("stage %v (-want +got):\n%s", r.Stage, diff)
	}
	if got := r.Errors[1].Node + " " + r.Warnings[0].Node; got != "draft draft" {
		t.Errorf("the findings name the nodes %q", got)
	}
}

func TestArtifactPaths(t *testing.T) {
	for path, safe := range map[string]bool{
		"a.md": true, "a/b.md": true, "./a.md": true, "a..b": true, "..a/.b": true, "결과 1.md": true,
		"": false, "/a": false, `a\b`: false, "..": false, "a/../b": false, "a/..": false,
		"C:/a": false, "c:a": false, ".": false, "a/": false, "a\x00b": false, "a\nb": false,
	} {
		r := report(t, edit(base, "artifact: out.md", fmt.Sprintf("artifact: %q", path)))
		if want := map[bool][]string{false: {"UNSAFE_ARTIFACT_PATH"}}[safe]; !slices.Equal(want, codes(r.Errors)) {
			t.Errorf("%q: got %v, want %v", path, codes(r.Errors), want)
		}
	}
}

func withCondition(when string) string {
	return edit(base, "edges:\n", "edges:\n  - {from: check, to: finalize, when: "+when+"}\n")
}

func TestConditions(t *testing.T) {
	// Each is tried on the route "again" with the scores 0.4, 0.5 and 0.6.
	for when, want := range map[string]string{
		`" true "`: "yyy", "approvals_resolved": "yyy", `'judge.route=="again"'`: "yyy", "judge.route == finalize": "nnn",
		"judge.score < 0.5": "ynn", "judge.score<=.5": "yyn", "judge.score == 0.50": "nyn", "judge.score >= 0.5": "nyy",
		"judge.score > 0.5": "nny", "judge.score > 0": "yyy", "judge.score >= 1.0": "nnn",
	} {
		c, got := load(t, withCondition(when)).Edges[0].When, ""
		for _, score := range []float64{0.4, 0.5, 0.6} {
			got += map[bool]string{true: "y", false: "n"}[c.Holds("again", score)]
		}
		if again := load(t, withCondition(c.String())).Edges[0].When; got != want || again != c {
			t.Errorf("%s: holds %s, want %s; %v prints as %v", when, got, want, c, again)
		}
	}
	for _, when := range []string{
		"false", `""`, "1", "true and true", "not true", "judge.route != again", "judge.route = again", `"judge.route == 'again\""`,
		"judge.route == again or true", "judge.score >= 1.1", "judge.score > -0.1", "judge.score > 5e-1", "judge.score != 0.5", "state.x == 1",
	} {
		if got := codes(report(t, withCondition(when)).Errors); !slices.Equal(got, []string{"INVALID_CONDITION"}) {
			t.Errorf("%s: got %v", when, got)
		}
	}
}

// Random graphs are checked against a transitive closure.
func TestPathsAndCyclesMatchBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		n := 2 + random.IntN(5) // node n is finalize
		judge, bounded := make([]bool, n), random.IntN(2) == 0
		for i := range judge {
			judge[i] = random.IntN(2) == 0
		}
		edges := [][2]int{{random.IntN(n), n}}
		for to := 1; to < n; to++ {
			for range 1 + random.IntN(2) {
				edges = append(edges, [2]int{random.IntN(n), to})
			}
		}
		text := "id: a\nversion: 1\ncategory: a\ndescription: a\nfinalize: {artifact: a}\nnodes:\n"
		for i := range n {
			kind := map[bool]string{false: "llm", true: "judge, judge: {schema: evaluator_v1, route_values: [r]}"}[judge[i]]
			text += fmt.Sprintf("- {id: n%d, kind: %s}\n", i, kind)
			if judge[i] {
				edges = append(edges, [2]int{i, n})
			}
		}
		text += "edges:\n"
		for _, e := range edges {
			text += fmt.Sprintf("- {from: n%d, to: n%d, when: %s}\n", e[0], e[1], map[bool]string{false: "true", true: "judge.route == r"}[judge[e[0]]])
		}
		text = strings.ReplaceAll(text, fmt.Sprintf("to: n%d", n), "to: finalize")
		if bounded {
			text += "defaults: {max_iterations: 1}\n"
		}

		closure := func(withJudges bool) (path [7][7]bool) {
			for _, e := range edges {
				path[e[0]][e[1]] = withJudges || !judge[e[0]]
			}
			for k := range n {
				for i := range n {
					for j := range n + 1 {
						path[i][j] = path[i][j] || path[i][k] && path[k][j]
					}
				}
			}
			return path
		}
		path, unjudged := closure(true), closure(false)
		var want []yamlgraph.Finding
		for i := range n {
			for code, found := range map[yamlgraph.Code]bool{
				yamlgraph.CodeUnreachableNode:     i > 0 && !path[0][i],
				yamlgraph.CodeFinalizeUnreachable: !path[i][n],
				yamlgraph.CodeUnboundedCycle:      unjudged[i][i] || path[i][i] && !bounded,
			} {
				if found {
					want = append(want, yamlgraph.Finding{Code: code})
				}
			}
		}
		if got := codes(report(t, text).Errors); !slices.Equal(got, codes(want)) {
			t.Fatalf("got %v, want %v for\n%s", got, codes(want), text)
		}
		if len(want) == 0 {
			for i, e := range load(t, text).Edges {
				if e.OnCycle != path[edges[i][1]][edges[i][0]] {
					t.Fatalf("wrong OnCycle on %+v in\n%s", e, text)
				}
			}
		}
	}
}
