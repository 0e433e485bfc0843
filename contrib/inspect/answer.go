package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/graph"
)

// An outcome is the response to a change.
type outcome struct {
	Resumed bool   `json:"resumed"`
	Queued  bool   `json:"queued,omitzero"` // not yet recorded
	Note    string `json:"note,omitzero"`   // why the thread was not resumed
}

type answerBody struct {
	Answers []struct {
		ID    string          `json:"id"`
		Value json.RawMessage `json:"value"`
	} `json:"answers"`
}

func (h *Handler) postAnswer(r *request, body answerBody) (outcome, error) {
	t, s, err := r.summary()
	if err != nil {
		return outcome{}, err
	}
	if len(body.Answers) == 0 {
		return outcome{}, fmt.Errorf("%w: give at least one of answers", errRequest)
	}
	pending := make(map[string]bool, len(s.Interrupts))
	for _, in := range s.Interrupts {
		pending[in.ID] = true
	}
	answers := make([]graph.Answer, len(body.Answers))
	for i, a := range body.Answers {
		if !pending[a.ID] {
			return outcome{}, whyNotPending(r.Context(), t, a.ID)
		}
		answers[i] = graph.Answer{ID: a.ID, Value: a.Value, By: r.user.Name}
	}
	resume, err := h.launcher(r.Context(), s.Thread)
	if err != nil {
		return h.deliver(r.Context(), t, t.Answer, answers, outcome{Note: err.Error()})
	}
	return h.deliver(r.Context(), t, resume, answers, outcome{Resumed: true})
}

// whyNotPending tells a stale page who was first. Unlike the thread's own
// refusal, it needs no lease, so it is prompt even while the thread runs.
func whyNotPending(ctx context.Context, t *graph.StoredThread, id string) error {
	replies, err := t.Replies(ctx)
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(replies, func(r graph.Reply) bool { return r.ID == id }); {
	case i < 0:
		return fmt.Errorf("%w; the thread may have been forked or restarted since", graph.ErrUnknownInterrupt)
	case replies[i].Expired:
		return graph.ErrExpired
	case replies[i].By != "":
		return fmt.Errorf("%w by %s", graph.ErrAnswered, replies[i].By)
	}
	return graph.ErrAnswered
}

// deliver hands answers to their thread as soon as it is free. The request waits
// a little; after that the delivery goes on alone, and its card says so.
func (h *Handler) deliver(ctx context.Context, t *graph.StoredThread, resume launch, answers []graph.Answer, success outcome) (outcome, error) {
	if err := h.desk.claim(t.ID(), answers); err != nil {
		return outcome{}, err
	}
	result, left := make(chan error), make(chan struct{})
	defer close(left)
	// It outlasts the grace of the runs, so that it finds their threads free.
	err := h.work.start(ctx, grace+patience, func(ctx context.Context) {
		err := whileBusy(ctx, func() error {
			err := resume(ctx, answers...)
			if errors.Is(err, errClosed) {
				success = outcome{Note: err.Error()}
				return t.Answer(ctx, answers...)
			}
			return err
		})
		select {
		case result <- err:
			return
		case <-left:
		}
		if h.desk.release(t.ID(), answers, err, h.work.stopping()); err != nil {
			h.log.ErrorContext(ctx, "inspect: queued decision was not recorded", "thread", t.ID(), "user", answers[0].By, "error", err)
		}
	})
	if err == nil {
		select {
		case err = <-result:
		case <-time.After(patience):
			return outcome{Queued: true, Note: "the thread is busy; the decision will be recorded as soon as it is free"}, nil
		}
	}
	h.desk.release(t.ID(), answers, nil, false)
	return success, err
}
