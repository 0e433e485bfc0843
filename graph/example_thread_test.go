package graph_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// publishing returns a thread of the graph draft, review, publish.
func publishing(options ...graph.Option) *graph.Thread {
	return must(graph.New(visited).
		AddNode("draft", visit).AddNode("review", visit).AddNode("publish", visit).
		AddEdge(graph.Start, "draft").AddEdge("draft", "review").AddEdge("review", "publish").AddEdge("publish", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()))).With(options...).Thread("post-1")
}

// A thread keeps its values from one input to the next.
func ExampleGraph_Thread() {
	g := must(only(visit).Compile(graph.WithCheckpointer(checkpoint.NewMemory())))
	for _, id := range []string{"a", "a", "b"} {
		fmt.Println(id, must(g.Thread(id).Invoke(context.Background(), nil)))
	}
	// Output:
	// a {visited=["work"]}
	// a {visited=["work" "work"]}
	// b {visited=["work"]}
}

func ExampleWithPauseBefore() {
	ctx, t := context.Background(), publishing(graph.WithPauseBefore("publish"))
	_, err := t.Invoke(ctx, nil)
	fmt.Println(err)
	s := must(t.State(ctx))
	fmt.Println(s.Status, s.Next, s.Values)
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// thread "post-1" is paused: before node "publish"
	// paused [publish] {visited=["draft" "review"]}
	// {visited=["draft" "review" "publish"]}
}

func ExampleWithStepLimit() {
	ctx, t := context.Background(), publishing(graph.WithStepLimit(1))
	out, err := t.Invoke(ctx, nil)
	fmt.Println(out, errors.Is(err, graph.ErrStepLimit))
	fmt.Println(must(t.With(graph.WithStepLimit(10)).Resume(ctx)))
	// Output:
	// {visited=["draft"]} true
	// {visited=["draft" "review" "publish"]}
}

func ExampleWithStop() {
	ctx, t, stop := context.Background(), publishing(), make(chan struct{})
	for event, err := range t.With(graph.WithStop(stop)).Stream(ctx, nil) {
		if event.Kind == graph.TaskStart && event.Node == "review" {
			close(stop) // as a server would on SIGTERM
		} else if err != nil {
			fmt.Println(event.Values, err)
		}
	}
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// {visited=["draft" "review"]} run was stopped
	// {visited=["draft" "review" "publish"]}
}

func ExampleWithAbandon() {
	ctx, t := context.Background(), publishing(graph.WithPauseAfter("draft"))
	_, _ = t.Invoke(ctx, nil)
	_, err := t.Invoke(ctx, nil)
	fmt.Println(errors.Is(err, graph.ErrUnfinished))
	fmt.Println(t.With(graph.WithAbandon()).Invoke(ctx, nil))
	// Output:
	// true
	// {visited=["draft" "draft"]} thread "post-1" is paused: after node "draft"
}

func ExampleThread_Update() {
	ctx, t := context.Background(), publishing(graph.WithPauseBefore("review"))
	_, _ = t.Invoke(ctx, nil)
	fmt.Println(t.Update(ctx, "review", state.Update{visited.Write([]string{"reviewed by hand"})}))
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// <nil>
	// {visited=["draft" "reviewed by hand" "publish"]}
}

func ExampleThread_Edit() {
	ctx, t := context.Background(), publishing(graph.WithPauseBefore("review"))
	_, _ = t.Invoke(ctx, nil)
	fmt.Println(t.Edit(ctx, state.Update{visited.Replace(nil)}))
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// <nil>
	// {visited=["review" "publish"]}
}

func ExampleStoredThread_History() {
	ctx, t := context.Background(), publishing()
	must(t.Invoke(ctx, nil))
	for c, err := range t.History(ctx, 0) {
		if err != nil {
			panic(err)
		}
		fmt.Println(c.ID, c.Kind, c.Next, must(t.StateAt(ctx, c.ID)))
	}
	// Output:
	// 4 step [] {visited=["draft" "review" "publish"]}
	// 3 step [publish] {visited=["draft" "review"]}
	// 2 step [review] {visited=["draft"]}
	// 1 input [draft] {visited=[]}
}

func ExampleStoredThread_Fork() {
	ctx, t := context.Background(), publishing()
	must(t.Invoke(ctx, nil))
	fmt.Println(t.Fork(ctx, 2), t.Edit(ctx, state.Update{visited.Write([]string{"second thoughts"})}))
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// <nil> <nil>
	// {visited=["draft" "second thoughts" "review" "publish"]}
}

func ExampleOnce() {
	confirm := hitl.NewQuestion[string, bool]("confirm")
	reserve := func(context.Context) (string, error) {
		fmt.Println("reserving")
		return "seat 12", nil
	}
	book := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		seat, err := graph.Once(ctx, "reserve", reserve)
		if err != nil {
			return nil, err
		}
		ok, err := confirm.Ask(ctx, seat)
		if err != nil {
			return nil, err
		}
		fmt.Println(seat, "confirmed:", ok)
		return nil, nil
	}
	ctx, g := context.Background(), must(only(book).Compile(graph.WithCheckpointer(checkpoint.NewMemory())))
	t := g.Thread("order-42")
	_, err := t.Invoke(ctx, nil)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		_, err = t.Resume(ctx, confirm.Answer(paused.Interrupts[0].ID, true))
	}
	fmt.Println(err)
	// Output:
	// reserving
	// seat 12 confirmed: true
	// <nil>
}

// A tool with no graph code finds a question and answers it. A worker then resumes.
func ExampleAsk() {
	pick := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		reply, err := graph.Ask(ctx, graph.Question{Name: "size", Prompt: json.RawMessage(`"How many?"`), Schema: json.RawMessage(`{"type":"integer"}`)})
		if err != nil {
			return nil, err
		}
		fmt.Printf("%s chose %s\n", reply.By, reply.Value)
		return nil, nil
	}
	ctx, store := context.Background(), checkpoint.NewMemory()
	g := must(only(pick).Compile(graph.WithCheckpointer(store)))
	_, _ = g.Thread("order-42").Invoke(ctx, nil)

	stored := graph.Stored(store, "order-42")
	in := must(stored.Summary(ctx)).Interrupts[0]
	fmt.Println(string(in.Prompt), stored.Answer(ctx, graph.Answer{ID: in.ID, Value: json.RawMessage(`3`), By: "the desk"}))

	must(g.Thread("order-42").Resume(ctx))
	// Output:
	// "How many?" <nil>
	// the desk chose 3
}

// The journal keeps what an attempt recorded, although the attempt failed.
func ExampleJournal() {
	calls := graph.RunEntry[int]("example/calls")
	call := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		err := graph.Journal(ctx, func(tx *graph.Tx) error {
			n, _ := calls.Get(tx)
			calls.Put(tx, n+1)
			return nil
		})
		return nil, errors.Join(err, errors.New("the service is down"))
	}
	ctx, t := context.Background(), must(only(call).Compile(graph.WithCheckpointer(checkpoint.NewMemory()))).Thread("job")
	_, _ = t.Invoke(ctx, nil)
	_, _ = t.Resume(ctx)
	for entry, err := range t.Journal(ctx, 0, "example/") {
		fmt.Println(entry.Key, string(entry.Value), err)
	}
	// Output: example/calls 2 <nil>
}
