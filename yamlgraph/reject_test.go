package yamlgraph_test

import (
	"context"
	"errors"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

// rejected checks that every view of the run says that it ended at g.
func (x *world) rejected(s state.Snapshot, err error) {
	x.Helper()
	if _, paused := errors.AsType[*graph.Paused](err); paused || !errors.Is(err, agent.ErrRejected) {
		x.Fatalf("want a rejection, got %v", err)
	}
	expect.Contains(x, err.Error(), `gate "g"`)
	last := x.events[len(x.events)-1]
	expect.Equal(x, []string{last.Status, last.Node}, []string{"rejected", "g"})
	for _, run := range []yamlgraph.Run{x.ends(s, nil), x.stored()} {
		expect.Equal(x, []string{run.RejectedAt, run.Result}, []string{"g", ""})
		expect.Equal(x, len(run.Files), 0)
	}
}

func (x *world) stored() yamlgraph.Run {
	x.Helper()
	run, err := yamlgraph.StoredRun(x.Context(), &x.thread.StoredThread)
	if err != nil {
		x.Fatal(err)
	}
	return run
}

func TestRejectedGateEndsEveryPath(t *testing.T) {
	text := flow("checkpointer: true", []string{"a, kind: llm", "g, " + gate, "b, kind: llm", "c, kind: llm", "d, kind: llm, interrupt_before: true"},
		"a g", "a b", "g c", "b c", "g d", "c finalize", "d finalize")
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}})
	x.rejected(x.resume(x.pauses(x.start())[0].Reject("ann", "no")))
	x.rejected(x.resume())
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "a b")
}

func TestRejectedGateWaitsForNoOtherNode(t *testing.T) {
	text := flow("", []string{"a, kind: llm", "g, " + gate, "b, " + searcher}, "a g", "a b", "g finalize", "b finalize")
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}, "b": {searches("1", "2"), done}}, "web.search")
	open := x.pauses(x.start())
	x.rejected(x.resume(open[0].Reject("ann", "no")))
	if _, err := x.resume(acceptAll(open[1:])...); !errors.Is(err, graph.ErrUnknownInterrupt) {
		t.Errorf("accepting a withdrawn call: %v", err)
	}
	x.rejected(x.resume())
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolCall), "")
	expect.Equal(t, len(x.requests["b"]), 1)

	if err := x.thread.Fork(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, x.stored().RejectedAt, "")
}

func TestRejectedRunEndsAndTakesNewInput(t *testing.T) {
	text := flow("checkpointer: true", []string{"a, kind: llm", "g, interrupt_after: true, " + gate, "h, " + gate}, "a g", "a h", "g finalize", "h finalize")
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}, "h": {writes("out.md", "y")}})
	x.rejected(x.resume(x.pauses(x.start())[0].Reject("ann", "no")))
	summary, err := x.thread.Summary(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, []any{summary.Status, len(summary.Interrupts), len(summary.Next)}, []any{checkpoint.Done, 0, 0})

	x.pauses(x.resume(acceptAll(x.pauses(x.start()))...)) // after g
	run := x.ends(x.resume())
	expect.Equal(t, []string{run.RejectedAt, run.Result}, []string{"", "out.md"})
}

func TestCallsAcceptedAlongWithARejectionRun(t *testing.T) {
	text := flow("", []string{"a, kind: llm", "g, " + gate, "b, " + searcher, "c, kind: llm"}, "a g", "a b", "g finalize", "b c", "c finalize")
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}, "b": {searches("1", "2"), done}}, "web.search")
	open := x.pauses(x.start())
	x.rejected(x.resume(append(acceptAll(open[1:]), open[0].Reject("ann", "no"))...))
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolCall), "b b")
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "a b")
}

func TestRejectionOutlastsAFailureBesideIt(t *testing.T) {
	text := flow("", []string{"a, kind: llm", "g, " + gate, "b, writes_state: [n], " + searcher}, "a g", "a b", "g finalize", "b finalize")
	text += "state_schema: {n: {type: integer, merge: sum_int}}\n"
	replies := append([]agent.Reply{searches("1", "2"), done, done, done}, gives(`{"n": 1}`)...)
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}, "b": replies}, "web.search")
	open := x.pauses(x.start())
	if _, err := x.resume(append(acceptAll(open[1:]), open[0].Reject("ann", "no"))...); !errors.Is(err, agent.ErrBadOutput) {
		t.Fatalf("got %v", err)
	}
	x.rejected(x.resume())
	expect.Equal(t, len(x.requests["g"]), 1)
}

func TestRejectedCalledWorkflowIsNoSuccess(t *testing.T) {
	x := newWorld(t, flow("", []string{"g, " + gate}, "g finalize"), nil)
	child, err := x.w.Compile(yamlgraph.Host{Model: agenttest.Script(writes("out.md", "x"))})
	if err != nil {
		t.Fatal(err)
	}
	call := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := child.Invoke(ctx, x.w.Input("t", nil))
		return nil, err
	}
	parent, err := graph.New().AddNode("call", call).AddEdge(graph.Start, "call").AddEdge("call", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	x.thread = parent.Thread("t")
	_, err = x.resume(x.pauses(x.thread.Invoke(t.Context(), nil))[0].Reject("ann", "no"))
	_, again := x.resume()
	if !errors.Is(err, agent.ErrRejected) || !errors.Is(again, agent.ErrRejected) {
		t.Errorf("got %v, and then %v", err, again)
	}
}

func TestIDsThatTheEngineReserves(t *testing.T) {
	x := newWorld(t, flow("", []string{"__start__, kind: llm", "__exit__, kind: llm", "__end__, kind: llm"}, "__start__ __exit__", "__exit__ __end__", "__end__ finalize"), nil)
	x.ends(x.start())
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "__start__ __exit__ __end__")
}

func TestAnotherRunForgetsARejection(t *testing.T) {
	text := flow("", []string{"g, " + gate}, "g finalize")
	x := newWorld(t, text, script{"g": {writes("out.md", "x")}})
	x.rejected(x.resume(x.pauses(x.start())[0].Reject("ann", "no")))
	if err := x.thread.Fork(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	x.rejected(x.resume(x.pauses(x.resume())[0].Reject("ann", "still no")))
	expect.Equal(t, x.ends(x.resume(acceptAll(x.pauses(x.start()))...)).Result, "out.md")
}

func TestRejectedSubgraphIsNoSuccess(t *testing.T) {
	x := newWorld(t, flow("", []string{"g, " + gate}, "g finalize"), nil)
	child, err := x.w.Compile(yamlgraph.Host{Model: agenttest.Script(writes("out.md", "x"))})
	if err != nil {
		t.Fatal(err)
	}
	parent, err := graph.New().AddSubgraph("child", child).AddEdge("child", graph.End).
		AddFanOut(graph.Start, func(state.Snapshot) []graph.Route { return []graph.Route{graph.Send("child", x.w.Input("t", nil)...)} }, "child").
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	x.thread = parent.Thread("t")
	if _, err := x.resume(x.pauses(x.thread.Invoke(t.Context(), nil))[0].Reject("ann", "no")); !errors.Is(err, agent.ErrRejected) {
		t.Errorf("got %v", err)
	}
}
