package yamlgraph

import (
	"cmp"
	"slices"

	"github.com/superstep/superstep/state"
)

// Every node adds its output to outputsChannel, and by default reads all of that. It
// then depends on every node of every earlier superstep, in whatever branch.
//
// A node with reads_outputs does not read that channel. Each node that it depends on
// also writes its output to a channel of its own, and it reads those alone.

// outputPrefix starts the name of a node's own channel.
const outputPrefix = "output."

// A datedOutput has the superstep that made it, which puts the outputs of separate
// channels in the order of outputsChannel.
type datedOutput struct {
	Output
	Step int `json:"step"`
}

// outputChannels are the channels that hold a workflow's outputs.
type outputChannels struct {
	own map[string]state.Channel[datedOutput] // by node, for those that need one
	// needed lists, for each node with reads_outputs, the nodes whose own channels it
	// reads. They are in file order, as the writes of one superstep are.
	needed map[string][]string
}

func newOutputChannels(w *Workflow) outputChannels {
	c := outputChannels{own: map[string]state.Channel[datedOutput]{}, needed: map[string][]string{}}
	index := make(map[string]int, len(w.Nodes))
	for i, n := range w.Nodes {
		index[n.ID] = i
		if n.ReadsOutputs != nil {
			c.needed[n.ID] = append([]string{n.ID}, n.ReadsOutputs...)
		}
	}
	// A judge also counts the visits of the nodes that it may find used up.
	for _, e := range w.Edges {
		if c.needed[e.From] == nil || e.To == Finalize {
			continue
		}
		if w.Nodes[index[e.From]].Kind == KindJudge && w.Nodes[index[e.To]].MaxLoops != Unlimited {
			c.needed[e.From] = append(c.needed[e.From], e.To)
		}
	}
	for reader, ids := range c.needed {
		slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(index[a], index[b]) })
		c.needed[reader] = slices.Compact(ids)
		for _, id := range c.needed[reader] {
			c.own[id] = state.Value[datedOutput](outputPrefix + id)
		}
	}
	return c
}

// readBy returns the channels that [outputChannels.read] reads for a node.
func (c outputChannels) readBy(node string) []state.AnyChannel {
	if c.needed[node] == nil {
		return []state.AnyChannel{outputsChannel}
	}
	var channels []state.AnyChannel
	for _, id := range c.needed[node] {
		channels = append(channels, c.own[id])
	}
	return channels
}

// read returns a copy of the outputs that a node depends on, oldest first.
func (c outputChannels) read(node string, s state.Snapshot) []Output {
	if c.needed[node] == nil {
		return outputsChannel.Get(s)
	}
	var dated []datedOutput
	for _, id := range c.needed[node] {
		if o := c.own[id].Get(s); o.Visit > 0 {
			dated = append(dated, o)
		}
	}
	slices.SortStableFunc(dated, func(a, b datedOutput) int { return cmp.Compare(a.Step, b.Step) })
	outputs := make([]Output, len(dated))
	for i, o := range dated {
		outputs[i] = o.Output
	}
	return outputs
}

// writtenBy returns the channels that [outputChannels.write] writes for a node.
func (c outputChannels) writtenBy(node string) []state.AnyChannel {
	if own, ok := c.own[node]; ok {
		return []state.AnyChannel{outputsChannel, own}
	}
	return []state.AnyChannel{outputsChannel}
}

// write returns the writes that record an output made in the given superstep.
func (c outputChannels) write(o Output, step int) state.Update {
	update := state.Update{outputsChannel.Write([]Output{o})}
	if own, ok := c.own[o.Node]; ok {
		update = append(update, own.Write(datedOutput{Output: o, Step: step}))
	}
	return update
}

// keepLatest moves a node that has run again to the end, so that the list is in
// the order of the work.
func keepLatest(old, next []Output) []Output {
	for _, output := range next {
		if i := outputIndex(old, output.Node); i >= 0 {
			old = slices.Concat(old[:i], old[i+1:])
		}
		old = append(old, output)
	}
	return old
}

func outputIndex(outputs []Output, node string) int {
	return slices.IndexFunc(outputs, func(o Output) bool { return o.Node == node })
}

// latest returns the last of the outputs that fits.
func latest(outputs []Output, fits func(Output) bool) (Output, bool) {
	for _, o := range slices.Backward(outputs) {
		if fits(o) {
			return o, true
		}
	}
	return Output{}, false
}

// visits counts the finished runs of a node.
func visits(outputs []Output, node string) int {
	if i := outputIndex(outputs, node); i >= 0 {
		return outputs[i].Visit
	}
	return 0
}
