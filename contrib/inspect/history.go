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

// An entry is a checkpoint without its tasks and values, which may be large.
type entry struct {
	graph.Checkpoint
	Changed []string `json:"changed,omitzero"`
	Said    string   `json:"said,omitzero"`   // the start of the last message that it added
	Errors  int      `json:"errors,omitzero"` // its tasks in which an attempt failed
}

func entryOf(c graph.Checkpoint) entry {
	var e entry
	for _, change := range c.Changes {
		e.Changed = append(e.Changed, change.Channel)
		if messages := messagesIn(change.Value); len(messages) > 0 {
			e.Said = fmt.Sprintf("%.120s", messages[len(messages)-1].Text)
		}
	}
	for _, t := range c.Tasks {
		if t.Error != "" {
			e.Errors++
		}
	}
	c.Changes, c.Tasks, c.Sends = nil, nil, nil
	c.Next = slices.Compact(c.Next)
	e.Checkpoint, e.Changed = c, slices.Compact(e.Changed)
	return e
}

type historyPage struct {
	Checkpoints []entry `json:"checkpoints"`
	Next        int64   `json:"next,omitzero"` // the next page's "before"
}

func getHistory(r *request) (historyPage, error) {
	p := historyPage{Checkpoints: []entry{}}
	t, err := r.history()
	if err != nil {
		return p, err
	}
	before, limit, err := r.bounds()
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
		p.Checkpoints = append(p.Checkpoints, entryOf(c))
	}
	return p, nil
}

type checkpointView struct {
	graph.Checkpoint
	Values map[string]json.RawMessage `json:"values,omitzero"`
	// Before has the old value of each channel in which something was overwritten. In a
	// brief view it has those of all that changed, but for those in Lengths.
	Before map[string]json.RawMessage `json:"before"`
	// Lengths, in a brief view, has how many items there were in each list that only grew.
	Lengths map[string]int `json:"lengths,omitzero"`
}

// getCheckpoint shows what a checkpoint changed. The parameter "brief" leaves out the
// state, which may be large.
func getCheckpoint(r *request) (checkpointView, error) {
	v := checkpointView{Before: map[string]json.RawMessage{}}
	t, err := r.history()
	if err != nil {
		return v, err
	}
	id, err := r.number("checkpoint")
	if err != nil {
		return v, err
	}
	v.Checkpoint, err = checkpointAt(r.Context(), t, id)
	if err != nil {
		return v, err
	}
	changes := v.Changes
	if !r.URL.Query().Has("brief") {
		changes = slices.DeleteFunc(slices.Clone(changes), func(c graph.Change) bool { return c.Op == "append" })
		v.Values, err = t.Values(r.Context(), v.ID)
	}
	if err != nil || v.Parent == 0 || len(changes) == 0 {
		return v, err
	}
	old, err := t.Values(r.Context(), v.Parent)
	if errors.Is(err, checkpoint.ErrNotFound) { // It was pruned.
		return v, nil
	}
	for _, change := range changes {
		v.addBefore(change, old[change.Channel])
	}
	return v, err
}

func (v *checkpointView) addBefore(change graph.Change, old json.RawMessage) {
	if old == nil {
		return
	}
	if change.Op != "append" || len(change.Path) > 0 {
		v.Before[change.Channel] = old
		return
	}
	var items []unread
	if json.Unmarshal(old, &items) != nil { // It is text.
		return
	}
	if v.Lengths == nil {
		v.Lengths = map[string]int{}
	}
	v.Lengths[change.Channel] = len(items)
}

// An unread takes the place of any JSON value, and keeps none of it.
type unread struct{}

func (*unread) UnmarshalJSON([]byte) error { return nil }

// checkpointAt returns one checkpoint, or the latest if id is 0.
func checkpointAt(ctx context.Context, t *graph.StoredThread, id int64) (graph.Checkpoint, error) {
	before := id + 1
	if id == 0 {
		before = 0
	}
	for c, err := range t.History(ctx, before) {
		if err != nil || id == 0 || c.ID == id {
			return c, err
		}
		break
	}
	return graph.Checkpoint{}, fmt.Errorf("thread %q: checkpoint %d: %w", t.ID(), id, checkpoint.ErrNotFound)
}

// A viewpoint is the checkpoint from which a request looks at one of a thread's graphs.
type viewpoint struct {
	root       *graph.StoredThread
	place      place
	summary    graph.Summary
	checkpoint int64
}

func (v viewpoint) latest() bool { return v.checkpoint == v.summary.Checkpoint }

func (r *request) viewpoint() (v viewpoint, err error) {
	v.root, err = r.thread()
	if err != nil {
		return v, err
	}
	t, s, err := r.summary()
	if err != nil {
		return v, err
	}
	v.summary = s
	if len(s.Inside) > 0 {
		v.place.in = s.Inside[len(s.Inside)-1].ID
	}
	v.checkpoint, err = r.number("checkpoint")
	if err != nil {
		return v, err
	}
	if v.checkpoint == 0 {
		v.checkpoint = s.Checkpoint
	}
	if !v.latest() {
		_, err = checkpointAt(r.Context(), t, v.checkpoint)
	}
	return v, err
}
