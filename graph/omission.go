package graph

import (
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A subgraph keeps to itself the channels that its parent lacks, which is also how an output
// is lost by mistake. The checks here refuse a parent only where declarations tell the two apart.

// checkOmissions finds a subgraph whose result would be dropped, or whose input would
// always be zero.
func (c *compiler) checkOmissions() {
	if len(c.Subgraphs) == 0 {
		return
	}
	sendTargets := c.findSendTargets()
	lacked := map[*channel.Def][]*node{} // the subgraphs that have each
	for i := range c.nodes {
		n := &c.nodes[i]
		if n.sub == nil {
			continue
		}
		c.requireShared(n, n.sub.prog.outputs, "its output %q would be dropped")
		if !sendTargets[n.index] {
			c.requireShared(n, n.sub.prog.inputs, "its input %q would always be zero")
		}
		for _, d := range n.sub.prog.Layout.Defs {
			if c.Channels[d.Name] == nil {
				lacked[d] = append(lacked[d], n)
			}
		}
	}
	for _, d := range c.allChannels() {
		c.checkHandOver(d, lacked[d], sendTargets)
	}
	if c.inputs.declared != nil || c.outputs.declared != nil {
		c.checkDropped(c.program, nil, map[*program]bool{})
	}
}

// findSendTargets returns the nodes that a Send may start.
func (p *program) findSendTargets() map[int32]bool {
	targets := map[int32]bool{}
	for i := range p.nodes {
		for _, to := range p.nodes[i].gotos.indexes {
			targets[to] = true
		}
		for _, r := range p.nodes[i].routers {
			for _, to := range r.indexes {
				targets[to] = targets[to] || r.many != nil
			}
		}
	}
	return targets
}

func (c *compiler) requireShared(n *node, p port, loss string) {
	for _, h := range p.declared {
		if c.Channels[h.Name()] == nil {
			c.fail(state.ErrUnknownChannel, "subgraph %q: "+loss+"; pass that channel to the graph.New around it", n.name, h.Name())
		}
	}
}

// checkHandOver finds a channel that one subgraph writes for a later one, which can only
// ever read zero because the graph lacks it.
func (c *compiler) checkHandOver(d *channel.Def, subgraphs []*node, sendTargets map[int32]bool) {
	if len(subgraphs) < 2 {
		return
	}
	var writers []int32
	for _, n := range subgraphs {
		use := n.sub.prog.useOf(d)
		if use.declaredWrite && !use.declaredRead && n.sub.prog.outputs.declared == nil {
			writers = append(writers, n.index)
		}
	}
	after := c.after(writers)
	for _, n := range subgraphs {
		if !after[n.index] || sendTargets[n.index] || n.sub.prog.inputs.declared != nil {
			continue
		}
		use := n.sub.prog.useOf(d)
		if use.declaredRead && !use.declaredWrite && !use.flows {
			c.fail(state.ErrUnknownChannel, "subgraph %q reads channel %q, which would always be zero, since what subgraphs %s write to it is dropped; pass that channel to the graph.New around them",
				n.name, d.Name, quoted(c.Topo.Names(writers)))
		}
	}
}

// checkDropped holds a graph that declares its inputs or outputs to a stricter rule. Below
// it, a subgraph that declares no outputs may lose nothing that looks like one.
func (c *compiler) checkDropped(parent *program, path []string, checked map[*program]bool) {
	checked[parent] = true
	for i := range parent.nodes {
		n := &parent.nodes[i]
		if n.sub == nil || n.sub.prog.outputs.declared != nil {
			continue
		}
		here := added(path, n.name)
		for _, d := range n.sub.prog.Layout.Defs {
			if parent.Channels[d.Name] != nil {
				continue
			}
			use := n.sub.prog.useOf(d)
			isUnread := use.declaredWrite && !use.flows
			isAwaited := use.mayWrite && c.Channels[d.Name] == d
			if isUnread || isAwaited {
				c.fail(state.ErrUnknownChannel, "subgraph %s: what it writes to channel %q would be dropped; pass that channel to the graph.New around it, or declare the subgraph's Outputs without it",
					quoted(here), d.Name)
			}
		}
		if !checked[n.sub.prog] {
			c.checkDropped(n.sub.prog, here, checked)
		}
	}
}

// A channelUse is what a graph's declarations show of one of its channels.
type channelUse struct {
	mayRead, mayWrite           bool
	declaredRead, declaredWrite bool // some node names it in its Reads, or in its Writes
	flows                       bool // something in the graph may read what the graph has written
}

func (p *program) useOf(d *channel.Def) channelUse {
	var whole channelUse
	var readers, writers []int32
	sendTargets := p.findSendTargets()
	for i := range p.nodes {
		n := &p.nodes[i]
		use := n.useOf(d)
		routes := len(n.routers) > 0
		if use.mayRead || routes {
			readers = append(readers, n.index)
		}
		if use.mayWrite {
			writers = append(writers, n.index)
		}
		whole.declaredRead = whole.declaredRead || use.declaredRead
		whole.declaredWrite = whole.declaredWrite || use.declaredWrite
		// A router sees its own node's writes, and a Send may set any channel.
		whole.flows = whole.flows || use.flows || use.mayWrite && routes || use.mayRead && sendTargets[n.index]
	}
	after := p.after(writers)
	// Of two branches, one may read what the other wrote a step before.
	beside := len(writers) > 0 && p.forks() && !slices.Equal(readers, writers[:1])
	whole.flows = whole.flows || slices.ContainsFunc(readers, func(i int32) bool { return after[i] || beside })
	whole.mayRead, whole.mayWrite = len(readers) > 0, len(writers) > 0
	return whole
}

func (n *node) useOf(d *channel.Def) channelUse {
	if n.index == topo.Start {
		return channelUse{}
	}
	use := channelUse{mayRead: n.readable.Index(d) >= 0, mayWrite: n.writable.Index(d) >= 0}
	if n.sub == nil {
		use.declaredRead, use.declaredWrite = use.mayRead && n.reads != nil, use.mayWrite && n.writes != nil
	} else {
		use = channelUse{}
		if n.sub.prog.Layout.Index(d) >= 0 {
			use = n.sub.prog.useOf(d)
		}
	}
	if n.errorWrites != nil {
		use.mayRead, use.mayWrite = true, true
	}
	return use
}

// after marks the nodes that may run after one of the given ones, and because of it.
func (p *program) after(nodes []int32) []bool {
	var next []int32
	for _, i := range nodes {
		next = append(next, p.Topo.Nodes[i].Next...)
	}
	return p.Topo.Reached(next)
}

// forks reports whether some node has more than one way on.
func (p *program) forks() bool {
	return slices.ContainsFunc(p.Topo.Nodes, func(n topo.Node) bool { return len(n.Next) > 1 })
}
