package inspect_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestBrowserDoesNotMarkTheEndOfAFailedRun(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := batch(t, store).With(graph.WithConcurrency(1))
	mustFail(t, g, "t")
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t")
	b.taken("start>each", "each>end")
	b.marked("each", "failed")
	b.marked("__end__", "idle")
}

func TestBrowserCountsANodeThatIsNextAgain(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := counting(t, store, 3, "line")
	finish(t, g, "t")
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t&checkpoint=2")
	b.marked("count", "ready")
	b.see(`[data-node="count"]`, "×1")
}

func TestBrowserBringsANodesTasksIntoView(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := counting(t, store, 9, "line")
	finish(t, g, "t")
	b, _ := hosted(t, store, g)
	b.screen(375, 667, "light")
	b.open("#thread?id=t")
	b.marked("count", "finished")
	b.click(`[data-node="count"]`)
	b.until(`document.querySelector(".task")?.getBoundingClientRect().bottom < innerHeight`)
}

func TestBrowserShowsOnlyTheTurnsUpToACheckpoint(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := support(t, store)
	finish(t, g, "t", says("Hello"))
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t&view=Time")
	b.see(".span", "assistant: turn 1")
	b.click(`[data-checkpoint="1"]`)
	b.see(".waterfall", "No times yet")
}

func TestBrowserSaysWhyATaskDidNotRunAhead(t *testing.T) {
	t.Parallel()
	store, first, last := openSQLite(t, ""), make(chan struct{}), make(chan struct{})
	held := func(until chan struct{}) graph.NodeFunc {
		return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			waitFor(until)(ctx)
			return nil, ctx.Err()
		}
	}
	g := compile(t, graph.New(score).
		AddNode("quick", writes(score.Write(1)), graph.Reads(score), graph.Writes(score)).
		AddNode("next", held(last), graph.Reads(score), graph.Writes(score)).
		AddNode("undeclared", held(first)).
		AddEdge(graph.Start, "quick").AddEdge("quick", "next").AddEdge("next", graph.End).
		AddEdge(graph.Start, "undeclared").AddEdge("undeclared", graph.End), store, graph.WithRunAhead())
	b, r := hosted(t, store, g)
	submit(t, r, "t", "")
	b.open("#thread?id=t")
	b.marked("quick", "finished")
	b.marked("undeclared", "running")
	close(first)
	b.marked("next", "running")
	b.see(".card.wait", "Did not run ahead")
	b.see(".card.wait", `it waited for "undeclared", which may write any channel`)
}
