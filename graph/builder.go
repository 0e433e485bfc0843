package graph

import (
	"context"
	"slices"

	"github.com/superstep/superstep/state"
)

// A NodeFunc is a node's body. It reads the state that its superstep began with
// and returns its writes. If it returns an error, its writes are dropped.
//
// After a pause, failure or crash it runs again from the top: see [Once].
type NodeFunc func(ctx context.Context, s state.Snapshot) (state.Update, error)

// A Builder describes a graph. Its methods may be called in any order, and any
// mistakes are held until [Builder.Compile]. It is not safe for concurrent use.
type Builder struct {
	channels []state.AnyChannel
	nodes    []nodeSpec
	edges    []edgeSpec
	routers  []routerSpec
	joins    []joinSpec

	inputs, outputs []state.AnyChannel // nil if not declared
}

type nodeSpec struct {
	name    string
	body    NodeFunc
	sub     *Graph
	options []NodeOption
}

type edgeSpec struct{ from, to string }

type routerSpec struct {
	from string
	to   []string
	one  func(state.Snapshot) string
	many func(state.Snapshot) []Route
}

type joinSpec struct {
	from []string
	to   string
}

// New begins a graph whose state is the given channels, or sets of them.
func New(channels ...state.AnyChannel) *Builder {
	return &Builder{channels: declare(nil, channels)}
}

// AddNode adds a node. Writes made in one superstep are merged in the order that
// their nodes were added.
func (b *Builder) AddNode(name string, body NodeFunc, options ...NodeOption) *Builder {
	b.nodes = append(b.nodes, nodeSpec{name: name, body: body, options: slices.Clone(options)})
	return b
}

// AddSubgraph adds a node that runs a whole graph as one task. Channels that
// both graphs have are shared: the subgraph starts with their values, and its
// writes to them become the node's update. Its other channels start at zero.
//
// The subgraph runs on its parent's thread, and its own options apply inside it. A
// checkpointer, lease, busy wait, abandon or limit on Sends concerns a whole run, so
// one that differs from the parent's is a fault.
func (b *Builder) AddSubgraph(name string, sub *Graph, options ...NodeOption) *Builder {
	b.nodes = append(b.nodes, nodeSpec{name: name, sub: sub, options: slices.Clone(options)})
	return b
}

// AddEdge triggers to whenever from finishes. A node with several incoming edges
// waits for every branch that was taken, and runs once: see [EachArrival].
func (b *Builder) AddEdge(from, to string) *Builder {
	b.edges = append(b.edges, edgeSpec{from, to})
	return b
}

// AddConditionalEdges triggers the one of targets that router names, whenever
// from finishes. The router sees the state that the task saw, plus the task's
// own writes.
func (b *Builder) AddConditionalEdges(from string, router func(state.Snapshot) string, targets ...string) *Builder {
	b.routers = append(b.routers, routerSpec{from: from, to: slices.Clone(targets), one: router})
	return b
}

// AddFanOut is like [Builder.AddConditionalEdges], but its router returns any
// number of routes, made by [Goto] and [Send].
func (b *Builder) AddFanOut(from string, router func(state.Snapshot) []Route, targets ...string) *Builder {
	b.routers = append(b.routers, routerSpec{from: from, to: slices.Clone(targets), many: router})
	return b
}

// AddJoin triggers to once every node in from has finished. It is strict: a run
// that ends when only some have arrived fails with [ErrIncompleteJoin].
func (b *Builder) AddJoin(from []string, to string) *Builder {
	b.joins = append(b.joins, joinSpec{slices.Clone(from), to})
	return b
}
