package graph

import (
	"maps"
	"slices"
	"sync"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/state"
)

// A program is a compiled graph without its options. Names are resolved to
// indexes, so that a superstep touches only the nodes that take part in it.
type program struct {
	nodes    []node // Start, then the rest in merge order
	index    map[string]int32
	joins    []join
	endJoins []int32 // those of them that lead to End
	layout   *channel.Layout
	channels map[string]*channel.Def
	nested   map[string][]*channel.Def // the channels of subgraphs, at any depth

	shape   func() *shape
	types   func() []*codec.Type // the distinct schemas of channels and nested
	scratch sync.Pool
}

// Two indexes that are not ordinary nodes.
const (
	startIndex int32 = 0
	endIndex   int32 = -1
)

type node struct {
	name   string
	origin string // in a restored task's copy: the name that it was scheduled under
	index  int32
	body   NodeFunc
	sub    *Graph
	*nodeConfig

	edges   []int32 // plain
	routers []router
	gotos   targets
	onError int32
	arrives []arrival // the joins that it is a source of
	joined  []int32   // the joins that it is the target of

	next     []int32  // every node that it may trigger or send to
	sources  []source // every node that may trigger it, in order
	ends     bool     // it has a way straight to End
	plainEnd bool     // one of them is a plain edge
	wrapped  bool     // a call of it is more than a call of body
	waits    bool     // it is a fan-in that waits

	readable, writable *channel.Layout
}

type source struct {
	from  int32
	plain bool // the edge fires whenever from finishes
}

type join struct {
	from []int32
	to   int32
}

type arrival struct{ join, slot int32 }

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

func (p *program) name(index int32) string {
	if index == endIndex {
		return End
	}
	return p.nodes[index].name
}

func (p *program) names(indexes []int32) []string {
	var names []string
	for _, i := range indexes {
		names = append(names, p.name(i))
	}
	return names
}

// channel returns the channel of that name, or nil. For a Send, target is its
// node, and a subgraph's own channels count too.
func (p *program) channel(name string, target *node) *channel.Def {
	if d := p.channels[name]; d != nil || target == nil || target.sub == nil {
		return d
	}
	return target.sub.prog.channels[name]
}

func (p *program) joinsTo(index int32) []int32 {
	if index == endIndex {
		return p.endJoins
	}
	return p.nodes[index].joined
}

// allChannels returns p's channels, and then those that only subgraphs have.
func (p *program) allChannels() []*channel.Def {
	all := slices.Clone(p.layout.Defs)
	for _, name := range slices.Sorted(maps.Keys(p.nested)) {
		if p.channels[name] == nil {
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
