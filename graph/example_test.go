package graph_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// visited is a channel that these examples share.
var visited = state.Reduced("visited", reducer.Append[string]())

// visit is a node that adds its own name to visited.
func visit(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	task, _ := graph.Current(ctx)
	return state.Update{visited.Write([]string{task.Node})}, nil
}

// must keeps the examples short. A program would handle the error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	count := state.Value[int]("count")
	addOne := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{count.Write(count.Get(s) + 1)}, nil
	}
	g, err := graph.New(count).
		AddNode("add_one", addOne).
		AddEdge(graph.Start, "add_one").
		AddConditionalEdges("add_one", func(s state.Snapshot) string {
			if count.Get(s) < 3 {
				return "add_one"
			}
			return graph.End
		}, "add_one", graph.End).
		Compile()
	if err != nil {
		panic(err)
	}
	out, err := g.Invoke(context.Background(), state.Update{count.Write(0)})
	fmt.Println(count.Get(out), err)
	// Output: 3 <nil>
}

// uneven has branches of one and of two nodes, which meet at "merge".
func uneven(options ...graph.NodeOption) *graph.Builder {
	return graph.New(visited).
		AddNode("short", visit).AddNode("long1", visit).AddNode("long2", visit).AddNode("merge", visit, options...).
		AddEdge(graph.Start, "short").AddEdge("short", "merge").
		AddEdge(graph.Start, "long1").AddEdge("long1", "long2").AddEdge("long2", "merge").
		AddEdge("merge", graph.End)
}

// By default a node waits for every branch that was taken.
func ExampleEachArrival() {
	fmt.Println(must(must(uneven().Compile()).Invoke(context.Background(), nil)))
	fmt.Println(must(must(uneven(graph.EachArrival()).Compile()).Invoke(context.Background(), nil)))
	// Output:
	// {visited=["short" "long1" "long2" "merge"]}
	// {visited=["short" "long1" "long2" "merge" "merge"]}
}

func ExampleDeferred() {
	g := must(graph.New(visited).
		AddNode("tidy", visit, graph.Deferred()).AddNode("a", visit).AddNode("b", visit).
		AddEdge(graph.Start, "tidy").AddEdge("tidy", graph.End).
		AddEdge(graph.Start, "a").AddEdge("a", "b").AddEdge("b", graph.End).
		Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["a" "b" "tidy"]}
}

func ExampleBuilder_AddJoin() {
	g := must(graph.New(visited).
		AddNode("legal", visit).AddNode("finance", visit).AddNode("sign", visit).
		AddConditionalEdges(graph.Start, func(state.Snapshot) string { return "legal" }, "legal", "finance").
		AddJoin([]string{"legal", "finance"}, "sign").
		AddEdge("sign", graph.End).
		Compile())
	out, err := g.Invoke(context.Background(), nil)
	fmt.Println(out, errors.Is(err, graph.ErrIncompleteJoin))
	// Output: {visited=["legal"]} true
}

// A router that returns labels, and a map from labels to nodes.
func ExampleBuilder_AddConditionalEdges() {
	verdict := state.Value[string]("verdict")
	paths := map[string]string{"pass": "publish", "fail": "revise"}
	g := must(graph.New(visited, verdict).
		AddNode("review", visit).AddNode("publish", visit).AddNode("revise", visit).
		AddEdge(graph.Start, "review").
		AddConditionalEdges("review", func(s state.Snapshot) string {
			return paths[verdict.Get(s)]
		}, "publish", "revise").
		AddEdge("publish", graph.End).AddEdge("revise", graph.End).
		Compile())
	fmt.Println(visited.Get(must(g.Invoke(context.Background(), state.Update{verdict.Write("pass")}))))
	// Output: [review publish]
}

func ExampleSend() {
	item, squares := state.Value[int]("item"), state.Reduced("squares", reducer.Append[int]())
	square := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{squares.Write([]int{item.Get(s) * item.Get(s)})}, nil
	}
	g := must(graph.New(item, squares).
		AddNode("square", square, graph.Concurrency(2)).
		AddFanOut(graph.Start, func(state.Snapshot) (routes []graph.Route) {
			for _, n := range []int{2, 3, 4} {
				routes = append(routes, graph.Send("square", item.Write(n)))
			}
			return routes
		}, "square").
		AddEdge("square", graph.End).
		Compile(graph.WithConcurrency(8)))
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {item=0 squares=[4 9 16]}
}

