package hitl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// threadOf returns a thread of a graph that has only that node.
func threadOf(node graph.NodeFunc, options ...graph.Option) *graph.Thread {
	g, err := graph.New().AddNode("act", node).AddEdge(graph.Start, "act").AddEdge("act", graph.End).
		Compile(append(options, graph.WithCheckpointer(checkpoint.NewMemory()))...)
	if err != nil {
		log.Fatal(err)
	}
	return g.Thread("example")
}

func ExampleQuestion() {
	confirm := hitl.NewQuestion[string, bool]("confirm")
	thread := threadOf(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		ok, err := confirm.Ask(ctx, "Ship order 42?")
		if err != nil {
			return nil, err
		}
		fmt.Println("answer:", ok)
		return nil, nil
	})

	ctx := context.Background()
	_, err := thread.Invoke(ctx, nil)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		in := paused.Interrupts[0]
		prompt, _ := confirm.Prompt(in)
		fmt.Println(prompt)
		_, err = thread.Resume(ctx, confirm.Answer(in.ID, true))
	}
	fmt.Println(err)
	// Output:
	// Ship order 42?
	// answer: true
	// <nil>
}

func ExampleGate() {
	gate := hitl.Gate[string]{
		Do: func(ctx context.Context, c hitl.Call) (string, error) {
			return c.Name + " " + string(c.Args), nil // the side effect goes here
		},
		Policy:          hitl.ByName(map[string]hitl.Permission{"lookup": hitl.Allow, "delete": hitl.Deny}),
		ApprovalTimeout: 48 * time.Hour,
	}
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		results, err := gate.Run(ctx, "payouts",
			hitl.Call{Name: "lookup", Args: json.RawMessage(`{"order":42}`)},
			hitl.Call{Name: "pay", Args: json.RawMessage(`{"cents":900}`)},
			hitl.Call{Name: "pay", Args: json.RawMessage(`{"cents":70000}`)})
		if err != nil {
			return nil, err
		}
		for _, r := range results {
			fmt.Printf("%s %q %v\n", r.Status, r.Value, r.Err())
		}
		return nil, nil
	}
	thread := threadOf(node, budget.WithCaps(budget.Amounts{budget.Calls: 10}))

	ctx := context.Background()
	_, err := thread.Invoke(ctx, nil)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		requests := hitl.Requests(paused.Interrupts)
		fmt.Println(len(requests), "requests, with", requests[0].Budget.Left[budget.Calls], "calls left")
		_, err = thread.Resume(ctx,
			requests[0].Edit(json.RawMessage(`{"cents":800}`), "manager", "less the fee"),
			requests[1].Reject("manager", "too much"))
	}
	if err != nil {
		log.Fatal(err)
	}

	audit, err := hitl.Audit(ctx, &thread.StoredThread)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range audit {
		fmt.Printf("%s: %s %s (%s)\n", e.By, e.Action, e.Call.Args, e.Reason)
	}
	// Unordered output:
	// 2 requests, with 7 calls left
	// done "lookup {\"order\":42}" <nil>
	// done "pay {\"cents\":800}" <nil>
	// rejected "" call "pay": it was rejected by manager: too much
	// manager: edit {"cents":900} (less the fee)
	// manager: reject {"cents":70000} (too much)
}

func ExampleGate_unknownOutcome() {
	gate := hitl.Gate[string]{
		Do:     func(context.Context, hitl.Call) (string, error) { return "", context.DeadlineExceeded },
		Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
	}
	thread := threadOf(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		results, err := gate.Run(ctx, "mail", hitl.Call{Name: "mail"})
		if err == nil {
			fmt.Println(results[0].Status)
		}
		return nil, err
	})

	ctx := context.Background()
	_, err := thread.Invoke(ctx, nil)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		r := hitl.Requests(paused.Interrupts)[0]
		fmt.Printf("attempt %d: %s\n", r.Attempts, r.Doubt)
		_, err = thread.Resume(ctx, r.Reject("support", "the mail did arrive"))
	}
	fmt.Println(err)
	// Output:
	// attempt 1: context deadline exceeded
	// unknown
	// <nil>
}

func ExampleSameArgs() {
	gate := hitl.Gate[string]{
		Do:     func(context.Context, hitl.Call) (string, error) { fmt.Println("searching"); return "3 hits", nil },
		Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
		Dedupe: hitl.SameArgs,
	}
	thread := threadOf(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		search, err := hitl.NewCall("search", map[string]string{"query": "go"})
		if err != nil {
			return nil, err
		}
		results, err := gate.Run(ctx, "searches", search, search)
		for _, r := range results {
			fmt.Println(r.Value, r.DuplicateOf != "")
		}
		return nil, err
	})
	if _, err := thread.Invoke(context.Background(), nil); err != nil {
		log.Fatal(err)
	}
	// Output:
	// searching
	// 3 hits false
	// 3 hits true
}
