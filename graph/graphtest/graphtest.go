// Package graphtest helps to unit test graphs and nodes.
//
// [Run] runs a graph and reports its path and state. [RunNode] runs one node
// alone. [Crash] checks that a graph survives a crash at any point. Each uses a
// thread in a store of its own, in memory, and never the graph's checkpointer.
//
// All three take the same options: [Answers] scripts the person, [Then] adds the
// further turns of a chat, [StandIn] replaces a node, and [ReadOnly] catches a node
// that changes what it viewed.
package graphtest

import (
	"context"
	"fmt"
	"maps"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// A Result is what a run did.
type Result struct {
	// Path names each task of each superstep that committed, in merge order, so
	// timing never changes it. A subgraph appears as its nodes, as in
	// "review/check". Several Sends to one subgraph are sorted by their paths.
	Path []string
	// State is the final state, or the state so far if the run did not finish.
	State state.Snapshot
	// Asked holds each question that the run paused at, once, in order.
	Asked []graph.Interrupt
	// Thread is the run's thread, for its history and journal.
	Thread *graph.Thread
}

// Run runs g to its end, through its breakpoints, its timers and the questions that
// [Answers] answers. Any other question ends it with a [*graph.Paused]. The
// result is never nil, and with an error it says how far the run got.
func Run(ctx context.Context, g *graph.Graph, input state.Update, options ...Option) (*Result, error) {
	return newHarness(options).run(ctx, g, input)
}

func (h *harness) run(ctx context.Context, g *graph.Graph, input state.Update) (*Result, error) {
	path := &pathfinder{}
	t, err := h.thread(g, checkpoint.NewMemory(), path.option())
	if err != nil {
		return &Result{}, err
	}
	path.nodes = listNodes(map[string]bool{}, new(g.Topology()), "")
	out, err := h.play(input, func(m move) (state.Snapshot, error) { return m.make(ctx, t) })
	return &Result{Path: path.root.names, State: out, Asked: h.asked, Thread: t}, err
}

// DiffPath returns "" if the run took that path, and otherwise a diff (-want +got).
func (r *Result) DiffPath(want ...string) string {
	return cmp.Diff(want, r.Path, cmpopts.EquateEmpty())
}

// DiffState returns "" if each channel in want has that value, and otherwise a
// diff (-want +got). Other channels are ignored. Values are compared as by [Diff].
func (r *Result) DiffState(want ...state.Write) string {
	wanted, got := maps.Collect(state.NewSnapshot(want...).All()), maps.Collect(r.State.All())
	maps.DeleteFunc(got, func(name string, _ any) bool { _, ok := wanted[name]; return !ok })
	return Diff(wanted, got)
}

// RunNode runs a node alone on s, which [state.NewSnapshot] builds, and returns
// its update. Unlike a plain call, it gives the node a working context, so
// [graph.Once], questions and the journal behave as in a run: after each answer
// the node runs again from the top. The node's name is "node".
func RunNode(ctx context.Context, node graph.NodeFunc, s state.Snapshot, options ...Option) (state.Update, error) {
	if node == nil {
		return nil, fmt.Errorf("%w: the node is nil", graph.ErrInvalid)
	}
	h := newHarness(options)
	if len(h.later) > 0 {
		return nil, fmt.Errorf("%w: RunNode takes no input, so it has no use for Then", graph.ErrInvalid)
	}
	// The graph has the channels of s, for the node's drafts.
	var channels []state.AnyChannel
	for def := range channel.Snapshot(s).All() {
		if def.Type.Err == nil {
			channels = append(channels, channel.HandleOf(def))
		}
	}
	var update state.Update
	g, err := graph.New(channels...).
		AddNode("node", func(ctx context.Context, _ state.Snapshot) (_ state.Update, err error) {
			update, err = h.guard(ctx, "node", s, node)
			return nil, err
		}).
		AddEdge(graph.Start, "node").AddEdge("node", graph.End).Compile()
	if err != nil {
		return nil, err
	}
	if _, err := h.run(ctx, g, nil); err != nil {
		return nil, err
	}
	return update, nil
}
