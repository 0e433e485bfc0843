package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// NewGraphTool makes a tool that runs g as part of the caller's run, with its budget,
// approvals and events. input makes g's input of the arguments, and must depend on
// nothing else. output makes the result of g's final state. Args and Result are as
// for [NewTool].
//
// shared names channels of both graphs, which the tool writes. One with no reducer
// starts in g with the caller's value, and is written back if g changed it. One with
// a reducer starts empty in g, and what it gathers is written through the reducer, so
// calls that share only those run in parallel.
//
// The tool needs approval unless it is marked [Tool.Unattended]. It is repeatable,
// since g does not repeat its finished steps. A provider's failure or an empty budget
// inside g fails the run, and a resume goes on from there. Any other error goes back
// to the model, and nothing is written.
//
// NewGraphTool panics where NewTool would, or if g, a func or a channel is nil.
func NewGraphTool[Args, Result any](name, description string, g *graph.Graph,
	input func(Args) state.Update, output func(state.Snapshot) Result, shared ...state.AnyChannel,
) *Tool {
	shared = channel.Flatten(shared)
	channels := sharedChannels{}
	for _, c := range shared {
		if channel.DefOf(c) == nil {
			panic(fmt.Errorf("agent.NewGraphTool: tool %q shares a channel that was never declared", name))
		}
		channels[c.Name()] = channel.DefOf(c)
	}
	if g == nil || input == nil || output == nil {
		panic(fmt.Errorf("agent.NewGraphTool: tool %q needs a graph, an input func and an output func", name))
	}
	run := func(ctx context.Context, s state.Snapshot, args Args) (graphReport, error) {
		start, err := channels.startingValues(ctx, s)
		if err != nil {
			return graphReport{}, Fatal(err)
		}
		out, err := g.Invoke(ctx, append(slices.Clip(start), input(args)...))
		if errors.Is(err, budget.ErrExhausted) || errors.As(err, new(*ModelError)) {
			return graphReport{}, markStall(ctx, err)
		}
		if err != nil {
			return graphReport{}, err
		}
		content, err := contentOf(output(out))
		if err != nil {
			return graphReport{}, err
		}
		writes, err := channels.changes(state.NewSnapshot(start...), out)
		return graphReport{Content: content, Writes: writes}, Fatal(err)
	}
	t := writingTool(name, description, run, func(_ Args, report graphReport) (effect, error) {
		update, err := channels.decode(report.Writes)
		return effect{text: report.Text, update: update}, err
	})
	t.reads.channels = slices.DeleteFunc(slices.Clone(shared), func(c state.AnyChannel) bool { return !overwrites(c) })
	t.writes.channels = slices.Clone(shared)
	return t.Repeatable()
}

// A graphReport is what is recorded of a graph that ran as a tool.
type graphReport struct {
	Content
	Writes storedValues `json:"writes,omitzero"`
}

// storedValues has values in their stored form, by the name of their channel.
type storedValues map[string]string

// sharedChannels has the channels that a graph shares with its caller, by name.
type sharedChannels map[string]*channel.Def

// startingValues returns the writes that pass in the caller's values. They are
// recorded, since a called graph is known by its input, and s may be edited in a pause.
func (shared sharedChannels) startingValues(ctx context.Context, s state.Snapshot) (state.Update, error) {
	values := maps.Clone(shared)
	maps.DeleteFunc(values, func(_ string, def *channel.Def) bool { return def.Reduces })
	if len(values) == 0 {
		return nil, nil
	}
	stored, err := graph.Once(ctx, "agent/shared", func(context.Context) (storedValues, error) {
		return values.changes(state.Snapshot{}, s)
	})
	if err != nil {
		return nil, err
	}
	return values.decode(stored)
}

// changes returns the values in after that differ from those in before.
func (shared sharedChannels) changes(before, after state.Snapshot) (storedValues, error) {
	old, current := maps.Collect(channel.Snapshot(before).All()), maps.Collect(channel.Snapshot(after).All())
	changed := storedValues{}
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		def := shared[name]
		cell, found := current[def]
		if !found {
			return nil, fmt.Errorf("%w: %q; a channel that a tool shares must be in both graphs, and among any declared Outputs", state.ErrUnknownChannel, name)
		}
		if reflect.DeepEqual(def.View(old[def]), def.View(cell)) {
			continue
		}
		data, err := def.Encode(cell)
		if err != nil {
			return nil, err
		}
		changed[name] = string(data)
	}
	return changed, nil
}

func (shared sharedChannels) decode(values storedValues) (state.Update, error) {
	var update state.Update
	for _, name := range slices.Sorted(maps.Keys(values)) {
		def := shared[name]
		if def == nil {
			return nil, fmt.Errorf("it wrote %q, which it no longer shares", name)
		}
		w, err := def.Decode([]byte(values[name]), false)
		if err != nil {
			return nil, err
		}
		update = append(update, w)
	}
	return update, nil
}
