package plan

import (
	"maps"
	"slices"

	"github.com/superstep/superstep/internal/topo"
)

// A Forecast looks past a superstep that has not ended. Step by step, it finds the nodes
// that [Frontier.Advance] is certain to make ready, whatever the unfinished tasks do short
// of ending the run. It may miss some, but it is never wrong.
//
// It rests on two facts about the fan-in rule. A node that is blocked by some pending nodes
// is blocked by any more, and one that is not blocked by all that might be pending is not
// blocked. A tie is broken, and deferred nodes go, only when no task is left; so a forecast
// holds only while each of its steps has a task that is certain.
type Forecast struct {
	graph *topo.Graph
	joins joins
	held  map[int32]*guess

	// unknown are the nodes that have not finished and may run in a step so far.
	unknown nodeSet
	spread  int     // how many of them have had their edges followed
	maybe   []int32 // those that may run in the next step

	certain, possible nodeSet // buffers
}

// A guess is a fan-in, whose fired edges include those that only may have.
type guess struct {
	fanIn
	triggered bool // an edge has fired for certain
	doubtful  bool // an edge may have fired, or the node may have run
}

// Forecast begins at the frontier's present superstep. It leaves the frontier as it is.
func (f *Frontier) Forecast() *Forecast {
	g := f.graph
	c := &Forecast{graph: g, held: map[int32]*guess{}, unknown: newNodeSet(g), certain: newNodeSet(g), possible: newNodeSet(g)}
	c.joins = joins{graph: g, place: slices.Clone(f.joins.place), filling: slices.Clone(f.joins.filling)}
	for i := range c.joins.filling {
		c.joins.filling[i].arrived = slices.Clone(c.joins.filling[i].arrived)
	}
	for _, held := range f.Held() {
		c.guess(held.Node).triggered = true
		for _, from := range held.Fired {
			c.held[held.Node].fire(from)
		}
	}
	return c
}

func (c *Forecast) guess(node int32) *guess {
	if c.held[node] == nil {
		c.held[node] = &guess{fanIn: newFanIn(c.graph, node)}
	}
	return c.held[node]
}

// Unknown returns the nodes that have not finished, and may run in a step that the
// forecast has moved past. The list only ever grows.
func (c *Forecast) Unknown() []int32 { return c.unknown.list }

// Maybe returns the nodes that may run in the next step, besides those that are certain to.
func (c *Forecast) Maybe() []int32 { return c.maybe }

// Advance moves past a superstep, given those of its tasks that have finished, in merge
// order, and the nodes of those that are certain but have not. It returns the nodes that are
// certain to be ready next, in merge order. The Sends of finished tasks are certain too.
func (c *Forecast) Advance(done []Finished, unfinished []int32) (ready []int32) {
	for _, node := range slices.Concat(unfinished, c.maybe) {
		c.unknown.add(node)
	}
	c.maybe = nil
	c.certain.clear()
	fire := func(to, from int32) {
		n := &c.graph.Nodes[to]
		if !n.Waits && !n.Deferred {
			ready = append(ready, to)
			c.certain.add(to)
			return
		}
		c.guess(to).triggered = true
		c.held[to].fire(from)
	}
	c.joins.restart(done)
	c.followFinished(done, fire)
	c.followUnknown()
	c.followJoins(fire)
	ready = append(ready, c.release()...)
	slices.Sort(ready)
	return slices.Compact(ready)
}

func (c *Forecast) followFinished(done []Finished, fire func(to, from int32)) {
	for i := range done {
		t := &done[i]
		if n := &c.graph.Nodes[t.Node]; !t.Caught {
			for _, to := range n.Edges {
				fire(to, t.Node)
			}
			for _, a := range n.Arrives {
				c.joins.arrive(a)
			}
		}
		for _, r := range t.Routes {
			switch {
			case r.To <= topo.End:
			case r.Send:
				c.certain.add(r.To)
			default:
				fire(r.To, t.Node)
			}
		}
	}
}

// followUnknown takes every way out of the unknown nodes as one that may be taken, from now on.
func (c *Forecast) followUnknown() {
	for _, from := range c.unknown.list[c.spread:] {
		n := &c.graph.Nodes[from]
		for _, to := range n.Edges {
			c.mayFire(to, from)
		}
		for _, to := range n.Chosen { // It may be a Send, which is never held.
			c.mayFire(to, from)
			c.maybe = append(c.maybe, to)
		}
	}
	c.spread = len(c.unknown.list)
}

func (c *Forecast) mayFire(to, from int32) {
	if n := &c.graph.Nodes[to]; !n.Waits && !n.Deferred {
		c.maybe = append(c.maybe, to)
		return
	}
	c.guess(to).doubtful = true
	c.held[to].fire(from)
}

// followJoins fires the edges of the joins that are full, or may be.
func (c *Forecast) followJoins(fire func(to, from int32)) {
	for id, j := range c.graph.Joins {
		var arrived []bool
		if c.joins.place != nil && c.joins.place[id] > 0 {
			arrived = c.joins.filling[c.joins.place[id]-1].arrived
		}
		// If its target is unknown, so is whether the join has begun a new round.
		possible, certain := j.To != topo.End, j.To != topo.End && !c.unknown.has[j.To]
		for slot, from := range j.From {
			here := arrived != nil && arrived[slot]
			possible = possible && (here || c.unknown.has[from])
			certain = certain && here
		}
		for i := 0; possible && i < len(j.From); i++ {
			if certain {
				fire(j.To, j.From[i])
			} else {
				c.mayFire(j.To, j.From[i])
			}
		}
	}
}

// release returns the fan-ins that are certain to go, and notes those that may.
func (c *Forecast) release() (ready []int32) {
	c.possible.clear()
	nodes := slices.Sorted(maps.Keys(c.held))
	for _, node := range nodes {
		if g := c.held[node]; g.triggered {
			c.certain.add(node)
		}
	}
	for _, node := range slices.Concat(c.certain.list, c.unknown.list, c.maybe, nodes) {
		c.possible.add(node)
	}
	for _, node := range nodes {
		g := c.held[node]
		switch {
		case c.graph.Nodes[node].Deferred || g.blockedBy(&c.certain):
		case !g.doubtful && !g.blockedBy(&c.possible):
			ready = append(ready, node)
			delete(c.held, node)
		default:
			g.doubtful, g.triggered = true, false
			c.maybe = append(c.maybe, node)
		}
	}
	return ready
}
