package inspect

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// seen is part of every change but an answer, which its interrupt's ID pins.
type seen struct {
	// Head, if set, is the latest checkpoint that the user had seen.
	Head int64 `json:"head"`
}

// change calls try once the thread is free, if it is still as the user saw it.
func (h *Handler) change(r *request, t *graph.StoredThread, what string, body seen, try func(context.Context) error) error {
	err := whileBusy(r.Context(), func(ctx context.Context) error {
		s, err := t.Summary(ctx)
		if err != nil {
			return err
		}
		if body.Head != 0 && body.Head != s.Checkpoint {
			return errStale
		}
		if s.Leased { // its runner could commit and leave before try begins
			return fmt.Errorf("thread %q: %w", t.ID(), checkpoint.ErrBusy)
		}
		return try(ctx)
	})
	if err == nil {
		h.log.InfoContext(r.Context(), "inspect: thread "+what, "thread", t.ID(), "user", r.user.Name)
	}
	return err
}

func (h *Handler) postResume(r *request, body seen) (outcome, error) {
	t, s, err := r.summary()
	if err != nil {
		return outcome{}, err
	}
	resume, err := h.launcher(r.Context(), s.Thread)
	if err != nil {
		return outcome{}, err
	}
	return outcome{Resumed: true}, h.change(r, t, "resumed", body, func(ctx context.Context) error { return resume(ctx) })
}

type editBody struct {
	seen
	Update json.RawMessage `json:"update"`
}

func (h *Handler) postEdit(r *request, body editBody) (outcome, error) {
	t, s, err := r.summary()
	if err != nil {
		return outcome{}, err
	}
	edit, err := h.editor(r.Context(), s.Thread, body.Update)
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, h.change(r, t, "edited", body.seen, edit)
}

// editor checks an update, and returns the func that applies it.
func (h *Handler) editor(ctx context.Context, t checkpoint.Thread, data json.RawMessage) (func(context.Context) error, error) {
	g, err := h.graphOf(ctx, t)
	if err != nil {
		return nil, err
	}
	update, err := g.ParseEdit(data)
	if err != nil {
		return nil, err
	}
	if len(update) == 0 {
		return nil, fmt.Errorf("%w: the update writes no channel", errRequest)
	}
	return func(ctx context.Context) error { return g.Thread(t.ID).Edit(ctx, update) }, nil
}

type forkBody struct {
	editBody
	Checkpoint int64 `json:"checkpoint"`
}

// postFork forks, and then applies the update if there is one. The update is
// checked first, so that a typing mistake leaves no fork behind.
func (h *Handler) postFork(r *request, body forkBody) (outcome, error) {
	t, s, err := r.summary()
	if err != nil {
		return outcome{}, err
	}
	if body.Checkpoint <= 0 {
		return outcome{}, fmt.Errorf("%w: give the checkpoint to fork from", errRequest)
	}
	var edit func(context.Context) error
	if body.Update != nil && string(body.Update) != "null" {
		if edit, err = h.editor(r.Context(), s.Thread, body.Update); err != nil {
			return outcome{}, err
		}
	}
	err = h.change(r, t, "forked", body.seen, func(ctx context.Context) error { return t.Fork(ctx, body.Checkpoint) })
	if err != nil || edit == nil {
		return outcome{}, err
	}
	if err := h.change(r, t, "edited", seen{}, edit); err != nil {
		return outcome{}, fmt.Errorf("the thread was forked, but not edited: %w", err)
	}
	return outcome{}, nil
}
