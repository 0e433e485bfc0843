package hitl_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func governed(g hitl.Gate[string], permission *hitl.Permission) hitl.Gate[string] {
	g.Policy = func(hitl.Call) hitl.Permission { return *permission }
	return g
}

func TestStricterPolicyAppliesToARepeat(t *testing.T) {
	for _, then := range of(hitl.Ask, hitl.Deny) {
		w, permission := newWorld(t), hitl.Allow
		g := governed(flaky(w, fails(errFatal)), &permission)
		g.Repeatable = func(hitl.Call) bool { return true }
		_, err := w.branch("n", propose(g, call("pay", "1"))).thread().Invoke(t.Context(), nil)
		w.is(err, errFatal)
		if permission = then; then == hitl.Deny {
			w.finish(of(hitl.Unknown))
			w.wantRan("pay 1")
			continue
		}
		r := w.pause(of("pay 1"))[0]
		w.wantRan("pay 1")
		w.finish(of(hitl.Done), r.Accept("", ""))
		w.wantRan("pay 1", "pay 1")
	}
}

func TestStricterPolicyAppliesToAnEditedCall(t *testing.T) {
	w, permission := newWorld(t, budget.WithCaps(budget.Amounts{"x": 1})), hitl.Ask
	g := governed(w.gate(), &permission)
	g.StopAtCap = true
	g.Cost = func(c hitl.Call) budget.Amounts { return budget.Amounts{"x": int64(len(c.Args))} }
	r := w.branch("n", propose(g, call("pay", "1"))).pause(of("pay 1"))[0]
	_, err := w.thread().Resume(t.Context(), r.Edit([]byte("100"), "", ""))
	w.is(err, budget.ErrExhausted)
	permission, w.options = hitl.Deny, nil
	w.finish(of(hitl.Denied))
	w.wantRan()
	w.same("used", budget.Amounts{}, w.used())
}

func TestStricterPolicyAppliesToACallThatHasYetToStart(t *testing.T) {
	w, permission := newWorld(t, capCalls(0)), hitl.Allow
	g := governed(w.gate(), &permission)
	g.StopAtCap = true
	_, err := w.branch("n", propose(g, call("pay", "1"))).thread().Invoke(t.Context(), nil)
	w.is(err, budget.ErrExhausted)
	permission, w.options = hitl.Ask, nil
	r := w.pause(of("pay 1"))[0]
	w.wantRan()
	w.finish(of(hitl.Done), r.Accept("", ""))
}

func TestGateStartsNoDuplicateThatItWouldAskAbout(t *testing.T) {
	w, permission := newWorld(t), hitl.Ask
	lax := deduping(flaky(w, fails(errFatal)))
	lax.Concurrency = 1
	strict := governed(deduping(w.gate()), &permission)
	// The first call's failure leaves the second allowed, but not started.
	w.builder.AddNode("lax", propose(lax, call("read", "1"), call("read", "2")), graph.OnError("strict", nil)).
		AddNode("strict", propose(strict, call("read", "2"))).
		AddEdge(graph.Start, "lax").AddEdge("lax", graph.End).AddEdge("strict", graph.End)
	r := w.pause(of("read 2"))[0]
	w.wantRan("read 1")
	w.finish(of(hitl.Done), r.Accept("", ""))
	w.wantRan("read 1", "read 2")
}

func TestLoweredCapHoldsBackAcceptedCalls(t *testing.T) {
	w := newWorld(t, capCalls(2))
	r := w.branch("n", propose(w.gate(), call("pay", "1"), call("pay", "2"))).pause(of("pay 1", "pay 2"))
	_, err := w.thread().With(capCalls(1)).Resume(t.Context(), r[0].Accept("", ""), r[1].Accept("", ""))
	exhausted, _ := errors.AsType[*budget.ExhaustedError](err)
	w.same("error", &budget.ExhaustedError{Unit: budget.Calls, Cap: 1, Used: 1, Wanted: 1}, exhausted)
	w.wantRan()
	if _, err = w.thread().Resume(t.Context()); !errors.Is(err, budget.ErrExhausted) {
		t.Fatalf("a plain resume gave %v, so the lowered cap did not hold", err)
	}
	_, err = w.thread().With(budget.WithoutCaps(budget.Calls)).Resume(t.Context())
	w.same("error", nil, err)
	w.finish(of(hitl.Done, hitl.Done))
	w.same("used", int64(2), w.used()[budget.Calls])
}

func TestForkGivesBackOpenProposals(t *testing.T) {
	w := newWorld(t, capCalls(2))
	w.branch("n", propose(w.gate(), call("pay", "1"), call("pay", "2")), budget.Caps(budget.Amounts{budget.Calls: 2}))
	for range 3 {
		w.pause(of("pay 1", "pay 2"))
		w.is(w.stored().Fork(t.Context(), 1), nil)
	}
	w.pause(of("pay 2"), w.pause(of("pay 1", "pay 2"))[0].Accept("", ""))
	w.is(w.stored().Fork(t.Context(), 1), nil)
	_, _ = w.thread().With(graph.WithPauseBefore("n")).Resume(t.Context())
	usage, err := budget.Stored(t.Context(), w.stored(), 0)
	w.is(err, nil)
	w.same("used by the run and the node", of[int64](1, 1), each(usage.Accounts, func(a budget.Account) int64 { return a.Used[budget.Calls] }))
	w.finish(of(hitl.Done, hitl.OverBudget), w.pause(of("pay 1"))[0].Accept("", ""))
	w.wantRan("pay 1", "pay 1")
}

