package hitl_test

import (
	"context"
	"sync"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func deduping(g hitl.Gate[string]) hitl.Gate[string] {
	g.Dedupe = func(c hitl.Call) string {
		if c.Name == "mail" {
			return ""
		}
		return hitl.SameArgs(c)
	}
	return g
}

func TestDedupeIsOptInAndPerRun(t *testing.T) {
	w := newWorld(t, capCalls(3))
	g := deduping(w.gate())
	g.Policy = func(hitl.Call) hitl.Permission { return hitl.Allow }
	w.branch("n", propose(g, call("read", `{"a":1,"b":"x"}`), call("read", `{"b":"\u0078", "a":1}`), call("mail", "1"), call("mail", "1")))
	got := w.finish(of(hitl.Done, hitl.Done, hitl.Done, hitl.Done))
	w.same("duplicate", of(got[0].Key, got[0].Value), of(got[1].DuplicateOf, got[1].Value))
	w.wantRan(`read {"a":1,"b":"x"}`, "mail 1", "mail 1")
	_, err := w.thread().Invoke(t.Context(), nil)
	w.is(err, nil)
	w.same("calls after a second turn", 6, len(w.ran))
}

func TestDuplicateOfAnOpenCall(t *testing.T) {
	for _, layout := range of("one batch", "two branches") {
		start := func(t *testing.T) (*world, hitl.Request) {
			w := newWorld(t, capCalls(2))
			if g, c := deduping(w.gate()), call("pay", "1"); layout == "one batch" {
				w.branch("a", propose(g, c, c))
			} else {
				w.branch("a", propose(g, c)).branch("b", propose(g, c))
			}
			r := w.pause(of("pay 1"))[0]
			w.same("used", int64(1), w.used()[budget.Calls])
			return w, r
		}
		t.Run(layout+"/accept", func(t *testing.T) {
			w, r := start(t)
			w.finish(of(hitl.Done, hitl.Done), r.Accept("", ""))
			w.wantRan("pay 1")
		})
		t.Run(layout+"/edit", func(t *testing.T) {
			w, r := start(t)
			again := w.pause(of("pay 1"), r.Edit([]byte("2"), "", ""))[0]
			w.wantRan("pay 2")
			w.finish(of(hitl.Done, hitl.Done), again.Accept("", ""))
			w.wantRan("pay 1", "pay 2")
		})
		t.Run(layout+"/reject", func(t *testing.T) {
			w, r := start(t)
			again := w.pause(of("pay 1"), r.Reject("", ""))[0]
			w.same("number", 2, again.Number)
			w.finish(of(hitl.Rejected, hitl.Rejected), again.Reject("", ""))
			w.wantRan()
			w.same("used", budget.Amounts{}, w.used())
		})
	}
}

func TestDedupeMatchesFinalArguments(t *testing.T) {
	for _, editFirst := range of(true, false) {
		w := newWorld(t)
		w.branch("n", propose(deduping(w.gate()), call("pay", "1"), call("pay", "2")))
		r := w.pause(of("pay 1", "pay 2"))
		if edit, accept := r[0].Edit([]byte("2"), "", ""), r[1].Accept("", ""); editFirst {
			w.pause(of("pay 2"), edit)
			w.finish(of(hitl.Done, hitl.Done), accept)
		} else {
			w.pause(of("pay 1"), accept)
			w.finish(of(hitl.Done, hitl.Done), edit)
		}
		w.wantRan("pay 2")
		w.same("used", int64(1), w.used()[budget.Calls])
	}
}

func TestDuplicateOfAFailedOrUnknownCall(t *testing.T) {
	c := call("read", "1")
	w := newWorld(t)
	g := deduping(flaky(w, fails(graph.ErrInvalid)))
	w.branch("n", propose(g, c, c)).finish(of(hitl.Failed, hitl.Done))

	w = newWorld(t)
	g = deduping(flaky(w, fails(hitl.ErrUnknownOutcome)))
	r := w.branch("a", propose(g, c)).branch("b", propose(g, c)).pause(of("read 1"))[0]
	w.finish(of(hitl.Unknown, hitl.Unknown), r.Reject("", ""))
	w.wantRan("read 1")
}

func TestCallThatRepeatsItselfDoesNotDeadlock(t *testing.T) {
	w := newWorld(t)
	inner, c := deduping(w.gate()), call("read", "1")
	outer := inner
	outer.Do = func(ctx context.Context, c hitl.Call) (string, error) {
		_, err := propose(inner, c)(ctx, state.Snapshot{})
		return "", err
	}
	w.branch("n", propose(outer, c)).finish(of(hitl.Done))
	w.wantRan("read 1")
}

func TestFork(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(deduping(w.gate()), call("read", "1"), call("pay", "2"), call("pay", "3")))
	old := w.pause(of("pay 2", "pay 3"))
	w.pause(of("pay 3"), old[0].Reject("ops", ""))
	w.is(w.stored().Fork(t.Context(), 1), nil)
	r := w.pause(of("pay 2", "pay 3"))
	w.is(w.stored().Answer(t.Context(), old[1].Accept("", "")), graph.ErrUnknownInterrupt)
	w.finish(of(hitl.Done, hitl.Done, hitl.Rejected), r[0].Accept("", ""), r[1].Reject("", ""))
	w.wantRan("read 1", "pay 2")
	w.same("used, without the dropped branch's proposal", int64(2), w.used()[budget.Calls])
	audit, err := hitl.Audit(t.Context(), w.stored())
	w.is(err, nil)
	w.same("decisions", 3, len(audit))
}

