package yamlgraph

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// The channels that every workflow has.
var (
	taskChannel     = state.Value[string]("task")
	originChannel   = state.Value[Origin]("origin")
	outputsChannel  = state.Reduced("outputs", reducer.Func(keepLatest))
	filesChannel    = state.Reduced("files", reducer.Merge[string, string]())
	resultChannel   = state.Value[string]("result")
	limitChannel    = state.Reduced("limit_reached", reducer.Last[bool]())
	rejectedChannel = state.Reduced("rejected_at", reducer.Last[string]())
)

// A channelSet is the channels of one workflow's graph. It does not change once made.
type channelSet struct {
	all     []state.AnyChannel
	reset   state.Update    // clears what an earlier run on the thread has left
	slots   map[string]slot // by state key
	outputs outputChannels
}

func newChannelSet(w *Workflow) *channelSet {
	c := &channelSet{
		all: []state.AnyChannel{taskChannel, outputsChannel, filesChannel, resultChannel, limitChannel, rejectedChannel},
		reset: state.Update{
			outputsChannel.Replace(nil), filesChannel.Replace(nil), resultChannel.Write(""),
			limitChannel.Replace(false), rejectedChannel.Replace(""),
		},
		slots:   make(map[string]slot, len(w.State)),
		outputs: newOutputChannels(w),
	}
	for _, key := range w.State {
		s := newSlot(key)
		c.slots[key.Name] = s
		c.all = append(c.all, s.channel)
		c.reset = append(c.reset, s.reset)
	}
	for _, n := range w.Nodes {
		if own, ok := c.outputs.own[n.ID]; ok {
			c.all = append(c.all, own)
			c.reset = append(c.reset, own.Write(datedOutput{}))
		}
	}
	c.all = append(c.all, originChannel)
	return c
}

// declare returns the options that say all that n reads and writes. No node writes the
// task or the origin, and only finalize reads the files, so those hold no branch back.
func (c *channelSet) declare(n Node) []graph.NodeOption {
	reads := append(c.outputs.readBy(n.ID), taskChannel, originChannel)
	for _, key := range n.Reads {
		reads = append(reads, c.slots[key].channel)
	}
	writes := c.outputs.writtenBy(n.ID)
	if n.isGate() {
		reads = append(reads, rejectedChannel) // for its router
		writes = append(writes, rejectedChannel)
	}
	for _, key := range n.Writes {
		writes = append(writes, c.slots[key].channel)
	}
	if n.Artifact != "" || n.Kind == KindLLM { // which may call file.write
		writes = append(writes, filesChannel)
	}
	if n.Kind == KindJudge {
		writes = append(writes, limitChannel)
	}
	return []graph.NodeOption{graph.Reads(reads...), graph.Writes(writes...)}
}

// readState returns the keys that n is given.
func (c *channelSet) readState(n Node, s state.Snapshot) (State, error) {
	values := make(State, len(n.Reads))
	for _, key := range n.Reads {
		raw, err := codec.Marshal(c.slots[key].read(s))
		if err != nil {
			return nil, fmt.Errorf("state key %q: %w", key, err)
		}
		values[key] = raw
	}
	return values, nil
}

// writeState turns n's contributions into an update, or refuses them all.
func (c *channelSet) writeState(n Node, writes []Write) (state.Update, error) {
	var update state.Update
	for _, write := range writes {
		if !slices.Contains(n.Writes, write.key) {
			return nil, fmt.Errorf("%w: state key %q is not in the node's writes_state, which is %q", state.ErrUnknownChannel, write.key, n.Writes)
		}
		if write.err != nil {
			return nil, fmt.Errorf("state key %q: %w", write.key, write.err)
		}
		s := c.slots[write.key]
		if s.typeName == typeList && string(write.value) == "null" && n.Kind == KindFunc {
			write.value = json.RawMessage("[]") // a nil slice
		}
		next, err := s.write(write.value)
		if err != nil {
			return nil, err
		}
		update = append(update, next)
	}
	return update, nil
}
