package hitl_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func TestPitfallRejectedCallNeverRuns(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(w.gate(), call("pay", "1"), call("pay", "2"), call("read", "3"), call("delete", "4")))
	r := w.pause(of("pay 1", "pay 2"))
	w.wantRan("read 3")
	got := w.finish(of(hitl.Done, hitl.Rejected, hitl.Done, hitl.Denied), r[1].Reject("ops", "too much"), r[0].Accept("ops", ""))
	w.wantRan("pay 1", "read 3")
	w.same("values", of("pay 1", "", "read 3", ""), each(got, func(r hitl.Result[string]) string { return r.Value }))
	w.same("error", `call "pay": it was rejected by ops: too much`, got[1].Err().Error())
	w.same("used", budget.Amounts{"calls": 2, "calls:pay": 1, "calls:read": 1}, w.used())
}

func TestSeveralSittings(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(w.gate(), call("pay", "1"), call("pay", "2"), call("pay", "3")))
	w.branch("other", propose(w.gate(), call("read", "0")))
	r := w.pause(of("pay 1", "pay 2", "pay 3"))
	w.is(w.stored().Answer(t.Context(), r[2].Accept("", "")), nil)
	w.wantRan("read 0")
	left := w.pause(of("pay 1", "pay 2"))
	w.wantRan("read 0", "pay 3")
	last := w.pause(of("pay 2"), left[0].Accept("", ""))[0]
	w.same("the last request", of[any](r[1].ID, 2, r[1].Call.Key), of[any](last.ID, last.Number, last.Call.Key))
	w.finish(of(hitl.Done, hitl.Done, hitl.Done, hitl.Done), r[1].Accept("", ""))
	w.wantRan("read 0", "pay 1", "pay 2", "pay 3")
}

func TestPitfallMissingDecisionNeverApproves(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(hitl.Gate[string]{Do: w.do}, call("read", "1")))
	r := w.pause(of("read 1"))[0]
	zero, _ := json.Marshal(hitl.Decision{})
	for _, value := range of(string(zero), "", "null", "{}", "true", `"accept"`, `{"action":null}`, `{"action":"expire"}`,
		`{"action":"accept","name":"delete"}`, `{"action":"edit"}`, `{"action":"edit","args":null}`, `{"action":"accept","args":2}`) {
		_, err := w.thread().Resume(t.Context(), graph.Answer{ID: r.ID, Value: json.RawMessage(value)})
		w.is(err, graph.ErrBadAnswer)
		w.pause(of("read 1"))
	}
	for _, args := range of("", "{", "\"\xff\"") {
		w.is(w.stored().Answer(t.Context(), r.Edit(json.RawMessage(args), "", "")), graph.ErrBadAnswer)
	}
	w.wantRan()
}

func TestPitfallDoubleResume(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(w.gate(), call("pay", "1")))
	r := w.pause(of("pay 1"))[0]
	var wg sync.WaitGroup
	errs := make([]error, 2)
	for i, thread := range of(w.thread(), w.thread()) {
		wg.Go(func() { _, errs[i] = thread.Resume(t.Context(), r.Accept("", "")) })
	}
	wg.Wait()
	if err := errors.Join(errs...); errs[0] != nil && errs[1] != nil || !errors.Is(err, graph.ErrAnswered) && !errors.Is(err, checkpoint.ErrBusy) {
		t.Fatalf("got %v, want one success and one refusal", errs)
	}
	_, err := w.thread().Resume(t.Context(), r.Accept("", ""))
	w.is(err, graph.ErrAnswered)
	_, err = w.thread().Resume(t.Context(), r.Edit([]byte("2"), "", ""))
	w.is(err, graph.ErrAnswerConflict)
	w.wantRan("pay 1")
}

func TestPitfallApprovalIsBoundToWhatWasShown(t *testing.T) {
	w := newWorld(t)
	amount := "100"
	w.branch("n", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return propose(w.gate(), call("pay", amount))(ctx, s)
	})
	r := w.pause(of("pay 100"))[0]
	amount = "50"
	_, err := w.thread().Resume(t.Context(), r.Accept("", ""))
	w.is(err, graph.ErrPromptChanged)
	w.wantRan()
	amount = " 100 "
	w.finish(of(hitl.Done))
	w.wantRan("pay 100")
}

