// Package plan decides what runs next. Given the same frontier and the same
// finished tasks it always decides the same: it starts no goroutine, reads no
// clock and knows no store.
package plan

import (
	"slices"

	"github.com/superstep/superstep/internal/topo"
)

// A Frontier is what waits at a superstep boundary besides the scheduled tasks:
// held nodes and half-full joins. It belongs to one goroutine.
type Frontier struct {
	graph *topo.Graph
	holds holds
	joins joins

	// These are buffers, kept from step to step.
	fired []trigger
	ready []Ready
	sent  []int32
}

// A Finished is a task of the superstep that has just ended.
type Finished struct {
	Node   int32
	Send   bool // a Send started it
	Caught bool // it failed and takes its error route, so its edges do not fire
	Routes []Route
}

// A Route is a target that a task or its router chose.
type Route struct {
	To   int32
	Send bool
}

// A Ready is a node that runs in the next superstep.
type Ready struct {
	Node  int32
	Fired []int32 // if it has been held, the nodes whose edges to it fired
}

// A trigger is an edge that has fired, packed so that sorting groups edges by target.
type trigger uint64

func triggerOf(to, from int32) trigger { return trigger(to)<<32 | trigger(from) }

func (t trigger) to() int32   { return int32(t >> 32) }
func (t trigger) from() int32 { return int32(uint32(t)) }

// New returns the frontier of a run that has not begun.
func New(g *topo.Graph) Frontier {
	return Frontier{graph: g, holds: holds{graph: g}, joins: joins{graph: g}}
}

// Advance moves past a superstep. It returns the nodes to run next, in merge
// order, in a slice that is valid until the next call. Sends always run in the
// next superstep, after those nodes, so they are left to the caller.
func (f *Frontier) Advance(done []Finished) []Ready {
	f.fired, f.ready, f.sent = f.fired[:0], f.ready[:0], f.sent[:0]
	if len(f.joins.filling) > 0 {
		f.joins.restart(done)
	}
	f.fire(done)
	f.trigger()
	if len(f.holds.held) > 0 {
		f.ready = f.holds.release(f.ready, f.sent)
	}
	return f.ready
}

// fire gathers the edges that the tasks have fired, and the targets of their Sends.
func (f *Frontier) fire(done []Finished) {
	previous := topo.End // A node's many Sends need to fire its edges only once.
	for i := range done {
		t := &done[i]
		if t.Node != previous && !t.Caught {
			n := &f.graph.Nodes[t.Node]
			for _, to := range n.Edges {
				f.fired = append(f.fired, triggerOf(to, t.Node))
			}
			for _, a := range n.Arrives {
				f.joins.arrive(a)
			}
			previous = t.Node
		}
		for _, r := range t.Routes {
			switch {
			case r.To <= topo.End:
			case r.Send:
				f.sent = append(f.sent, r.To)
			default:
				f.fired = append(f.fired, triggerOf(r.To, t.Node))
			}
		}
	}
	for _, fill := range f.joins.filling {
		j := &f.graph.Joins[fill.join]
		if fill.missing == 0 && j.To != topo.End {
			for _, from := range j.From {
				f.fired = append(f.fired, triggerOf(j.To, from))
			}
		}
	}
}

// trigger makes each target of a fired edge ready if it plainly need not wait,
// and otherwise holds it.
func (f *Frontier) trigger() {
	if len(f.fired) > 1 {
		slices.Sort(f.fired)
		f.fired = slices.Compact(f.fired)
	}
	for rest := f.fired; len(rest) > 0; {
		to := rest[0].to()
		count := 1
		for count < len(rest) && rest[count].to() == to {
			count++
		}
		if f.mayWait(to, count) {
			for _, edge := range rest[:count] {
				f.holds.fire(to, edge.from())
			}
		} else {
			f.ready = append(f.ready, Ready{Node: to})
		}
		rest = rest[count:]
	}
}

// mayWait reports whether a node, count of whose edges have just fired, has to
// be weighed against the other pending nodes.
func (f *Frontier) mayWait(node int32, count int) bool {
	n := &f.graph.Nodes[node]
	if n.Deferred || !n.Waits {
		return n.Deferred
	}
	alone := count == len(f.fired) && len(f.holds.held) == 0 && len(f.sent) == 0
	complete := count == len(n.Sources) && !f.holds.has(node)
	return !alone && !complete
}

// Hold puts back a node that was held, with the nodes whose edges to it had fired.
func (f *Frontier) Hold(held Ready) {
	f.holds.add(held.Node)
	for _, from := range held.Fired {
		f.holds.fire(held.Node, from)
	}
}

// Held returns the nodes that wait, longest held first.
func (f *Frontier) Held() (held []Ready) {
	for i := range f.holds.held {
		held = append(held, f.holds.ready(&f.holds.held[i]))
	}
	return held
}

// Unroute takes back what node triggered in the last superstep, in which it ran
// alone and which made scheduled ready. Nodes that others had triggered too are
// held, as they were before.
func (f *Frontier) Unroute(node int32, scheduled []Ready) {
	triggered := slices.Concat(scheduled, f.Held())
	f.holds.reset()
	for _, t := range triggered {
		for _, from := range t.Fired {
			if from != node {
				f.holds.fire(t.Node, from)
			}
		}
	}
}

// Reset forgets all that waits.
func (f *Frontier) Reset() {
	f.holds.reset()
	f.joins.reset()
}
