package graph

import (
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A footprint is all that a node's task can touch, as far as the graph declares it.
type footprint struct {
	reads, writes touched
	routable      *channel.Layout // what its routers may read
	halts         bool            // it may end the graph, or has a breakpoint inside it
}

// touched is a set of channels.
type touched struct {
	all  bool // nothing was declared
	defs []*channel.Def
}

func declared(handles []state.AnyChannel) touched {
	t := touched{all: handles == nil}
	for _, h := range handles {
		t.defs = append(t.defs, channel.DefOf(h))
	}
	return t
}

func (t *touched) has(d *channel.Def) bool { return t.all || slices.Contains(t.defs, d) }

func (p *program) findFootprints() []footprint {
	prints := make([]footprint, len(p.nodes))
	for i := range p.nodes {
		n, fp := &p.nodes[i], &prints[i]
		fp.reads, fp.writes, fp.routable = declared(n.reads), declared(n.writes), p.Layout
		switch {
		case n.index == topo.Start:
			fp.reads, fp.writes = touched{all: len(n.routers) > 0}, touched{}
		case n.sub != nil:
			fp.takeFrom(n, p)
		case len(n.routers) > 0 && !fp.reads.all:
			// A router mostly looks at what its node has just decided.
			decided := slices.DeleteFunc(slices.Clone(fp.writes.defs), func(d *channel.Def) bool { return d.Reduces })
			fp.reads.defs = append(fp.reads.defs, decided...)
			fp.routable = p.Layout.Restrict(fp.reads.defs, "under WithRunAhead a router reads only what its node does, so add it to the node's graph.Reads")
		}
		fp.halts = fp.halts || n.mayLeave()
	}
	return prints
}

// takeFrom makes fp that of a subgraph's node. A channel that it reduces counts as read,
// since its own history holds the result.
func (fp *footprint) takeFrom(n *node, p *program) {
	inner, allowed := n.sub.prog.outline().footprints(), fp.writes
	fp.reads, fp.writes = touched{all: len(n.routers) > 0 || n.errorWrites != nil}, touched{}
	for _, d := range n.sub.prog.Layout.Defs {
		if p.Layout.Index(d) < 0 {
			continue
		}
		written := allowed.has(d) && slices.ContainsFunc(inner, func(in footprint) bool { return in.writes.has(d) })
		if written {
			fp.writes.defs = append(fp.writes.defs, d)
		}
		if written && d.Reduces || slices.ContainsFunc(inner, func(in footprint) bool { return in.reads.has(d) }) {
			fp.reads.defs = append(fp.reads.defs, d)
		}
	}
	if n.errorWrites != nil {
		fp.writes = allowed
	}
	fp.halts = n.sub.hasBreakpoints()
}

func (g *Graph) hasBreakpoints() bool {
	return len(g.pauseBefore)+len(g.pauseAfter) > 0 || slices.ContainsFunc(g.prog.nodes, func(n node) bool { return n.sub != nil && n.sub.hasBreakpoints() })
}

func (n *node) mayLeave() bool {
	targets := slices.Concat(n.outward, n.gotos.indexes, []int32{n.onError})
	for _, r := range n.routers {
		targets = append(targets, r.indexes...)
	}
	return slices.Min(targets) < topo.End
}

// stored returns the mark of a task that starts early.
func (fp *footprint) stored(node string) *record.Early {
	early := &record.Early{Node: node, ReadsAll: fp.reads.all}
	for _, d := range fp.reads.defs {
		early.Reads = append(early.Reads, d.Name)
	}
	return early
}
