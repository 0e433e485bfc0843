package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A claim is what a customer asks for.
type claim struct {
	Order string `json:"order"`
	Paid  int64  `json:"paid"` // cents, as are all amounts
	Cents int64  `json:"cents"`
}

// A payout is the arguments of the gated call, which a manager may edit.
type payout struct {
	Order string `json:"order"`
	Cents int64  `json:"cents"`
}

// A payFunc sends money. The key is for the payment service's idempotency check.
type payFunc func(ctx context.Context, key string, p payout) (receipt string, err error)

const (
	unattendedCents = 2000
	managerDeadline = 72 * time.Hour
)

var (
	claimed = state.Value[claim]("claim")
	outcome = state.Value[string]("outcome") // in words for the customer
)

// refundGraph pays one claim. Each refund has a thread of its own, so its pause
// holds up nothing else.
func refundGraph(pay payFunc) (*graph.Graph, error) {
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		c := claimed.Get(s)
		call, err := hitl.NewCall("refund", payout{c.Order, c.Cents})
		if err != nil {
			return nil, err
		}
		results, err := gateFor(c, pay).Run(ctx, "refund", call)
		if err != nil {
			return nil, err
		}
		return state.Update{outcome.Write(describe(results[0]))}, nil
	}
	return graph.New(claimed, outcome).
		AddNode("pay", node).
		AddEdge(graph.Start, "pay").
		AddEdge("pay", graph.End).
		Compile(graph.WithName("refund"), budget.WithCaps(budget.Amounts{budget.Calls: 3}))
}

func gateFor(c claim, pay payFunc) hitl.Gate[string] {
	return hitl.Gate[string]{
		Validate: func(call hitl.Call) error {
			if p := payoutOf(call); p.Order != c.Order || p.Cents < 1 || p.Cents > c.Paid {
				return fmt.Errorf("a refund must be for order %s, and of 1 to %d cents", c.Order, c.Paid)
			}
			return nil
		},
		Policy: func(call hitl.Call) hitl.Permission {
			if payoutOf(call).Cents <= unattendedCents {
				return hitl.Allow
			}
			return hitl.Ask
		},
		Do: func(ctx context.Context, call hitl.Call) (string, error) {
			return pay(ctx, call.Key, payoutOf(call))
		},
		ApprovalTimeout: managerDeadline,
	}
}

// payoutOf returns the zero payout, which is not valid, for arguments of another shape.
func payoutOf(call hitl.Call) (p payout) {
	if json.Unmarshal(call.Args, &p) != nil {
		return payout{}
	}
	return p
}

func describe(r hitl.Result[string]) string {
	switch r.Status {
	case hitl.Done:
		return fmt.Sprintf("refunded %d cents, receipt %s", payoutOf(r.Call).Cents, r.Value)
	case hitl.Unknown:
		return "the payment was cut off; please check your statement"
	}
	return "not refunded: " + r.Error
}