func ExampleGoto() {
	triage := func(context.Context, state.Snapshot) (state.Update, error) {
		return state.Update{visited.Write([]string{"triage"}), graph.Goto("urgent")}, nil
	}
	g := must(graph.New(visited).
		AddNode("triage", triage, graph.Targets("urgent", graph.End)).AddNode("urgent", visit).
		AddEdge(graph.Start, "triage").AddEdge("urgent", graph.End).
		Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["triage" "urgent"]}
}

func ExampleBuilder_AddSubgraph() {
	review := must(graph.New(visited).
		AddNode("read", visit).AddNode("comment", visit).
		AddEdge(graph.Start, "read").AddEdge("read", "comment").AddEdge("comment", graph.End).
		Compile())
	g := must(graph.New(visited).
		AddNode("draft", visit).AddSubgraph("review", review).
		AddEdge(graph.Start, "draft").AddEdge("draft", "review").AddEdge("review", graph.End).
		Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["draft" "read" "comment"]}
}

func ExampleBuilder_Compile() {
	_, err := graph.New(visited).
		AddNode("draft", visit).AddNode("review", visit).
		AddEdge(graph.Start, "draft").AddEdge("draft", "reviev").
		Compile()
	fmt.Println(err)
	// Output:
	// graph has 2 faults:
	//   - unknown node: an edge from "draft" leads to "reviev"; did you mean "review"?
	//   - no way to End: nothing leaves node "review"; add an edge from it, perhaps to graph.End
}

func ExampleWrites() {
	title := state.Value[string]("title")
	_, err := graph.New(title).
		AddNode("a", visit, graph.Writes(title)).AddNode("b", visit, graph.Reads(title), graph.Writes(title)).
		AddEdge(graph.Start, "a").AddEdge(graph.Start, "b").AddJoin([]string{"a", "b"}, graph.End).
		Compile()
	fmt.Println(errors.Is(err, graph.ErrConflict))
	// Output: true
}

func ExampleWithCheck() {
	small := graph.WithCheck(func(t graph.Topology) error {
		if len(t.Nodes) > 3 {
			return fmt.Errorf("%d nodes are too many", len(t.Nodes))
		}
		return nil
	})
	_, err := uneven().Compile(small)
	fmt.Println(err)
	// Output: graph: 4 nodes are too many
}

// only begins a graph of one node, called "work".
func only(body graph.NodeFunc, options ...graph.NodeOption) *graph.Builder {
	return graph.New(visited).AddNode("work", body, options...).AddEdge(graph.Start, "work").AddEdge("work", graph.End)
}

func ExampleRetry() {
	flaky := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		if task.Attempt < 3 {
			return nil, errors.New("busy")
		}
		return nil, graph.Permanent(errors.New("no such account"))
	}
	g := must(only(flaky, graph.Retry(graph.RetryPolicy{Attempts: 5, Delay: time.Millisecond})).Compile())
	_, err := g.Invoke(context.Background(), nil)
	fmt.Println(err)
	// Output: node "work", attempt 3: no such account
}

func ExampleOnError() {
	slow := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	note := func(_ state.Snapshot, err error) state.Update {
		return state.Update{visited.Write([]string{err.Error()})}
	}
	g := must(only(slow, graph.Timeout(time.Millisecond), graph.OnError("fallback", note)).
		AddNode("fallback", visit).AddEdge("fallback", graph.End).
		Compile())
	fmt.Println(must(g.Invoke(context.Background(), nil)))
	// Output: {visited=["timed out after 1ms: context deadline exceeded" "fallback"]}
}

func ExampleGraph_ParseUpdate() {
	g := must(only(visit).Compile())
	input := must(g.ParseUpdate([]byte(`{"visited": ["caller"]}`)))
	fmt.Println(string(must(must(g.Invoke(context.Background(), input)).MarshalJSON())))
	// Output: {"visited":["caller","work"]}
}

func ExampleTopology_Mermaid() {
	fmt.Print(must(only(visit).Compile()).Topology().Mermaid())
	// Output:
	// flowchart TD
	//   n_start(["start"])
	//   n_1["work"]
	//   n_end(["end"])
	//   n_start --> n_1
	//   n_1 --> n_end
}

func ExampleTopology_DOT() {
	fmt.Print(must(only(visit).Compile()).Topology().DOT())
	// Output:
	// digraph {
	//   node [shape=box, style=rounded];
	//   n_start [label="start", shape=oval];
	//   n_1 [label="work"];
	//   n_end [label="end", shape=oval];
	//   n_start -> n_1;
	//   n_1 -> n_end;
	// }
}
