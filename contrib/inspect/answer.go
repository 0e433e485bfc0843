package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

type answerBody struct {
	Answers []struct {
		ID    string          `json:"id"`
		Value json.RawMessage `json:"value"`
	} `json:"answers"`
}

// postAnswer succeeds only once the answers are stored.
func (d *driver) postAnswer(r *request, body answerBody) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	if len(body.Answers) == 0 {
		return outcome{}, fmt.Errorf("%w: give at least one of answers", errRequest)
	}
	answers := make([]graph.Answer, len(body.Answers))
	for i, a := range body.Answers {
		answers[i] = graph.Answer{ID: a.ID, Value: a.Value, By: r.user.Name}
	}
	s, err := t.Summary(r.Context())
	if err != nil {
		return outcome{}, err
	}
	result, err := d.deliver(r, s, answers)
	if errors.Is(err, graph.ErrAnswered) {
		err = whoWasFirst(r.Context(), t, answers)
	}
	return result, err
}

// deliver stores answers, and has their thread go on if it can.
func (d *driver) deliver(r *request, s graph.Summary, answers []graph.Answer) (outcome, error) {
	ctx := r.Context()
	v, err := d.threads.viewOf(ctx, s)
	if err != nil {
		return outcome{}, err
	}
	if v.Cancelled {
		return outcome{}, fmt.Errorf("%w: the run was cancelled; resume it to be asked again", graph.ErrUnknownInterrupt)
	}
	if d.elsewhere != nil {
		return outcome{Resumed: true}, d.elsewhere.call(ctx, s.ID, answers...)
	}
	if unable := d.graphs.canResume(ctx, s.Thread); unable != nil {
		result := outcome{Note: unable.Error()}
		if s.Graph == "" { // No runner could tell that the thread is for it.
			return result, graph.Stored(r.store, s.ID).Answer(ctx, answers...)
		}
		return result, d.runner.Answer(ctx, s.ID, answers...)
	}
	return outcome{Resumed: true}, d.lent.during(r, s.ID, func() error {
		if s.Status != checkpoint.Failed && s.Status != checkpoint.Stopped {
			return d.runner.Answer(ctx, s.ID, answers...)
		}
		// A run that has failed or stopped does not go on at an answer alone.
		_, err := d.runner.Submit(ctx, s.ID, runner.Request{Resume: true, Answers: answers, By: r.user.Name})
		return err
	})
}

// whoWasFirst returns an [graph.ErrAnswered] with the name of whoever gave the answer.
func whoWasFirst(ctx context.Context, t *graph.StoredThread, answers []graph.Answer) error {
	replies, _ := t.Replies(ctx) // The refusal holds without the name.
	for _, reply := range replies {
		if reply.By != "" && slices.ContainsFunc(answers, func(a graph.Answer) bool { return a.ID == reply.ID }) {
			return fmt.Errorf("%w by %s", graph.ErrAnswered, reply.By)
		}
	}
	return graph.ErrAnswered
}