func TestEditThatOnlyADuplicateRefusesStillRuns(t *testing.T) {
	for range 20 {
		w := newWorld(t)
		lax, strict := deduping(w.gate()), deduping(w.gate())
		strict.Validate = func(c hitl.Call) error { return map[string]error{"2": graph.ErrInvalid}[string(c.Args)] }
		proposed := make(chan struct{})
		lead := sync.OnceFunc(func() { close(proposed) })
		w.branch("lax", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			defer lead()
			return propose(lax, call("pay", "1"))(ctx, s)
		}).branch("strict", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			<-proposed
			return propose(strict, call("pay", "1"))(ctx, s)
		})
		r := w.pause(of("pay 1"), w.pause(of("pay 1"))[0].Edit([]byte("2"), "", ""))[0]
		w.wantRan("pay 2")
		if r.Refusal != "" { // it saw the edit before the proposer took it
			r = w.pause(of("pay 1"), r.Accept("", ""))[0]
		}
		w.finish(of(hitl.Done, hitl.Done), r.Accept("", ""))
		w.wantRan("pay 1", "pay 2")
	}
}

func TestDuplicateDoesNotRunACallThatHasJustPaused(t *testing.T) {
	w := newWorld(t)
	sure := hitl.NewQuestion[string, string]("sure")
	g, c := deduping(w.gate()), call("read", "1")
	g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
		draft, err := graph.Once(ctx, "draft", func(ctx context.Context) (string, error) { return w.do(ctx, c) })
		if err != nil {
			return "", err
		}
		return sure.Ask(ctx, draft)
	}
	w.branch("n", propose(g, c, c)).pause(nil)
	s, err := w.stored().Summary(t.Context())
	w.is(err, nil)
	w.same("value", "yes", w.finish(of(hitl.Done, hitl.Done), sure.Answer(s.Interrupts[0].ID, "yes"))[1].Value)
	w.wantRan("read 1")
}

func TestOnceOfASharedCallRunsOnceWhicheverTaskGoesOn(t *testing.T) {
	for range 10 {
		w := newWorld(t)
		sure := hitl.NewQuestion[string, string]("sure")
		g, c := deduping(w.gate()), call("read", "1")
		g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
			draft, err := graph.Once(ctx, "draft", func(ctx context.Context) (string, error) { return w.do(ctx, c) })
			if err != nil {
				return "", err
			}
			return sure.Ask(ctx, draft)
		}
		w.branch("a", propose(g, c)).branch("b", propose(g, c)).pause(nil)
		s, err := w.stored().Summary(t.Context())
		w.is(err, nil)
		w.finish(of(hitl.Done, hitl.Done), sure.Answer(s.Interrupts[0].ID, "yes"))
		w.wantRan("read 1")
	}
}
