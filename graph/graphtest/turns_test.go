package graphtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

type remark struct {
	ID   string    `graphtest:"generated"`
	At   time.Time `graphtest:"ignore"`
	Text string
}

var remarks = state.Reduced("remarks", reducer.Append[remark]())

func say(text string) state.Update { return state.Update{remarks.Write([]remark{{Text: text}})} }

func newEcho(id func() string) (*graph.Graph, error) {
	echo := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		all := remarks.View(s)
		return state.Update{remarks.Write([]remark{{ID: id(), At: time.Now(), Text: all[len(all)-1].Text + "!"}})}, nil
	}
	return graph.New(remarks).AddNode("echo", echo).AddEdge(graph.Start, "echo").AddEdge("echo", graph.End).Compile()
}

func fixedID() string { return "id" }

func TestThenPlaysSeveralTurns(t *testing.T) {
	run, err := graphtest.Run(t.Context(), must(t)(newEcho(fixedID)), say("a"), graphtest.Then(say("b")))
	if err != nil {
		t.Fatal(err)
	}
	want := []remark{{Text: "a"}, {Text: "a!"}, {Text: "b"}, {Text: "b!"}}
	if diff := run.DiffPath("echo", "echo") + run.DiffState(remarks.Write(want)); diff != "" {
		t.Error(diff)
	}
	want[1].ID = "another"
	if run.DiffState(remarks.Write(want)) == "" {
		t.Error("a generated field that was asked for was not compared")
	}
}

func TestCrashIgnoresTimesButNotIDs(t *testing.T) {
	crash := func(id func() string) error {
		return graphtest.Crash(t.Context(), func() (*graph.Graph, error) { return newEcho(id) }, say("a"), graphtest.Then(say("b"), say("c")))
	}
	if err := crash(fixedID); err != nil {
		t.Error(err)
	}
	if err := crash(func() string { return time.Now().String() }); !errors.Is(err, graphtest.ErrDiverged) {
		t.Errorf("got %v", err)
	}
}

func TestExpireLetsADeadlinePassAtOnce(t *testing.T) {
	name := hitl.NewQuestion[string, string]("name")
	build := func(q hitl.Question[string, string]) func() (*graph.Graph, error) {
		ask := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			timer := graph.Question{Name: "timer", Prompt: []byte("null"), Wait: graph.ForTime, Timeout: 24 * time.Hour}
			if _, err := graph.Ask(ctx, timer); err != nil {
				return nil, err
			}
			_, err := q.Ask(ctx, "Who?")
			if errors.Is(err, graph.ErrExpired) {
				return say("nobody"), nil
			}
			return nil, err
		}
		return func() (*graph.Graph, error) {
			return graph.New(remarks).AddNode("ask", ask).AddEdge(graph.Start, "ask").AddEdge("ask", graph.End).Compile()
		}
	}
	late := graphtest.Answers(func(graph.Interrupt) graph.Answer { return graphtest.Expire() })
	run, err := graphtest.Run(t.Context(), must(t)(build(name.Within(time.Hour))()), nil, late)
	if diff := run.DiffState(say("nobody")...); err != nil || diff != "" || len(run.Asked) != 1 {
		t.Errorf("got %v after %d questions\n%s", err, len(run.Asked), diff)
	}
	if err := graphtest.Crash(t.Context(), build(name.Within(time.Hour)), nil, late); err != nil {
		t.Error(err)
	}
	if _, err := graphtest.Run(t.Context(), must(t)(build(name)()), nil, late); !errors.Is(err, graph.ErrInvalid) {
		t.Errorf("with no deadline, got %v", err)
	}
}
