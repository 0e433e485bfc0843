package yamlgraph_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

func TestLoops(t *testing.T) {
	const three = "defaults: {max_iterations: 3}"
	loop := []string{"a j", "j finalize judge.route == finalize", "j b judge.route == redo", "b j"}
	redo, pass := verdict("redo", 0.5), verdict("finalize", 0.9)
	for name, c := range map[string]struct {
		text         string
		replies      script
		ran, skipped string
		limitReached bool
		result       string
	}{
		"passes at once": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm"}, loop...),
			script{"j": {verdict("finalize", 0)}}, "a j", "", false, "a 1",
		},
		"passes on its last verdict": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm"}, loop...),
			script{"j": {redo, redo, pass}}, "a j b j b j", "", false, "b 2",
		},
		"never passes": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm"}, loop...),
			script{"j": {verdict("redo", 1)}}, "a j b j b j", "", true, "b 2",
		},
		"past the engine's usual step limit": {
			flow("defaults: {max_iterations: 80}", []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm"}, loop...),
			script{"j": {redo}}, "a j" + strings.Repeat(" b j", 79), "", true, "b 79",
		},
		"max_loops on the judge": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo") + ", runner: {max_loops: 2}", "b, kind: llm"}, loop...),
			script{"j": {redo}}, "a j b j", "", true, "b 1",
		},
		"picks a used-up node": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm, runner: {max_loops: 1}"}, loop...),
			script{"j": {redo}}, "a j b j", "", true, "b 1",
		},
		"passes over a used-up node": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm", "c, kind: llm, runner: {max_loops: 1}"},
				"a j", "j finalize judge.route == finalize", "j b judge.route == redo", "b c", "c j"),
			script{"j": {redo, redo, pass}}, "a j b c j b j", "c", false, "b 2",
		},
		"the forced exit leads to a second judge": {
			flow("defaults: {max_iterations: 2}", []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm", judgeNode("k", "finalize, redo"), "c, kind: llm"},
				"a j", "j k judge.route == finalize", "j b judge.route == redo", "b j", "k finalize judge.route == finalize", "k c judge.route == redo", "c k"),
			script{"j": {redo}, "k": {redo, pass}}, "a j b j k c k", "", true, "c 1",
		},
		"no finalize route": {
			flow("defaults: {max_iterations: 1}", []string{"a, kind: llm", judgeNode("j", "good, redo"), "b, kind: llm", "c, kind: llm"},
				"a j", "j c judge.route == good", "j b judge.route == redo", "b j", "c finalize"),
			script{"j": {redo}}, "a j", "", true, "a 1",
		},
		"reaches a used-up judge": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize") + ", runner: {max_loops: 1}", judgeNode("k", "finalize, redo"), "b, kind: llm"},
				"a j", "j k judge.route == finalize", "k finalize judge.route == finalize", "k b judge.route == redo", "b j"),
			script{"j": {pass}, "k": {redo}}, "a j k b", "j", true, "b 1",
		},
		"the first edge that holds wins": {
			flow("", []string{"a, kind: llm", judgeNode("j", "finalize"), "b, kind: llm"}, "a j", "j b judge.score < 0.2", "j finalize judge.route == finalize", "b finalize"),
			script{"j": {verdict("finalize", 0.1)}}, "a j b", "", false, "b 1",
		},
		"one route both ends and loops": {
			flow(three, []string{"a, kind: llm", judgeNode("j", "finalize, redo"), "b, kind: llm"}, append([]string{"j finalize judge.route == redo"}, loop...)...),
			script{"j": {redo, pass}}, "a j b j", "", false, "b 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newWorld(t, c.text, c.replies)
			run := x.ends(x.start())
			expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), c.ran)
			expect.Equal(t, x.nodesOf(yamlgraph.EventNodeSkip), c.skipped)
			expect.Equal(t, run.LimitReached, c.limitReached)
			expect.Equal(t, x.nodesOf(yamlgraph.EventLoopLimit) != "", c.limitReached)
			expect.Equal(t, x.file(run.Result), c.result)
		})
	}
}

