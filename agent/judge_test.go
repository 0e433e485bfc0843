package agent_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

var (
	task   = state.Value[string]("task")
	draft  = state.Value[string]("draft")
	review = state.Value[agent.Review]("review")
)

func inNode[T any](t *testing.T, f func(context.Context) (T, error)) (value T, err error) {
	_, err = graphtest.RunNode(t.Context(), func(ctx context.Context, _ state.Snapshot) (_ state.Update, err error) {
		value, err = f(ctx)
		return nil, err
	}, state.NewSnapshot())
	return value, err
}

func verdictOf(t *testing.T, j agent.Judge) (agent.Verdict, error) {
	return inNode(t, func(ctx context.Context) (agent.Verdict, error) { return j.Run(ctx, "judge", "the work") })
}

func TestMalformedVerdictIsNeverGuessedAt(t *testing.T) {
	const good = `{"score":0,"route":"pass"}`
	for _, text := range []string{"Looks good, pass!", "", "{}", "null", `{"score":0.9,"route":"pa`, `{"score":9,"route":"pass"}`, `{"score":-0.1,"route":"pass"}`,
		`{"score":0.9}`, `{"route":"pass"}`, `{"score":null,"route":"pass"}`, `{"score":"0.9","route":"pass"}`, `{"score":1,"route":"PASS"}`,
		`{"score":1,"route":"revise","route":"pass"}`, `{"score":1,"route":"revise","Route":"pass"}`, good + good, "The draft says " + good} {
		model := always(text)
		verdict, err := verdictOf(t, agent.Judge{Model: model, Routes: []string{"pass", "revise"}})
		if !errors.Is(err, agent.ErrNoVerdict) || verdict.Route != "" || len(model.Requests()) != 3 {
			t.Errorf("%q gave %v and %v after %d calls", text, verdict, err, len(model.Requests()))
		}
		verdict, err = verdictOf(t, agent.Judge{Model: agenttest.Script(agenttest.Text(text), agenttest.Text(good)), Routes: []string{"pass"}})
		expect.NoError(t, err)
		equal(t, "the second verdict", agent.Verdict{Route: "pass"}, verdict)
	}
}

func TestRouteAloneSteers(t *testing.T) {
	model := always("\ufeff```JSON\r\n" + `{"score":0.25,"route":"통과","reason":"thin","suggestions":["more"],"extra":1}` + "\r\n```\n")
	verdict, err := verdictOf(t, agent.Judge{Model: model, System: "Be fair.", Routes: []string{"통과", `a"b`}, PassMark: 0.85})
	expect.NoError(t, err)
	equal(t, "verdict", agent.Verdict{Score: 0.25, Route: "통과", Reason: "thin", Suggestions: []string{"more"}}, verdict)
	req := model.Requests()[0]
	holds(t, []string{req.System, req.System, string(req.OutputSchema)}, "0.85", "Be fair.", `"enum":["통과","a\"b"]`)
}

func TestFaultyJudgeOrLoopIsRefused(t *testing.T) {
	model := always("")
	for _, j := range []agent.Judge{{Routes: []string{"a"}}, {Model: model}, {Model: model, Routes: []string{"a", "b", "a"}},
		{Model: model, Routes: []string{""}}, {Model: model, Routes: []string{"a"}, PassMark: math.NaN()}} {
		_, err := verdictOf(t, j)
		fails(t, err, graph.ErrInvalid, "judge")
	}
	for text, change := range map[string]func(*agent.ReviseLoop){
		"Writer":      func(l *agent.ReviseLoop) { l.Writer.Model = nil },
		"MaxRounds":   func(l *agent.ReviseLoop) { l.MaxRounds = -1 },
		"and another": func(l *agent.ReviseLoop) { l.Judge.Routes = []string{"good", "bad"} },
		"channel":     func(l *agent.ReviseLoop) { l.Draft = state.Channel[string]{} },
	} {
		l := agent.ReviseLoop{Judge: agent.Judge{Model: model}, Writer: agent.Agent{Model: model}, Task: task, Draft: draft, Review: review}
		change(&l)
		_, err := l.Compile()
		fails(t, err, graph.ErrInvalid, text)
	}
}

func TestReviseLoopStopsAtItsBoundOnEachRun(t *testing.T) {
	for rounds, want := range map[int]int{0: 3, 1: 1, 60: 60} {
		judge, writer := always(`{"score":0.1,"route":"revise","reason":"dull","suggestions":["add jokes"]}`), always("better")
		g, err := agent.ReviseLoop{Judge: agent.Judge{Model: judge}, Writer: agent.Agent{Model: writer}, MaxRounds: rounds, Task: task, Draft: draft, Review: review}.Compile()
		expect.NoError(t, err)
		thread := compile(t, graph.New(task, draft, review).AddSubgraph("loop", g).AddEdge(graph.Start, "loop").AddEdge("loop", graph.End)).Thread("t")
		for run := 1; run <= 2; run++ {
			out, err := thread.Invoke(t.Context(), state.Update{task.Write("a toast"), draft.Write("cheers")})
			expect.NoError(t, err)
			equal(t, "verdicts and revisions", []int{run * want, run * (want - 1)}, []int{len(judge.Requests()), len(writer.Requests())})
			if r := review.Get(out); !r.LimitReached || r.Round != want || r.Route != agent.RouteRevise {
				t.Errorf("the review is %+v", r)
			}
		}
		if want > 1 {
			asked := writer.Requests()[0].Messages[0].Text
			holds(t, []string{asked, asked, asked}, "a toast", "cheers", "dull\n- add jokes")
		}
	}
}

func TestEmptyRevisionNeverReplacesTheDraft(t *testing.T) {
	g, err := agent.ReviseLoop{Judge: agent.Judge{Model: always(`{"score":0,"route":"revise"}`)}, Writer: agent.Agent{Model: always(" ")}, Task: task, Draft: draft, Review: review}.Compile()
	expect.NoError(t, err)
	out, err := g.Invoke(t.Context(), state.Update{draft.Write("cheers")})
	fails(t, err, agent.ErrBadOutput, "empty")
	equal(t, "draft", "cheers", draft.Get(out))
}

func TestTypedOutput(t *testing.T) {
	type order struct {
		ID int64 `json:"id"`
	}
	output := agent.NewOutput(func(o order) error {
		if o.ID < 0 {
			return errors.New("an ID is never negative")
		}
		return nil
	})
	run := func(a agent.Agent) (*order, error) {
		return inNode(t, func(ctx context.Context) (*order, error) {
			value, _, err := output.Run(ctx, a, "order", state.Snapshot{}, prompt("which?"))
			return value, err
		})
	}
	search := new(desk).tool("search").Unattended()
	model := agenttest.Script(asks("search a"), agenttest.Text(`{"id":"x"}`), agenttest.Text(`{"id":-1}`), agenttest.Text(`{"id":9007199254740993}`))
	got, err := run(agent.Agent{Model: model, Tools: tools(search)})
	expect.NoError(t, err)
	equal(t, "value", &order{1<<53 + 1}, got)
	last := model.Requests()[3]
	holds(t, []string{last.Messages[6].Text, string(last.OutputSchema)}, "never negative", `"id"`)

	_, err = run(agent.Agent{Model: always(`{"id":7}`), Check: func(answer string) error {
		if strings.Contains(answer, "7") {
			return errBoom
		}
		return nil
	}})
	fails(t, err, agent.ErrBadOutput, "boom")

	got, err = run(agent.Agent{Model: model, Tools: tools(search.Final())})
	expect.NoError(t, err)
	equal(t, "value after a final tool", nil, got)
}
