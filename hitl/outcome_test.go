package hitl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

var errFatal = errors.New("fatal")

// flaky is a gate whose first call has its effect and then goes wrong.
func flaky(w *world, wrong func(context.Context) (string, error)) hitl.Gate[string] {
	g := w.gate()
	g.Fatal = func(err error) bool { return errors.Is(err, errFatal) }
	g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
		if value, _ := w.do(ctx, c); len(w.ran) > 1 {
			return value, nil
		}
		return wrong(ctx)
	}
	return g
}

func fails(err error) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return "", err }
}

var cutOffs = map[string]func(context.Context) (string, error){
	"node timeout": func(ctx context.Context) (string, error) { <-ctx.Done(); return "", errors.New("gave up") },
	"own timeout":  fails(os.ErrDeadlineExceeded),
	"cancelled":    fails(context.Canceled),
	"declared":     fails(fmt.Errorf("reset: %w", hitl.ErrUnknownOutcome)),
	"fatal":        fails(errFatal),
	"panic":        func(context.Context) (string, error) { panic("boom") },
	"goexit":       func(context.Context) (string, error) { runtime.Goexit(); return "", nil },
}

func TestPitfallCutOffCallGetsOneResult(t *testing.T) {
	for name, wrong := range cutOffs {
		for _, then := range of("accept", "reject", "repeatable") {
			t.Run(name+"/"+then, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t)
					g := flaky(w, wrong)
					g.Repeatable = func(hitl.Call) bool { return then == "repeatable" }
					w.branch("n", propose(g, call("read", "1")), graph.Timeout(time.Second), graph.Retry(graph.RetryPolicy{}))
					_, _ = w.thread().Invoke(t.Context(), nil) // it fails, pauses or ends, as the case may be
					var answers []graph.Answer
					if then != "repeatable" {
						r := w.pause(of("read 1"))[0]
						if r.Attempts != 1 || r.Doubt == "" {
							t.Errorf("the request does not say why it is asked: %+v", r)
						}
						w.pause(of("read 1"), r.Edit([]byte("2"), "", ""))
						w.wantRan("read 1")
						if then == "reject" {
							w.is(w.finish(of(hitl.Unknown), r.Reject("", ""))[0].Err(), hitl.ErrUnknownOutcome)
							w.wantRan("read 1")
							w.same("used", int64(1), w.used()[budget.Calls])
							return
						}
						answers = of(r.Accept("", ""))
					}
					w.same("attempts", 2, w.finish(of(hitl.Done), answers...)[0].Attempts)
					w.wantRan("read 1", "read 1")
					w.same("key", w.ran[0].Key, w.ran[1].Key)
					w.same("used", int64(2), w.used()[budget.Calls])
				})
			})
		}
	}
}

func TestUnknownOutcomeWithNoThread(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(flaky(w, cutOffs["own timeout"]), call("read", "1")), graph.Retry(graph.RetryPolicy{}))
	_, err := w.compile().Invoke(t.Context(), nil)
	w.is(err, hitl.ErrUnknownOutcome, graph.ErrNoThread)
	w.wantRan("read 1")
}

func TestResultIsKeptAfterCancellation(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	g := flaky(w, func(context.Context) (string, error) { cancel(); return "first", nil })
	g.Concurrency = 1
	w.branch("n", propose(g, call("read", "1"), call("read", "2")))
	_, err := w.thread().Invoke(ctx, nil)
	w.is(err, context.Canceled)
	w.wantRan("read 1")
	w.same("value", "first", w.finish(of(hitl.Done, hitl.Done))[0].Value)
	w.wantRan("read 1", "read 2")
}

func TestFatalErrorStartsNoMoreCalls(t *testing.T) {
	w := newWorld(t)
	g := flaky(w, fails(errFatal))
	g.Concurrency = 1
	_, err := w.branch("n", propose(g, call("read", "1"), call("read", "2"))).thread().Invoke(t.Context(), nil)
	w.is(err, errFatal)
	w.wantRan("read 1")
}

func TestRepeatsAreBounded(t *testing.T) {
	for limit, want := range map[int64]hitl.Status{2: hitl.Unknown, 9: hitl.Failed} {
		w := newWorld(t, capCalls(limit))
		g := w.gate()
		g.Repeatable = func(hitl.Call) bool { return true }
		g.Do = func(ctx context.Context, c hitl.Call) (string, error) {
			_, _ = w.do(ctx, c)
			return "", context.DeadlineExceeded
		}
		w.branch("n", propose(g, call("read", "1"))).finish(of(want))
		w.same("calls", int(min(limit, 3)), len(w.ran))
	}
}

func TestPanicBesideAPauseIsNotLost(t *testing.T) {
	w := newWorld(t)
	w.branch("n", propose(flaky(w, cutOffs["panic"]), call("pay", "1"), call("read", "2")))
	r := w.pause(of("read 2"), w.pause(of("pay 1"))[0].Reject("", ""))[0]
	w.same("doubt", "panic: boom", r.Doubt)
}