func TestPitfallEditsAreJudgedAgain(t *testing.T) {
	w := newWorld(t, budget.WithCaps(budget.Amounts{budget.Cost: 10}))
	amount := func(c hitl.Call) (n int64) { _ = json.Unmarshal(c.Args, &n); return n }
	w.branch("n", propose(hitl.Gate[string]{
		Do:       w.do,
		Validate: func(c hitl.Call) error { return json.Unmarshal(c.Args, new(uint8)) },
		Policy:   func(c hitl.Call) hitl.Permission { return map[int64]hitl.Permission{13: hitl.Deny}[amount(c)] },
		Cost:     func(c hitl.Call) budget.Amounts { return budget.Amounts{budget.Cost: amount(c)} },
	}, call("pay", "5"), call("pay", "4")))
	r := w.pause(of("pay 5", "pay 4"))
	w.same("left", budget.Amounts{budget.Cost: 1}, r[0].Budget.Left)
	for args, why := range map[string]string{`"x"`: "cannot unmarshal", "13": "policy denies"} {
		if again := w.pause(of("pay 5", "pay 4"), r[0].Edit([]byte(args), "ops", "")); !strings.Contains(again[0].Refusal, why) {
			t.Errorf("refusal of %s is %q", args, again[0].Refusal)
		}
	}
	got := w.finish(of(hitl.Done, hitl.OverBudget), r[0].Edit([]byte("\ufeff 6\r\n"), "ops", "fee"), r[1].Edit([]byte("5"), "ops", ""))
	w.wantRan("pay 6")
	w.same("edit", of("5", "6", "edit", "ops", "fee"), of(string(got[0].Original), string(got[0].Args), string(got[0].Action), got[0].By, got[0].Reason))
	w.same("cost", int64(6), w.used()[budget.Cost])

	audit, err := hitl.Audit(t.Context(), w.stored())
	w.is(err, nil)
	w.same("audit", of("pay 5 edit 6 ops fee", "pay 4 edit 5 ops "), each(audit, func(e hitl.AuditEntry) string {
		return strings.Join(of(show(e.Call), string(e.Action), string(e.Args), e.By, e.Reason), " ")
	}))
}

func TestDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		g := w.gate()
		g.ApprovalTimeout = time.Hour
		w.branch("n", propose(g, call("pay", "1"), call("pay", "2")))
		r := w.pause(of("pay 1", "pay 2"))
		time.Sleep(time.Minute)
		w.same("deadline", r[1].Asked.Add(time.Hour), w.pause(of("pay 2"), r[0].Accept("", ""))[0].Deadline)
		time.Sleep(time.Hour)
		w.is(w.stored().Answer(t.Context(), r[1].Accept("", "")), graph.ErrExpired)
		w.finish(of(hitl.Done, hitl.Rejected))
		w.wantRan("pay 1")
		w.same("used", int64(1), w.used()[budget.Calls])
		audit, err := hitl.Audit(t.Context(), w.stored())
		w.is(err, nil)
		w.same("audit", of[any](hitl.Expire, r[1].Deadline), of[any](audit[1].Action, audit[1].At))
	})
}

func TestBadCallsBecomeResults(t *testing.T) {
	w := newWorld(t)
	g := w.gate()
	g.Do = func(context.Context, hitl.Call) (string, error) { return "", errors.New("no \xff") }
	w.branch("n", propose(g, call("read", "{"), call("", "1"), call("\xff", "1"), call("read", "\"\xff\""), call("read", "")))
	got := w.finish(of(hitl.Invalid, hitl.Invalid, hitl.Invalid, hitl.Invalid, hitl.Failed))
	w.same("failure", of("{}", "no \uFFFD"), of(string(got[4].Args), got[4].Error))
	w.same("only the failed call is paid for", int64(1), w.used()[budget.Calls])
}

func TestMisuse(t *testing.T) {
	w := newWorld(t)
	_, err := w.gate().Run(t.Context(), "k")
	w.is(err, graph.ErrInvalid)
	_, err = hitl.NewCall("pay", func() {})
	w.is(err, graph.ErrUnstorable)
	for want, g := range map[error][]hitl.Gate[string]{
		graph.ErrInvalid:  {{}, {Do: w.do, ApprovalTimeout: -1}},
		graph.ErrNoThread: {{Do: w.do}, {Do: w.do, Policy: func(hitl.Call) hitl.Permission { return 7 }}},
	} {
		for _, g := range g {
			_, err := newWorld(t).branch("n", propose(g, call("pay", "1"))).compile().Invoke(t.Context(), nil)
			w.is(err, want)
		}
	}
	w.wantRan()
}