func TestWhatNodesAreTold(t *testing.T) {
	text := edit(draftWith("prompt: {system_append: 짧게 쓰세요}"), "max_iterations: 2", "max_iterations: 2, pass_threshold: 0.7")
	x := newWorld(t, text, script{"check": {verdict("again", 0.4), verdict("finalize", 1)}}, "file.read")
	x.ends(x.start())
	expect.Contains(t, x.requests["draft"][0].System, `"draft"`, "짧게 쓰세요")
	expect.Contains(t, x.requests["redo"][0].Messages[0].Text, "the task", "draft 1", "because", "shorten it")
	expect.Contains(t, x.requests["check"][0].System, "0.7")
	expect.Contains(t, x.requests["check"][1].Messages[0].Text, "redo 1", "the output of redo.")
	expect.Equal(t, x.offered("check"), nil)
}

func TestMalformedVerdictFailsTheRun(t *testing.T) {
	x := newWorld(t, base, script{"check": {agenttest.Text("Looks fine, finalize."), verdict("ship", 1)}})
	if _, err := x.start(); !errors.Is(err, agent.ErrNoVerdict) {
		t.Fatalf("got %v", err)
	}
	expect.Equal(t, len(x.requests["check"]), 3)
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeError), "check")
	expect.Equal(t, x.events[len(x.events)-1].Status, "failed")
}

func TestNewInputStartsAfresh(t *testing.T) {
	x := newWorld(t, base, script{"check": {verdict("again", 0), verdict("again", 0), verdict("finalize", 1)}})
	expect.Equal(t, x.ends(x.start()).LimitReached, true)
	run := x.ends(x.start())
	expect.Equal(t, run.LimitReached, false)
	expect.Equal(t, len(run.Outputs), 2)
	expect.Equal(t, x.file("out.md"), "draft 2")
}

func TestForkRestoresTheResult(t *testing.T) {
	text := edit(base, "id: redo\n", "id: redo\n    artifacts: {primary: out.md}\n")
	x := newWorld(t, text, script{"check": {verdict("again", 0), verdict("finalize", 1)}})
	x.ends(x.start())
	expect.Equal(t, x.file("out.md"), "redo 1")
	if err := x.thread.Fork(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	x.ends(x.resume())
	expect.Equal(t, x.file("out.md"), "draft 1")
}

func TestJudgeAssessesWorkAndNotRemarks(t *testing.T) {
	for _, c := range []struct{ first, count, want string }{
		{"kind: llm", "", "a"},
		{"kind: llm", ", artifacts: {primary: out.md}", "count"},
		{"kind: func, func: count", "", "count"},
	} {
		text := flow("state_schema: {words: {type: integer, merge: sum_int}}", []string{"a, writes_state: [words], " + c.first, "count, kind: func, writes_state: [words]" + c.count, judgeNode("j", "ok")}, "a count", "count j", "j finalize judge.route == ok")
		x := newWorld(t, text, script{"a": {agenttest.Text(`{"content": "a draft"}`)}, "j": {verdict("ok", 1)}})
		x.ends(x.start())
		expect.Contains(t, x.requests["j"][0].Messages[0].Text, "assess is the output of "+c.want+".")
	}
}

func TestJudgeSavesItsVerdict(t *testing.T) {
	text := flow("", []string{judgeNode("j", "ok") + ", artifacts: {primary: review.json}"}, "j finalize judge.route == ok")
	x := newWorld(t, text, script{"j": {verdict("ok", 0.5)}})
	expect.Equal(t, x.ends(x.start()).Files["review.json"], x.file("review.json"))
	expect.Contains(t, x.file("review.json"), `"score": 0.5`, `"route": "ok"`, "shorten it")
	expect.Equal(t, x.file("out.md"), x.file("review.json"))
}
