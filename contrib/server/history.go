package server

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
)

// Clients see history as a tree that differs from the stored one, even with no gaps. It has a
// root, number 0, from which the first message can be edited. And it leaves out the
// entry that a fork makes, once that has a child, so that all the branches taken from
// one checkpoint are siblings.

const (
	kindFork  = "fork"
	kindInput = "input"
)

// A checkpointRef names a checkpoint in any of the ways that clients do: by its ID,
// by a checkpoint object, or by a config that holds one.
type checkpointRef struct{ id, namespace string }

func (ref *checkpointRef) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &ref.id) == nil {
		return nil
	}
	type members struct {
		ID        string `json:"checkpoint_id"`
		Namespace string `json:"checkpoint_ns"`
	}
	var object struct {
		members
		Configurable *members `json:"configurable"`
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	if object.Configurable != nil {
		object.members = *object.Configurable
	}
	*ref = checkpointRef{object.ID, object.Namespace}
	return nil
}

// number returns the checkpoint's number, and whether ref names one at all.
func (ref checkpointRef) number(threadID string) (n int64, named bool, _ error) {
	if ref.namespace != "" {
		return 0, false, unsupported("the checkpoints of subgraphs")
	}
	if ref.id == "" {
		return 0, false, nil
	}
	n, ok := wire.ParseCheckpointID(threadID, ref.id)
	if !ok {
		return 0, false, notFound("checkpoint", ref.id)
	}
	return n, true, nil
}

// engineID returns what package graph calls a checkpoint, since 0 there is the latest.
func engineID(n int64) int64 {
	if n == 0 {
		return graph.Origin
	}
	return n
}

// A tree reads a thread's checkpoints, each at most once.
type tree struct {
	ctx    context.Context
	thread *graph.Thread
	gaps   gaps
	read   map[int64]graph.Checkpoint
}

var root = graph.Checkpoint{Kind: kindInput, Step: -1, Next: []string{graph.Start}}

func (t *thread) tree(ctx context.Context) *tree {
	first := root
	first.Time = t.Created
	return &tree{ctx, t.open(), t.gaps, map[int64]graph.Checkpoint{0: first}}
}

func (t *tree) at(n int64) (graph.Checkpoint, error) {
	if entry, ok := t.read[n]; ok {
		return entry, nil
	}
	for entry, err := range t.thread.History(t.ctx, n+1) {
		if err != nil || entry.ID == n {
			t.read[n] = entry
			return entry, err
		}
		break
	}
	return graph.Checkpoint{}, checkpoint.ErrNotFound
}

// parentOf returns the number of the parent that clients see.
func (t *tree) parentOf(entry graph.Checkpoint) (int64, error) {
	for {
		parent, err := t.at(entry.Parent)
		if errors.Is(err, checkpoint.ErrNotFound) { // it has been pruned
			return entry.Parent, nil
		}
		if err != nil || parent.Kind != kindFork {
			return entry.Parent, err
		}
		entry = parent
	}
}

// list returns up to limit checkpoints whose numbers are below before, newest first.
func (t *tree) list(before, latest int64, limit int) ([]graph.Checkpoint, error) {
	if before == 0 {
		return nil, nil
	}
	var entries []graph.Checkpoint
	for entry, err := range t.thread.History(t.ctx, before) {
		if err != nil {
			return nil, err
		}
		t.read[entry.ID] = entry
		if len(entries) == limit {
			return entries, nil
		}
		if entry.ID == latest || entry.Kind != kindFork && !t.gaps.hideCheckpoint(entry.ID) {
			entries = append(entries, entry)
		}
	}
	if _, whole := t.read[1]; len(entries) < limit && (whole || before == 1) {
		entries = append(entries, t.read[0])
	}
	return entries, nil
}

// sourceOf returns LangGraph's word for what made a checkpoint.
func sourceOf(entry graph.Checkpoint) string {
	return strings.NewReplacer("step", "loop", "edit", "update").Replace(entry.Kind)
}

func getHistory(c *call) error {
	var req struct {
		Before     checkpointRef `json:"before"`
		Checkpoint checkpointRef `json:"checkpoint"`
		Metadata   metadata      `json:"metadata"`
		page
	}
	req.Before.id = c.r.URL.Query().Get("before")
	if err := c.decode(&req); err != nil {
		return err
	}
	if err := req.readQuery(c.r); err != nil {
		return err
	}
	if len(req.Metadata) > 0 {
		return unsupported("filtering history by metadata")
	}
	t, err := c.needThread()
	if err != nil {
		return err
	}
	before, hasBefore, err := req.Before.number(t.ID)
	if err != nil {
		return err
	}
	only, hasOnly, err := req.Checkpoint.number(t.ID)
	if err != nil {
		return err
	}
	current, err := t.state(c.ctx)
	if err != nil {
		return err
	}
	states := []shownState{}
	if current.Checkpoint == 0 {
		return c.reply(states)
	}
	if hasOnly && t.gaps.hideCheckpoint(only) {
		return notFound("checkpoint", req.Checkpoint.id)
	}
	if hasOnly {
		before, req.Limit = only+1, 1
	} else if !hasBefore {
		before = current.Checkpoint + 1
	}
	tree := t.tree(c.ctx)
	entries, err := tree.list(min(before, current.Checkpoint+1), current.Checkpoint, req.Limit)
	if err != nil {
		return err
	}
	budget := maxHistoryBytes
	for _, entry := range entries {
		shown, err := t.showState(c.ctx, tree, entry, current)
		if err != nil {
			return err
		}
		for _, value := range shown.Values {
			budget -= len(value)
		}
		if budget < 0 && len(states) > 0 {
			return invalid("this page of history is over %d bytes; ask for %d states or fewer", maxHistoryBytes, len(states))
		}
		states = append(states, shown)
	}
	return c.reply(states)
}

// maxHistoryBytes bounds a page of history, in which each state repeats all the values.
const maxHistoryBytes = 256 << 20