// A duplicate on the new branch takes up the outer call, and with it the old proposal.
func TestProposalThatOutlivesAForkIsChargedOnce(t *testing.T) {
	w := newWorld(t)
	outer := deduping(w.gate())
	outer.Do = func(ctx context.Context, _ hitl.Call) (string, error) {
		_, err := w.gate().Run(ctx, "inner", call("pay", "1"), call("pay", "2"))
		return "", err
	}
	w.branch("n", propose(outer, call("read", "0"))).pause(of("pay 1", "pay 2"))
	w.is(w.stored().Fork(t.Context(), 1), nil)
	r := w.pause(of("pay 1", "pay 2"))
	w.finish(of(hitl.Done), r[0].Accept("", ""), r[1].Reject("", ""))
	w.same("used", budget.Amounts{"calls": 2, "calls:read": 1, "calls:pay": 1}, w.used())
}

func TestRefusedEditLeavesDuplicatesWaiting(t *testing.T) {
	for _, branches := range of(1, 2) {
		w := newWorld(t)
		g, c := deduping(w.gate()), call("pay", "1")
		g.Validate = func(c hitl.Call) error { return json.Unmarshal(c.Args, new(int)) }
		if branches == 1 {
			w.branch("a", propose(g, c, c))
		} else {
			w.branch("a", propose(g, c)).branch("b", propose(g, c))
		}
		r := w.pause(of("pay 1"))[0]
		again := w.pause(of("pay 1"), r.Edit([]byte(`"x"`), "", ""))[0]
		w.finish(of(hitl.Done, hitl.Done), again.Accept("", ""))
		w.wantRan("pay 1")
	}
}

func TestEachCallGetsItsOwnAnswers(t *testing.T) {
	sure := hitl.NewQuestion[string, string]("sure")
	w := newWorld(t)
	g := w.gate()
	g.Do = func(ctx context.Context, _ hitl.Call) (string, error) {
		first, err := sure.Ask(ctx, "go on?")
		if err != nil {
			return "", err
		}
		second, err := sure.Ask(ctx, "go on?")
		return first + second, err
	}
	w.branch("n", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		first, err := g.Run(ctx, "first", call("read", "1"))
		if err != nil {
			return nil, err
		}
		second, err := g.Run(ctx, "second", call("read", "2"))
		return state.Update{results.Write(append(first, second...))}, err
	})
	out, err := w.thread().Invoke(t.Context(), nil)
	for i := 1; err != nil; i++ {
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok || i > 4 {
			t.Fatal(err)
		}
		out, err = w.thread().Resume(t.Context(), sure.Answer(paused.Interrupts[0].ID, fmt.Sprint(i)))
	}
	w.same("answers", of("12", "34"), each(results.Get(out), func(r hitl.Result[string]) string { return r.Value }))
}

func TestPauseThatACallSwallowsStillHolds(t *testing.T) {
	for _, swallow := range of(func(error) error { return nil }, func(err error) error { return errors.New(err.Error()) }) {
		w := newWorld(t)
		outer := w.gate()
		outer.Do = func(ctx context.Context, _ hitl.Call) (string, error) {
			got, err := w.gate().Run(ctx, "inner", call("pay", "1"))
			if err != nil {
				return "", swallow(err)
			}
			return got[0].Value, nil
		}
		r := w.branch("n", propose(outer, call("read", "0"))).pause(of("pay 1"))[0]
		w.same("value", "pay 1", w.finish(of(hitl.Done), r.Accept("", ""))[0].Value)
	}
}

func TestEachCallHasItsOwnOnceAndReservations(t *testing.T) {
	w := newWorld(t)
	w.branch("n", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		outside, err := budget.Reserve(ctx, "k", budget.Amounts{"outside": 9})
		if err != nil {
			return nil, err
		}
		g := w.gate()
		g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
			_, err := budget.Reserve(ctx, "k", budget.Amounts{"inside": 1})
			if err := errors.Join(err, outside.Settle(budget.Amounts{"outside": 5})); err != nil {
				return "", err
			}
			return graph.Once(ctx, "k", func(ctx context.Context) (string, error) { return w.do(ctx, c) })
		}
		if _, err := g.Run(ctx, "first", call("read", "1")); err != nil {
			return nil, err
		}
		return propose(g, call("pay", "2"))(ctx, s)
	})
	w.same("value", "pay 2", w.finish(of(hitl.Done), w.pause(of("pay 2"))[0].Accept("", ""))[0].Value)
	w.same("used", of[int64](2, 5), of(w.used()["inside"], w.used()["outside"]))
}
