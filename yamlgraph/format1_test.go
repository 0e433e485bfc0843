package yamlgraph_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

// releasedWorld opens a copy of a thread that the first release stored.
func releasedWorld(t *testing.T, id string, model agent.Model) *world {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "rejected.sqlite"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	run, err := yamlgraph.StoredRun(t.Context(), graph.Stored(store, id))
	if err != nil {
		t.Fatal(err)
	}
	x := &world{T: t, w: load(t, run.Origin.Source)}
	listen := x.w.WithEvents(func(e yamlgraph.Event) { x.events = append(x.events, e) })
	g, err := x.w.Compile(yamlgraph.Host{Model: model}, graph.WithCheckpointer(store), listen)
	if err != nil {
		t.Fatal(err)
	}
	x.thread = g.Thread(id)
	return x
}

func TestFormat1RejectedRunsStayRejected(t *testing.T) {
	for _, id := range []string{"alone", "beside-an-approval", "before-more-work"} {
		t.Run(id, func(t *testing.T) {
			x := releasedWorld(t, id, agenttest.Script())
			expect.Equal(t, x.stored().RejectedAt, "g")
			summary, err := x.thread.Summary(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			_, err = x.resume(acceptAll(hitl.Requests(summary.Interrupts))...)
			if !errors.Is(err, agent.ErrRejected) {
				t.Errorf("want a rejection, got %v", err)
			}
			expect.Equal(t, x.nodesOf(yamlgraph.EventToolCall)+x.nodesOf(yamlgraph.EventNodeStart), "")
			expect.Equal(t, []string{x.stored().RejectedAt, x.stored().Result}, []string{"g", ""})
		})
	}
}

func TestFormat1ForkUndoesARejection(t *testing.T) {
	x := releasedWorld(t, "forked", agenttest.Script(writes("out.md", "x"), writes("out.md", "x")))
	expect.Equal(t, x.stored().RejectedAt, "")
	if _, err := x.resume(); errors.Is(err, agent.ErrRejected) {
		t.Errorf("got %v", err)
	}
	expect.Contains(t, x.nodesOf(yamlgraph.EventApprovalRequest), "g")
}
