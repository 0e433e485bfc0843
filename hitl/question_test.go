package hitl_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func TestQuestion(t *testing.T) {
	type order struct{ Total int64 }
	price, other := hitl.NewQuestion[order, float64]("price"), hitl.NewQuestion[order, float64]("other")
	w, got := newWorld(t), 0.0
	w.branch("n", func(ctx context.Context, _ state.Snapshot) (_ state.Update, err error) {
		got, err = price.Ask(ctx, order{math.MaxInt64})
		return nil, err
	})
	_, err := w.thread().Invoke(t.Context(), nil)
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		t.Fatalf("got %v, want a pause", err)
	}
	in := paused.Interrupts[0]
	prompt, err := price.Prompt(in)
	w.is(err, nil)
	w.same("prompt", of[any]("price", order{math.MaxInt64}), of[any](price.Name(), prompt))
	w.same("approvals", 0, len(hitl.Requests(paused.Interrupts)))
	_, err = other.Prompt(in)
	w.is(err, graph.ErrInvalid)
	for _, bad := range of(other.Answer(in.ID, 1), hitl.NewQuestion[order, any]("price").Answer(in.ID, order{}), graph.Answer{ID: in.ID, Value: []byte(`"1"`)}) {
		w.is(w.stored().Answer(t.Context(), bad), graph.ErrBadAnswer)
	}
	w.finish(nil, price.Answer(in.ID, 2.5))
	w.same("answer", 2.5, got)
	audit, err := hitl.Audit(t.Context(), w.stored())
	w.is(err, nil)
	w.same("audit entries", 0, len(audit))
}

func TestQuestionWithADeadline(t *testing.T) {
	for wait, want := range map[time.Duration]error{time.Minute: nil, 2 * time.Hour: graph.ErrExpired} {
		synctest.Test(t, func(t *testing.T) {
			name := hitl.NewQuestion[string, string]("name").Within(time.Hour)
			w := newWorld(t).branch("n", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				_, err := name.Ask(ctx, "Who?")
				return nil, err
			})
			_, err := w.thread().Invoke(t.Context(), nil)
			paused, ok := errors.AsType[*graph.Paused](err)
			if !ok {
				t.Fatalf("got %v, want a pause", err)
			}
			w.same("time to answer", time.Hour, time.Until(paused.Interrupts[0].Deadline))
			time.Sleep(wait)
			late := w.stored().Answer(t.Context(), name.Answer(paused.Interrupts[0].ID, "Ann"))
			w.same("the answer is refused", want != nil, late != nil)
			_, err = w.thread().Resume(t.Context())
			w.is(err, want)
		})
	}
}

func TestQuestionMisuse(t *testing.T) {
	w := newWorld(t)
	_, err := hitl.Question[int, int]{}.Ask(t.Context(), 1)
	w.is(err, graph.ErrInvalid)
	_, err = hitl.NewQuestion[any, int]("q").Ask(t.Context(), hitl.Call{})
	w.is(err, graph.ErrUnstorable)
	_, err = hitl.NewQuestion[int, func()]("q").Ask(t.Context(), 1)
	w.is(err, graph.ErrUnstorable)
}
