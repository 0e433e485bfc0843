package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// An entry is a checkpoint without the values of its changes, which may be large.
type entry struct {
	graph.Checkpoint
	Changed []string `json:"changed,omitzero"`
}

type historyPage struct {
	Checkpoints []entry `json:"checkpoints"`
	Next        int64   `json:"next,omitzero"` // the next page's "before"
}

func (h *Handler) getHistory(r *request) (historyPage, error) {
	p := historyPage{Checkpoints: []entry{}}
	t, before, limit, err := r.backwards()
	if err != nil {
		return p, err
	}
	for c, err := range t.History(r.Context(), before) {
		if err != nil {
			return p, err
		}
		if len(p.Checkpoints) == limit {
			p.Next = p.Checkpoints[limit-1].ID
			break
		}
		var changed []string
		for _, change := range c.Changes {
			changed = append(changed, change.Channel)
		}
		c.Changes, c.Next = nil, slices.Compact(c.Next)
		p.Checkpoints = append(p.Checkpoints, entry{c, slices.Compact(changed)})
	}
	return p, nil
}

type checkpointView struct {
	graph.Checkpoint
	Values map[string]json.RawMessage `json:"values"`
	// Before has the old value of each channel in which something was overwritten.
	Before map[string]json.RawMessage `json:"before"`
}

func (h *Handler) getCheckpoint(r *request) (v checkpointView, err error) {
	t, c, err := r.checkpoint()
	if err != nil {
		return v, err
	}
	v = checkpointView{Checkpoint: c, Before: map[string]json.RawMessage{}}
	if v.Values, err = t.Values(r.Context(), c.ID); err != nil {
		return v, err
	}
	if c.Parent == 0 || !slices.ContainsFunc(c.Changes, overwrites) {
		return v, nil
	}
	old, err := t.Values(r.Context(), c.Parent)
	if errors.Is(err, checkpoint.ErrNotFound) { // pruned
		return v, nil
	}
	for _, change := range c.Changes {
		if was, ok := old[change.Channel]; ok && overwrites(change) {
			v.Before[change.Channel] = was
		}
	}
	return v, err
}

func overwrites(c graph.Change) bool { return c.Op != "append" }

// checkpoint returns the one that the request names, or else the latest.
func (r *request) checkpoint() (*graph.StoredThread, graph.Checkpoint, error) {
	t, err := r.thread()
	if err != nil {
		return nil, graph.Checkpoint{}, err
	}
	id, err := r.number("checkpoint")
	if err != nil {
		return nil, graph.Checkpoint{}, err
	}
	before := id + 1
	if id == 0 {
		before = 0
	}
	for c, err := range t.History(r.Context(), before) {
		if err != nil || id == 0 || c.ID == id {
			return t, c, err
		}
		break
	}
	return nil, graph.Checkpoint{}, fmt.Errorf("thread %q: checkpoint %d: %w", t.ID(), id, checkpoint.ErrNotFound)
}

// A trail is the way that a run took to a checkpoint, on that checkpoint's branch.
type trail struct {
	Ran map[string]int `json:"ran"` // the steps in which each node ran
	// Hops are the distinct pairs of what a step ran and what it scheduled.
	Hops []hop `json:"hops"`
	// Since, if set, is the ancestor after which the trail begins. A page that
	// follows a long run thus reads each step once.
	Since int64 `json:"since,omitzero"`
}

type hop struct {
	From []string `json:"from"`
	To   []string `json:"to"`
}

func (h *Handler) getTrail(r *request) (trail, error) {
	t, last, err := r.checkpoint()
	if err != nil {
		return trail{}, err
	}
	since, err := r.number("since")
	if err != nil {
		return trail{}, err
	}
	return walk(r.Context(), t, last.ID, since)
}

func walk(ctx context.Context, t *graph.StoredThread, want, since int64) (trail, error) {
	tr, seen := trail{Ran: map[string]int{}, Hops: []hop{}}, map[string]bool{}
	for c, err := range t.History(ctx, want+1) {
		if err != nil {
			return tr, err
		}
		if c.ID > want { // on another branch
			continue
		}
		if c.ID < want { // the rest was pruned
			break
		}
		if c.ID == since {
			tr.Since = since
			break
		}
		for _, node := range c.Ran {
			tr.Ran[node]++
		}
		step := hop{c.Ran, slices.Compact(c.Next)}
		if c.Kind == "input" {
			step.From = []string{graph.Start}
		}
		if len(step.To) == 0 {
			step.To = []string{graph.End}
		}
		if key := fmt.Sprintf("%q", step); len(step.From) > 0 && !seen[key] {
			seen[key], tr.Hops = true, append(tr.Hops, step)
		}
		if want = c.Parent; c.Kind == "input" {
			break
		}
	}
	return tr, nil
}
