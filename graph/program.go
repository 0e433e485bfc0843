package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/suggest"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A program is a compiled graph without its options. Names are resolved to
// indexes, so that a superstep touches only the nodes that take part in it. It never
// changes once it is compiled.
type program struct {
	persist.Program
	nodes  []node                    // by the index that Topo gives them
	nested map[string][]*channel.Def // the channels of subgraphs, at any depth

	inputs, outputs port

	leaves   bool // some node may end the run, or route in the parent
	observed bool // a subgraph, at any depth, has an observer

	types   func() []*codec.Type // the distinct schemas of all its channels
	outline func() *outline
	scratch sync.Pool
}

// A node is what the loop needs to run one node. Topo has its edges.
type node struct {
	name  string
	index int32
	body  NodeFunc
	sub   *Graph
	*nodeConfig

	routers []router
	gotos   targets // of the routes in its update
	outward []int32 // the targets of its plain edges that are not nodes
	onError int32
	plain   bool // calling it is no more than calling body

	readable, writable *channel.Layout
}

type router struct {
	targets
	one  func(state.Snapshot) string
	many func(state.Snapshot) []Route
}

// targets are the declared ends of a router, or of a node's own routes.
type targets struct {
	names   []string
	indexes []int32
	byName  map[string]int32 // only if there are many
}

func (t *targets) find(name string) (int32, bool) {
	if t.byName != nil {
		to, ok := t.byName[name]
		return to, ok
	}
	if i := slices.Index(t.names, name); i >= 0 {
		return t.indexes[i], true
	}
	return 0, false
}

// node returns the node of that name, or nil. Start is not one.
func (p *program) node(name string) *node {
	index, ok := p.Topo.Index(name)
	if !ok || index == topo.Start {
		return nil
	}
	return &p.nodes[index]
}

// nearest returns the node whose name is most like an unknown one.
func (p *program) nearest(name string) (string, bool) {
	return suggest.Nearest(name, func(yield func(string) bool) {
		for i := range p.nodes {
			if !yield(p.nodes[i].name) {
				return
			}
		}
	})
}

// cure says what to do about an unknown node name.
func (p *program) cure(name string) string {
	if word := strings.ToLower(name); word == "start" || word == "end" {
		return "did you mean graph." + strings.ToUpper(word[:1]) + word[1:] + "?"
	}
	if nearest, ok := p.nearest(name); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the graph has no such node"
}

// allChannels returns p's channels, and then those that only subgraphs have.
func (p *program) allChannels() []*channel.Def {
	all := slices.Clone(p.Layout.Defs)
	for _, name := range slices.Sorted(maps.Keys(p.nested)) {
		if p.Channels[name] == nil {
			all = append(all, p.nested[name]...)
		}
	}
	return all
}

func (p *program) findTypes() []*codec.Type {
	types := map[uint64]*codec.Type{}
	for _, d := range p.allChannels() {
		types[d.Type.Hash] = d.Type
	}
	return slices.Collect(maps.Values(types))
}