func TestStricterPolicyAppliesToOpenCalls(t *testing.T) {
	w := newWorld(t)
	g, permission := w.gate(), hitl.Ask
	g.Policy = func(hitl.Call) hitl.Permission { return permission }
	w.branch("n", propose(g, call("pay", "1")))
	r := w.pause(of("pay 1"))[0]
	permission = hitl.Deny
	w.finish(of(hitl.Denied), r.Accept("", ""))
	w.wantRan()
	w.same("used", budget.Amounts{}, w.used())
}

func TestPitfallApprovalInsideACall(t *testing.T) {
	w := newWorld(t)
	var g hitl.Gate[string]
	g = hitl.Gate[string]{Policy: w.gate().Policy, Dedupe: hitl.SameArgs, Do: func(ctx context.Context, c hitl.Call) (string, error) {
		next, ok := map[string]hitl.Call{`"outer"`: call("read", `"inner"`), `"inner"`: call("pay", "1")}[string(c.Args)]
		if !ok {
			return w.do(ctx, c)
		}
		got, err := g.Run(ctx, "batch", next)
		if err != nil {
			return "", err
		}
		return got[0].Value, nil
	}}
	w.branch("a", propose(g, call("read", `"outer"`))).branch("b", propose(g, call("read", `"outer"`)))
	got := w.finish(of(hitl.Done, hitl.Done), w.pause(of("pay 1"))[0].Accept("", ""))
	w.same("values", of("pay 1", "pay 1"), of(got[0].Value, got[1].Value))
	w.wantRan("pay 1")
	w.same("used", int64(3), w.used()[budget.Calls])
}

func TestConcurrency(t *testing.T) {
	for limit, want := range map[int]time.Duration{0: time.Second, 2: 2 * time.Second, 1: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			g := w.gate()
			g.Concurrency = limit
			g.Do = func(ctx context.Context, c hitl.Call) (string, error) { time.Sleep(time.Second); return w.do(ctx, c) }
			start := time.Now()
			w.branch("n", propose(g, call("read", "1"), call("read", "2"), call("read", "3"), call("read", "4")))
			w.finish(of(hitl.Done, hitl.Done, hitl.Done, hitl.Done))
			w.same("time", want, time.Since(start))
		})
	}
}

func TestEventsMiddlewareAndResults(t *testing.T) {
	type span struct{}
	w := newWorld(t, hitl.WithCallMiddleware(func(ctx context.Context, c hitl.Call, next func(context.Context) error) error {
		_ = next(context.WithValue(ctx, span{}, c.Name))
		_ = next(ctx)
		return errors.New("ignored")
	}))
	g := w.gate()
	g.Dedupe = hitl.SameArgs
	g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
		_, _ = w.do(ctx, c)
		return ctx.Value(span{}).(string), nil
	}
	w.branch("n", propose(g, call("pay", "1"), call("pay", "1")))
	r := w.pause(of("pay 1"))[0]
	listed, err := hitl.Results(t.Context(), w.stored(), 0)
	w.is(err, nil)
	w.same("listed", of(hitl.Proposed, hitl.Following), each(listed, func(r hitl.Result[json.RawMessage]) hitl.Status { return r.Status }))
	got := w.finish(of(hitl.Done, hitl.Done), r.Accept("", ""))
	w.same("value", "pay", got[1].Value)
	w.wantRan("pay 1")
	kinds := map[string][]hitl.EventKind{}
	for _, e := range w.events {
		kinds[e.Record.Key] = append(kinds[e.Record.Key], e.Kind)
	}
	w.same("events", map[string][]hitl.EventKind{
		got[0].Key: {hitl.CallProposed, hitl.CallAsked, hitl.CallDecided, hitl.CallStarted, hitl.CallEnded},
		got[1].Key: {hitl.CallProposed, hitl.CallDeduped, hitl.CallEnded},
	}, kinds)
}
