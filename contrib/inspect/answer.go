package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/superstep/superstep/graph"
)

// An outcome is the response to a change.
type outcome struct {
	Resumed bool   `json:"resumed"`
	Note    string `json:"note,omitzero"` // why the thread was not resumed
}

type answerBody struct {
	Answers []struct {
		ID    string          `json:"id"`
		Value json.RawMessage `json:"value"`
	} `json:"answers"`
}

// postAnswer succeeds only once the answers are stored. If the thread stays busy
// it refuses them: held in memory, they would be lost with the process.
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
	result := outcome{Resumed: true}
	deliver, err := h.launcher(r.Context(), s.Thread)
	if err != nil {
		deliver, result = t.Answer, outcome{Note: err.Error()}
	}
	return result, whileBusy(r.Context(), func(ctx context.Context) error { return deliver(ctx, answers...) })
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
