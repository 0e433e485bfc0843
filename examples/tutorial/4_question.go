package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

var maySend = hitl.NewQuestion[string, bool]("may send")

func review(ctx context.Context, s state.Snapshot) (state.Update, error) {
	yes, err := maySend.Ask(ctx, reply.Get(s))
	if err != nil {
		return nil, err
	}
	if !yes {
		return state.Update{graph.Goto(graph.End)}, nil
	}
	return state.Update{graph.Goto("send")}, nil
}

func send(_ context.Context, s state.Snapshot) (state.Update, error) {
	fmt.Println("sent:", reply.Get(s))
	return nil, nil
}

func stepQuestion(ctx context.Context, word string) error {
	b := fullDesk().
		AddNode("review", review, graph.Targets("send", graph.End)).
		AddNode("send", send).
		AddEdge("draft", "review").
		AddEdge("send", graph.End)
	return onThread(ctx, b, "ticket-4", func(t *graph.Thread) error {
		if word != "" {
			return answer(ctx, t, word == "yes")
		}
		_, err := t.Invoke(ctx, state.Update{order.Write(42)})
		if paused, ok := errors.AsType[*graph.Paused](err); ok {
			fmt.Printf("may I send %s?\n", paused.Interrupts[0].Prompt)
			return nil
		}
		return err
	})
}

func answer(ctx context.Context, t *graph.Thread, yes bool) error {
	summary, err := t.Summary(ctx)
	if err != nil {
		return err
	}
	var answers []graph.Answer
	for _, question := range summary.Interrupts {
		answers = append(answers, maySend.Answer(question.ID, yes))
	}
	_, err = t.Resume(ctx, answers...)
	return err
}
