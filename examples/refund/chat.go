package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

type order struct {
	Customer string
	Paid     int64
}

var (
	customer   = state.Value[string]("customer")
	transcript = state.Reduced("transcript", reducer.Append[string]())
)

const (
	refundPrefix = "refund/"
	help         = `Say "refund ORDER CENTS" or "status ORDER".`
)

// A desk answers customers. A real one might put a model in place of reply.
type desk struct{ orders map[string]order }

func (d desk) graph() (*graph.Graph, error) {
	return graph.New(customer, transcript).
		AddNode("reply", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			lines := transcript.Get(s)
			text, err := d.reply(ctx, customer.Get(s), strings.Fields(lines[len(lines)-1]))
			return state.Update{transcript.Write([]string{text})}, err
		}).
		AddEdge(graph.Start, "reply").
		AddEdge("reply", graph.End).
		Compile(graph.WithName("chat"))
}

func (d desk) reply(ctx context.Context, who string, words []string) (string, error) {
	asks := len(words) == 3 && words[0] == "refund"
	if !asks && (len(words) != 2 || words[0] != "status") {
		return help, nil
	}
	id := words[1]
	o, ok := d.orders[id]
	if !ok || o.Customer != who {
		return fmt.Sprintf("You have no order %q.", id), nil
	}
	runs := runner.From(ctx)
	now, err := runs.Graph("refund").Thread(refundPrefix + id).State(ctx)
	values := now.Values
	if errors.Is(err, checkpoint.ErrNotFound) {
		if !asks {
			return fmt.Sprintf("Order %s: no refund was asked for.", id), nil
		}
		cents, bad := strconv.ParseInt(words[2], 10, 64)
		if bad != nil || cents < 1 || cents > o.Paid {
			return fmt.Sprintf("Order %s: ask for 1 to %d cents.", id, o.Paid), nil
		}
		values, err = file(ctx, runs, claim{id, o.Paid, cents})
	}
	if err != nil {
		return "", err
	}
	if text := outcome.Get(values); text != "" {
		return fmt.Sprintf("Order %s: %s.", id, text), nil
	}
	return fmt.Sprintf("Order %s: the refund is waiting for a manager.", id), nil
}

// file starts a refund, and waits until it is paid or needs the manager. The key gives an
// order one refund, however often the node that calls this runs.
func file(ctx context.Context, runs *runner.Runner, c claim) (state.Snapshot, error) {
	request := runner.Request{Graph: "refund", Input: state.Update{claimed.Write(c)}, Key: "claim"}
	run, err := runs.Submit(ctx, refundPrefix+c.Order, request)
	if err != nil {
		return state.Snapshot{}, err
	}
	_, values, err := result(ctx, runs, run)
	return values, err
}
