package graph_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func ExampleThread_Accept() {
	ctx, t := context.Background(), publishing()
	fmt.Println(t.Accept(ctx, nil))
	s := must(t.Summary(ctx))
	fmt.Println(s.Status, s.Next)
	fmt.Println(must(t.Resume(ctx)))
	// Output:
	// <nil>
	// stopped [draft]
	// {visited=["draft" "review" "publish"]}
}

// An answer that comes while the thread runs is acted on, so this run never pauses.
func ExampleStoredThread_Answer() {
	confirm := hitl.NewQuestion[string, bool]("confirm")
	ctx, t := context.Background(), onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		ok, err := confirm.Ask(ctx, "ship?")
		return state.Update{visited.Write([]string{fmt.Sprint(ok)})}, err
	}))
	for e, err := range t.Stream(ctx, nil) {
		if e.Kind == graph.TaskPause {
			fmt.Println("answered:", t.Answer(ctx, confirm.Answer(e.Interrupts[0].ID, true)))
		}
		if e.Kind == graph.RunEnd {
			fmt.Println(e.Values, err)
		}
	}
	// Output:
	// answered: <nil>
	// {visited=["true"]} <nil>
}

func ExampleIfAt() {
	ctx, t := context.Background(), publishing()
	must(t.Invoke(ctx, nil))
	seen := must(t.Summary(ctx)).Checkpoint
	for _, editor := range []string{"first", "second"} {
		err := t.Edit(ctx, state.Update{visited.Replace(nil)}, graph.By(editor), graph.IfAt(seen))
		fmt.Println(editor, "is refused:", errors.Is(err, graph.ErrMovedOn))
	}
	// Output:
	// first is refused: false
	// second is refused: true
}

// A fork from Origin replaces a thread's first input.
func Example_origin() {
	ctx, t := context.Background(), onThread(only(visit))
	must(t.Invoke(ctx, state.Update{visited.Write([]string{"helo"})}))
	fmt.Println(t.Fork(ctx, graph.Origin))
	fmt.Println(must(t.Invoke(ctx, state.Update{visited.Write([]string{"hello"})})))
	// Output:
	// <nil>
	// {visited=["hello" "work"]}
}

func ExampleOutcomeOf() {
	declined := graph.NewError("declined", "the card was declined")
	ctx, t := context.Background(), onThread(only(func(context.Context, state.Snapshot) (state.Update, error) { return nil, declined }))
	_, err := t.Invoke(ctx, nil)
	fmt.Println(graph.OutcomeOf(err))
	stored := must(t.Summary(ctx)).Failure
	fmt.Println(stored.Node, errors.Is(stored, declined))
	// Output:
	// {failed declined}
	// work true
}

func ExampleEvent_MarshalJSON() {
	for e := range must(only(visit).Compile()).Stream(context.Background(), nil) {
		if e.Kind == graph.TaskEnd {
			e.Time = time.Time{}
			fmt.Println(string(must(json.Marshal(e))))
		}
	}
	// Output: {"kind":"task_end","step":1,"node":"work","task":1,"attempt":1,"finished":true,"update":[{"channel":"visited","value":["work"]}]}
}

// A limit that is given through With holds at every Resume, until it is cleared.
func ExampleWithSafeguard() {
	ctx, t := context.Background(), onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		for key, most := range graph.Safeguards[int](ctx, "shop/") {
			return nil, fmt.Errorf("%s is %d", key, most)
		}
		return nil, nil
	}))
	fmt.Println(errorOf(t.With(graph.WithSafeguard("shop/most-orders", 0)).Invoke(ctx, nil)))
	fmt.Println(errorOf(t.Resume(ctx)))
	fmt.Println(errorOf(t.With(graph.WithSafeguard("shop/most-orders", nil)).Resume(ctx)))
	// Output:
	// node "work": shop/most-orders is 0
	// node "work", attempt 2: shop/most-orders is 0
	// <nil>
}

func ExampleWithSendLimit() {
	working := 0 // With a limit of 1, it needs no lock.
	g := must(graph.New().AddEdge("fetch", graph.End).
		AddNode("fetch", func(context.Context, state.Snapshot) (state.Update, error) {
			working++
			fmt.Println(working, "at work")
			working--
			return nil, nil
		}).
		AddFanOut(graph.Start, func(state.Snapshot) []graph.Route { return []graph.Route{graph.Send("fetch"), graph.Send("fetch")} }, "fetch").
		Compile(graph.WithSendLimit(1)))
	must(g.Invoke(context.Background(), nil))
	// Output:
	// 1 at work
	// 1 at work
}

func ExampleDraft() {
	ctx, t := context.Background(), onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		err := graph.Draft(ctx, "page 1", graph.Progress{Writes: state.Update{visited.Write([]string{"page 1"})}})
		return nil, errors.Join(err, errors.New("page 2 is missing"))
	}))
	_, _ = t.Invoke(ctx, nil) // It fails at page 2.
	s := must(t.State(ctx))
	fmt.Println(visited.Get(s.Values), visited.Get(s.Committed))
	// Output: [page 1] []
}

func ExampleMemo() {
	g := must(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		index := graph.Memo[map[string]int](ctx, "index")
		if *index == nil {
			fmt.Println("building the index")
			*index = map[string]int{}
		}
		return nil, errors.New("the service is busy")
	}, graph.Retry(graph.RetryPolicy{Delay: time.Millisecond})).Compile())
	fmt.Println(errorOf(g.Invoke(context.Background(), nil)))
	// Output:
	// building the index
	// node "work", attempt 3: the service is busy
}

func ExampleHalted() {
	stop := make(chan struct{})
	t := onThread(only(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		for page := 1; graph.Halted(ctx) == nil; page++ {
			fmt.Println("page", page)
			if page == 2 {
				close(stop)
			}
		}
		return nil, graph.Halted(ctx)
	}))
	_, err := t.With(graph.WithStop(stop)).Invoke(context.Background(), nil)
	fmt.Println(graph.OutcomeOf(err).Status)
	// Output:
	// page 1
	// page 2
	// stopped
}
