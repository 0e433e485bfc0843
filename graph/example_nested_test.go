package graph_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// reviewing returns the graph check, sign, which pauses before sign.
func reviewing() *graph.Graph {
	return must(graph.New(visited).AddNode("check", visit).AddNode("sign", visit).
		AddEdge(graph.Start, "check").AddEdge("check", "sign").AddEdge("sign", graph.End).
		Compile(graph.WithPauseBefore("sign")))
}

func onThread(b *graph.Builder) *graph.Thread {
	return must(b.Compile(graph.WithCheckpointer(checkpoint.NewMemory()))).Thread("t")
}

// A graph that a node invokes is part of the node's run. It can pause, and its finished
// steps are not repeated.
func ExampleGraph_Invoke_fromANode() {
	review := reviewing()
	ctx, t := context.Background(), onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		out, err := review.Invoke(ctx, nil)
		return state.Update{visited.Write(visited.Get(out))}, err
	}))
	_, err := t.Invoke(ctx, nil)
	fmt.Println(err)
	fmt.Println(must(t.InCall(review, "work").State(ctx)).Values)
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// thread "t" is paused: before node "sign"
	// {visited=["check"]}
	// {visited=["check" "sign"]}
}

func ExampleDetach() {
	audit := must(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		fmt.Printf("thread %q\n", task.Thread)
		return nil, nil
	}).Compile())
	t := onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		must(audit.Invoke(ctx, nil))
		must(audit.Invoke(graph.Detach(ctx), nil))
		return nil, nil
	}))
	must(t.Invoke(context.Background(), nil))
	// Output:
	// thread "t"
	// thread ""
}

func ExampleThread_In() {
	ctx, t := context.Background(), onThread(graph.New(visited).AddSubgraph("review", reviewing()).
		AddEdge(graph.Start, "review").AddEdge("review", graph.End))
	_, _ = t.Invoke(ctx, nil) // It pauses before sign.
	fmt.Println(t.In("review").Edit(ctx, state.Update{visited.Write([]string{"note"})}))
	fmt.Println(must(t.Resume(ctx)))
	for c := range t.In("review").History(ctx, 0) {
		fmt.Println(c.ID, c.Kind, c.Ran)
	}
	// Output:
	// <nil>
	// {visited=["check" "note" "sign"]}
	// 4 step [sign]
	// 3 edit []
	// 2 step [check]
	// 1 input []
}

func ExampleInParent() {
	triage := must(graph.New(visited).AddNode("sort", visit).
		AddEdge(graph.Start, "sort").AddEdge("sort", graph.InParent("billing")).Compile())
	g := must(graph.New(visited).AddSubgraph("triage", triage).AddNode("billing", visit).
		AddEdge(graph.Start, "triage").AddEdge("billing", graph.End).Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["sort" "billing"]}
}

// Exit ends the run, although another branch has more to do.
func Example_exit() {
	g := must(graph.New(visited).AddNode("veto", visit).AddNode("draft", visit).AddNode("publish", visit).
		AddEdge(graph.Start, "veto").AddEdge("veto", graph.Exit).
		AddEdge(graph.Start, "draft").AddEdge("draft", "publish").AddEdge("publish", graph.End).Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["veto" "draft"]}
}

var file = state.Value[string]("file")

// failedImport returns a thread whose second Send has failed, and that task's ID.
func failedImport() (*graph.Thread, string) {
	t := onThread(graph.New(visited, file).AddEdge("load", graph.End).
		AddNode("load", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			if file.Get(s) == "b.cvs" {
				return nil, errors.New("no such file")
			}
			return state.Update{visited.Write([]string{file.Get(s)})}, nil
		}).
		AddFanOut(graph.Start, func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Send("load", file.Write("a.csv")), graph.Send("load", file.Write("b.cvs"))}
		}, "load"))
	_, err := t.Invoke(context.Background(), nil)
	fmt.Println(err)
	return t, must(t.Summary(context.Background())).Tasks[1].ID
}

func ExampleThread_Resend() {
	ctx := context.Background()
	t, task := failedImport()
	fmt.Println(t.Resend(ctx, task, state.Update{file.Write("b.csv")}))
	fmt.Println(visited.Get(must(t.Resume(ctx))))
	// Output:
	// node "load" (Send 2 [file="b.cvs"]): no such file
	// <nil>
	// [a.csv b.csv]
}

func ExampleThread_Skip() {
	ctx := context.Background()
	t, task := failedImport()
	fmt.Println(t.Skip(ctx, task))
	fmt.Println(visited.Get(must(t.Resume(ctx))))
	// Output:
	// node "load" (Send 2 [file="b.cvs"]): no such file
	// <nil>
	// [a.csv]
}
