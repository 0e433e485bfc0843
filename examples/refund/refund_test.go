package main

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A bank pays once for each key.
type bank struct {
	keys map[string]bool
	paid []payout
}

func (b *bank) pay(_ context.Context, key string, p payout) (string, error) {
	if b.keys == nil {
		b.keys = map[string]bool{}
	}
	if !b.keys[key] {
		b.keys[key], b.paid = true, append(b.paid, p)
	}
	return "R1", nil
}

func manager(decide func(hitl.Request) graph.Answer) graphtest.Option {
	return graphtest.Answers(func(in graph.Interrupt) graph.Answer { return decide(hitl.Requests([]graph.Interrupt{in})[0]) })
}

func accept(r hitl.Request) graph.Answer { return r.Accept("manager", "") }

func claimOf(cents int64) state.Update {
	return state.Update{claimed.Write(claim{Order: "A1", Paid: 12000, Cents: cents})}
}

func TestRefund(t *testing.T) {
	for _, test := range []struct {
		cents   int64
		decide  func(hitl.Request) graph.Answer
		paid    []payout
		outcome string
	}{
		{2000, nil, []payout{{"A1", 2000}}, "refunded 2000 cents, receipt R1"},
		{2001, accept, []payout{{"A1", 2001}}, "refunded 2001 cents, receipt R1"},
		{9000, func(r hitl.Request) graph.Answer { return r.Reject("manager", "worn") }, nil, "not refunded: it was rejected by manager: worn"},
		{9001, func(r hitl.Request) graph.Answer {
			return r.Edit(json.RawMessage(`{"order":"A1","cents":4500}`), "manager", "half")
		}, []payout{{"A1", 4500}}, "refunded 4500 cents, receipt R1"},
		{12001, nil, nil, "not refunded: a refund must be for order A1, and of 1 to 12000 cents"},
	} {
		t.Run(fmt.Sprint(test.cents), func(t *testing.T) {
			var b bank
			g, err := refundGraph(b.pay)
			if err != nil {
				t.Fatal(err)
			}
			result, err := graphtest.Run(t.Context(), g, claimOf(test.cents), manager(test.decide))
			if err != nil {
				t.Fatal(err)
			}
			if asked := len(result.Asked) > 0; asked != (test.decide != nil) {
				t.Errorf("the manager was asked: %v", asked)
			}
			if diff := result.DiffState(outcome.Write(test.outcome)) + cmp.Diff(test.paid, b.paid); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRefundSurvivesACrashAtAnyPoint(t *testing.T) {
	var b bank
	build := func() (*graph.Graph, error) { return refundGraph(b.pay) }
	if err := graphtest.Crash(t.Context(), build, claimOf(9000), manager(accept)); err != nil {
		t.Fatal(err)
	}
}
