package hitl_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/valuetest"
	"github.com/superstep/superstep/state"
)

func allow(hitl.Call) hitl.Permission { return hitl.Allow }

func TestResultIsExactForACallAndItsDuplicate(t *testing.T) {
	receipt := map[string]any{"status": 200, "body": "caf\xe9", "at": time.Unix(1e9, 0).In(valuetest.Location("Asia/Tokyo"))}
	w := newWorld(t)
	g := hitl.Gate[map[string]any]{Policy: allow, Dedupe: hitl.SameArgs, Do: func(ctx context.Context, c hitl.Call) (map[string]any, error) {
		_, err := w.do(ctx, c)
		return receipt, err
	}}
	again := hitl.NewQuestion[string, bool]("again")
	var seen []string
	w.branch("n", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		got, err := g.Run(ctx, "batch", call("pay", "1"), call("pay", "1"))
		if err != nil {
			return nil, err
		}
		for _, r := range got {
			seen = append(seen, valuetest.Describe(r.Value))
			clear(r.Value)
		}
		_, err = again.Ask(ctx, "?")
		return nil, err
	})
	w.finish(nil, again.Answer(w.interrupt().ID, true))
	want := valuetest.Describe(receipt)
	w.same("results", of(want, want, want, want), seen)
	w.wantRan("pay 1")

	listed, err := hitl.Results(t.Context(), w.stored(), 0)
	w.is(err, nil)
	w.same("JSON", `{"at":"2001-09-09T10:46:40+09:00","body":"caf\ufffd","status":200}`, string(listed[0].Value))
}

// interrupt advances the thread, which must then pause, and returns its first interrupt.
func (w *world) interrupt(answers ...graph.Answer) graph.Interrupt {
	w.Helper()
	_, err := advance(w.Context(), w.thread(), answers...)
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		w.Fatalf("got %v, want a pause", err)
	}
	return paused.Interrupts[0]
}

func TestFuncsAndListenersCannotChangeACall(t *testing.T) {
	scribble := func(c hitl.Call) { c.Args[0] = '9' }
	w := newWorld(t,
		hitl.WithCallMiddleware(func(ctx context.Context, c hitl.Call, next func(context.Context) error) error {
			scribble(c)
			return next(ctx)
		}),
		graph.WithObserver(func(_ context.Context, e graph.Event) {
			if event, ok := e.Data.(hitl.Event); ok {
				scribble(event.Record.Call)
			}
		}))
	g := hitl.Gate[string]{Do: w.do, Validate: func(c hitl.Call) error { scribble(c); return nil }}
	g.Dedupe = func(c hitl.Call) string { scribble(c); return "same" }
	w.branch("n", propose(g, call("pay", "1")))
	result := w.finish(of(hitl.Done), w.pause(of("pay 1"))[0].Accept("", ""))[0]
	w.same("call", "pay 1", show(result.Call))
	w.wantRan("pay 1")
}

type touchy struct{}

func (touchy) MarshalJSON() ([]byte, error) { panic("boom") }
func (*touchy) UnmarshalJSON([]byte) error  { return nil }

func TestCallWithAnUnstorableResultNeverRunsAgain(t *testing.T) {
	type result struct {
		Held   any
		Touchy *touchy
	}
	for name, value := range map[string]result{"refused": {Held: errCrash}, "panics": {Touchy: &touchy{}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			g := hitl.Gate[result]{Policy: allow, Dedupe: hitl.SameArgs, Repeatable: func(hitl.Call) bool { return true }}
			g.Do = func(ctx context.Context, c hitl.Call) (result, error) {
				_, err := w.do(ctx, c)
				return value, err
			}
			pay := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				got, err := g.Run(ctx, "batch", call("pay", "1"), call("pay", "1"))
				if len(got) != 2 || got[0].Status != hitl.Failed || got[1].Status != hitl.Failed {
					t.Errorf("got %+v, want two failed calls", got)
				}
				return nil, err
			}
			w.branch("n", pay, graph.Retry(graph.RetryPolicy{Delay: 1}))
			for range 3 {
				_, err := advance(t.Context(), w.thread())
				w.is(err, graph.ErrUnstorable)
			}
			w.wantRan("pay 1")

			w = newWorld(t).branch("n", pay, graph.OnError(graph.End, nil))
			w.finish(nil)
			w.wantRan("pay 1")
		})
	}
}

func TestMendsOfAnAnswerCannotContradictIt(t *testing.T) {
	verdict := hitl.NewQuestion[string, string]("verdict")
	var got string
	w := newWorld(t).branch("n", func(ctx context.Context, _ state.Snapshot) (_ state.Update, err error) {
		got, err = verdict.Ask(ctx, "?")
		return nil, err
	})
	id := w.interrupt().ID
	for _, mends := range of(`{"bytes":"eWVz"}`, `{"omitted":"\"yes\""}`, `{"type":"os.File"}`, `[1]`) {
		// The thread may refuse it, or else the node does.
		_, err := w.thread().Resume(t.Context(), graph.Answer{ID: id, Value: json.RawMessage(`"no"`), Mends: json.RawMessage(mends)})
		if err == nil || got != "" {
			t.Fatalf("with the mends %s the node got %q, %v", mends, got, err)
		}
	}
	w.finish(nil, verdict.Answer(id, "s\xed"))
	w.same("answer", "s\xed", got)
}
