package graphtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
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
