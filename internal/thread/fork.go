package thread

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// Origin stands for the empty state from which every thread begins.
const Origin = math.MinInt64

// Fork takes the thread back to a checkpoint of the named history, or to its latest
// if id is 0. For an inner history, the thread goes back to the superstep that began
// it, and its steps up to id are copied under the task that takes its task's place.
func Fork(ctx context.Context, t *Thread, history string, id int64, by string) error {
	f := fork{t, by}
	if history == "" && id == Origin {
		return f.root(ctx, &record.Checkpoint{Run: t.Steps(t.Root).NextID(), Whole: true})
	}
	h := History{t.Reader(), history}
	from, err := h.At(ctx, id)
	if err != nil {
		return err
	}
	_, err = f.to(ctx, h, from)
	return err
}

type fork struct {
	*Thread
	by string
}

// to returns the work of the graph that stands at from on the new branch.
func (f fork) to(ctx context.Context, h History, from *record.Checkpoint) (*Work, error) {
	if h.Name == "" {
		return f.Root, f.root(ctx, from)
	}
	chain, err := h.All(ctx)
	if err != nil {
		return nil, err
	}
	header := *chain[0].Header
	outer := History{h.Reader, header.Outer}
	around, err := outer.before(ctx, from.Outer, header.OuterStep)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(around.Tasks, func(t record.Task) bool { return t.ID == header.Task })
	if at < 0 {
		return nil, fmt.Errorf("the superstep of node %q was never reached: %w", header.Node, checkpoint.ErrNotFound)
	}
	if err := standAlone(ctx, h, chain[:from.ID]); err != nil {
		return nil, err
	}
	parent, err := f.to(ctx, outer, around)
	if err != nil {
		return nil, err
	}
	header.Outer, header.Task = parent.History(), parent.Last.Tasks[at].ID
	task := f.Task(parent, header.Task)
	w := task.Work()
	if header.Call != nil {
		header.Call = new(*header.Call)
		header.Call.Forked = true
		w = task.Call(header.Call)
	}
	for _, c := range chain[:from.ID] {
		if c.Header != nil {
			c.Header = &header
		}
		for i := range c.Changes {
			c.Changes[i].Lender = "" // The lender goes when the old branch is pruned.
		}
		f.Steps(w).Append(c)
	}
	return w, nil
}

// standAlone prepares steps to be copied onto the state that the last of them saw around
// it. Those from before an edit of that state were told against another, so their first
// change to each channel is made whole.
func standAlone(ctx context.Context, h History, chain []*record.Checkpoint) error {
	based := map[string]bool{}
	for _, c := range chain {
		for i, change := range c.Changes {
			if c.Outer == chain[len(chain)-1].Outer || based[change.Channel] || len(change.Edits) == 0 {
				continue
			}
			based[change.Channel] = true
			values, err := h.Values(ctx, c)
			if errors.Is(err, checkpoint.ErrNotFound) { // It has been pruned, and no later step needs it.
				return nil
			}
			if err != nil {
				return err
			}
			at := slices.IndexFunc(values, func(v record.Value) bool { return v.Channel == change.Channel })
			c.Changes[i] = values[at].Log()
		}
	}
	return nil
}

func (f fork) root(ctx context.Context, from *record.Checkpoint) error {
	values, err := History{Reader: f.Reader()}.Values(ctx, from)
	if err != nil {
		return err
	}
	var safeguards record.SafeguardList
	rec, found, err := f.Reader().Get(ctx, record.Numbered(record.Safeguards, from.Run))
	if found {
		err = record.Decode(rec, &safeguards)
	}
	if err != nil {
		return err
	}
	steps := f.Steps(f.Root)
	c := &record.Checkpoint{Kind: record.Fork, Parent: from.ID, Run: from.Run, Epoch: steps.NextID(), Step: from.Step,
		Frontier: from.Frontier, Whole: true, Values: values, By: f.by}
	c.Tasks = slices.Clone(c.Tasks)
	for i := range c.Tasks {
		c.Tasks[i].ID = record.Sum(c.Epoch, "fork", string(c.Tasks[i].ID[:]))
	}
	f.Root.Decoded = nil
	steps.Append(c)
	f.SetSafeguards(safeguards)
	return nil
}
