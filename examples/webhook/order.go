package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// A Payment is what the bank's webhook reports.
type Payment struct {
	ID    string `json:"id"`
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

var (
	price = state.Value[int]("price")
	total = state.Value[int]("total")
	paid  = runner.NewSignal[Payment]("paid")
)

// A shop stands for the outside world: its effects are lines of output.
type shop struct {
	out io.Writer
	day time.Duration
}

func (sh shop) awaitPayment(ctx context.Context, s state.Snapshot) (state.Update, error) {
	payment, err := paid.Wait(ctx, 3*sh.day)
	if errors.Is(err, graph.ErrExpired) {
		return state.Update{graph.Goto("cancel")}, nil
	}
	if err != nil {
		return nil, err
	}
	sum := total.Get(s) + payment.Cents
	if sum < price.Get(s) {
		return state.Update{total.Write(sum), graph.Goto("await payment")}, nil
	}
	return state.Update{total.Write(sum), graph.Goto("ship")}, nil
}

func (sh shop) waitTwoWeeks(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	return nil, runner.Sleep(ctx, "two weeks", 14*sh.day)
}

func (sh shop) say(text string) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		task, _ := graph.Current(ctx)
		_, err := fmt.Fprintf(sh.out, "%q: %s\n", task.Thread, text)
		return nil, err
	}
}

func (sh shop) build() (*graph.Graph, error) {
	return graph.New(price, total).Inputs(price).
		AddNode("await payment", sh.awaitPayment, graph.Targets("await payment", "ship", "cancel")).
		AddNode("cancel", sh.say("cancelled")).
		AddNode("ship", sh.say("shipped")).
		AddNode("wait", sh.waitTwoWeeks).
		AddNode("follow up", sh.say("asked for a review")).
		AddEdge(graph.Start, "await payment").
		AddEdge("cancel", graph.End).
		AddEdge("ship", "wait").
		AddEdge("wait", "follow up").
		AddEdge("follow up", graph.End).
		Compile(graph.WithName("order"))
}
