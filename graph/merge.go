package graph

import (
	"errors"
	"fmt"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/state"
)

// A merger folds a superstep's writes into the state, in the order of its tasks.
type merger struct {
	channel.Merger
	// The routers of a lone task see the very state that its superstep ends with. It is
	// kept for the commit, since a list that is reduced twice has to be copied.
	kept    channel.Snapshot
	hasKept bool
}

// A mergeError says which channel's writes could not be merged.
type mergeError struct {
	channel *channel.Def
	panic   error // from its reducer; nil if it has none, and had two writers
}

func (e *mergeError) Error() string {
	return fmt.Sprintf("channel %q cannot be merged", e.channel.Name)
}

// merge returns s after the tasks' writes.
func (m *merger) merge(s channel.Snapshot, tasks []task) (_ channel.Snapshot, err error) {
	if m.hasKept {
		m.hasKept = false
		return m.kept, nil
	}
	m.Reset()
	for i := range tasks {
		t := &tasks[i]
		if d := m.Add(t.frame.g.prog.Layout, i, t.result.Writes); d != nil {
			return s, &mergeError{channel: d}
		}
	}
	defer func() {
		if v := recover(); v != nil {
			err = &mergeError{m.Folding, panicked(v)}
		}
	}()
	return m.Merge(s), nil
}

// keep has the next merge return s.
func (m *merger) keep(s channel.Snapshot) { m.kept, m.hasKept = s, true }

// partial returns s after the writes of the tasks that have finished.
func (m *merger) partial(s channel.Snapshot, tasks []task) (merged channel.Snapshot) {
	defer func() {
		if recover() != nil { // The superstep reports a reducer's panic when it commits.
			merged = s
		}
	}()
	m.Reset()
	for i := range tasks {
		if t := &tasks[i]; t.status == finished {
			m.Add(t.frame.g.prog.Layout, 0, t.result.Writes)
		}
	}
	return m.Merge(s)
}

func (m *merger) release() {
	m.Release()
	m.kept, m.hasKept = channel.Snapshot{}, false
}

// mergeable returns the writes of an abandoned run, less those at which a reducer panics.
// No later input could get past one of those.
func mergeable(layout *channel.Layout, s channel.Snapshot, writes state.Update) state.Update {
	var m channel.Merger
	apply := func(writes state.Update) (err error) {
		defer catch(&err)
		m.Reset()
		m.Add(layout, 0, writes)
		s = m.Merge(s)
		return nil
	}
	if apply(writes) == nil {
		return writes
	}
	var sound state.Update
	for _, w := range writes {
		if apply(state.Update{w}) == nil {
			sound = append(sound, w)
		}
	}
	return sound
}

// channelOf returns the channel that could not be merged or stored, or nil.
func channelOf(err error) *channel.Def {
	if e, ok := errors.AsType[*mergeError](err); ok {
		return e.channel
	}
	if e, ok := errors.AsType[*persist.ChannelError](err); ok {
		return e.Channel
	}
	return nil
}

// blameWriters words such an error, given the nodes that wrote the channel.
func blameWriters(err error, nodes []string) error {
	e, unmerged := errors.AsType[*mergeError](err)
	switch {
	case unmerged && e.panic == nil:
		return conflict(e.channel, nodes)
	case unmerged:
		return fmt.Errorf("the reducer of channel %q, on writes by %s: %w", e.channel.Name, quoted(nodes), e.panic)
	case len(nodes) > 0 && nodes[0] != Start:
		return fmt.Errorf("the write by %s: %w", quoted(nodes), err)
	}
	return err
}
