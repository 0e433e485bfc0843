package graph

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// Inputs declares the only channels that a call's input may write, and that
// [Graph.ParseUpdate] reads. With no arguments it allows none. Nodes, edits and Sends
// may still write any channel.
//
// A graph that has this one as a subgraph must have these channels too, unless a Send
// may supply them.
func (b *Builder) Inputs(channels ...state.AnyChannel) *Builder {
	b.inputs = declare(b.inputs, channels)
	return b
}

// Outputs declares the only channels in the state that a call returns, and in its
// [RunEnd] event. [Thread.State] and the events of steps still show every channel.
//
// A graph that has this one as a subgraph must have these channels too.
func (b *Builder) Outputs(channels ...state.AnyChannel) *Builder {
	b.outputs = declare(b.outputs, channels)
	return b
}

// Channels returns all of the graph's channels as one [state.Set], so that a graph
// around it can share them without listing them.
func (g *Graph) Channels() state.AnyChannel { return state.Set(handlesOf(g.prog.Layout.Defs)...) }

// Inputs returns what [Builder.Inputs] declared, or nil if it was not called.
func (g *Graph) Inputs() []state.AnyChannel { return slices.Clone(g.prog.inputs.declared) }

// Outputs returns what [Builder.Outputs] declared, or nil if it was not called.
func (g *Graph) Outputs() []state.AnyChannel { return slices.Clone(g.prog.outputs.declared) }

// OutputsOf returns the part of one of the graph's states that a call would return.
func (g *Graph) OutputsOf(s state.Snapshot) state.Snapshot {
	return state.Snapshot(g.prog.returned(channel.Snapshot(s).Enter(g.prog.Layout)))
}

// InputSchema returns the JSON Schema of the object that [Graph.ParseUpdate] takes.
func (g *Graph) InputSchema() json.RawMessage { return schemaOf(g.prog.inputs.defs, false) }

// OutputSchema returns the JSON Schema of what a call returns, once it is marshalled.
func (g *Graph) OutputSchema() json.RawMessage { return schemaOf(g.prog.outputs.defs, true) }

func schemaOf(defs []*channel.Def, required bool) json.RawMessage {
	object := codec.Schema{Type: "object", Properties: map[string]*codec.Schema{}}
	for _, d := range defs {
		object.Properties[d.Name] = d.Type.Schema
		if required {
			object.Required = append(object.Required, d.Name)
		}
	}
	data, _ := json.Marshal(object.JSONSchema()) // It holds only plain data.
	return data
}

// A port is the channels that go into a graph, or that come out of it.
type port struct {
	declared []state.AnyChannel // nil if the port is open to every channel
	defs     []*channel.Def
	layout   *channel.Layout // finds only defs
}

func handlesOf(defs []*channel.Def) []state.AnyChannel {
	handles := make([]state.AnyChannel, len(defs))
	for i, d := range defs {
		handles[i] = channel.HandleOf(d)
	}
	return handles
}

func (c *compiler) newPort(handles []state.AnyChannel, method string) port {
	if handles == nil {
		return port{defs: c.Layout.Defs, layout: c.Layout}
	}
	p := port{declared: []state.AnyChannel{}}
	for _, h := range handles {
		d := channel.DefOf(h)
		switch {
		case d == nil:
			c.fail(ErrInvalid, "the graph's %s hold a zero channel", method)
		case c.Layout.Index(d) < 0:
			c.faults = append(c.faults, fmt.Errorf("the graph's %s: %w", method, c.Layout.Missing(d)))
		case !slices.Contains(p.defs, d):
			p.declared, p.defs = append(p.declared, h), append(p.defs, d)
		}
	}
	p.layout = c.Layout.Restrict(p.defs, fmt.Sprintf("the graph's %s are [%s]", method, quoted(channelNames(p.declared))))
	return p
}

// checkInput refuses a write to a channel that is not among the declared inputs.
func (p *program) checkInput(input state.Update) error {
	if p.inputs.declared == nil {
		return nil
	}
	for _, w := range input {
		if w == nil {
			continue
		}
		d, _ := channel.Target(w)
		if d != nil && p.inputs.layout.Index(d) < 0 {
			return fault{fmt.Errorf("the input: %w", p.inputs.layout.Missing(d))}
		}
	}
	return nil
}

// returned hides what is not among the outputs.
func (p *program) returned(s channel.Snapshot) channel.Snapshot {
	if p.outputs.declared == nil {
		return s
	}
	return s.As(p.outputs.layout)
}
