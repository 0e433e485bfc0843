package graph

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/internal/channel"
)

// checkPaths finds nodes that a run cannot reach, or cannot end after.
func (c *compiler) checkPaths() {
	reached := c.spread(append(c.misspelt, startIndex), func(n *node, visit func(int32)) {
		for _, to := range n.next {
			visit(to)
		}
	})
	exits := c.dangling
	for i := range c.nodes {
		n := &c.nodes[i]
		dead := len(n.next) == 0 && !n.ends && !slices.Contains(c.dangling, n.index)
		switch {
		case dead && n.index == startIndex:
			c.fail(ErrNoExit, "nothing leaves Start; add an edge from graph.Start to the first node")
		case dead:
			c.fail(ErrNoExit, "nothing leaves node %q; add an edge from it, perhaps to graph.End", n.name)
		}
		if !reached[i] {
			c.fail(ErrUnreachable, "nothing leads from Start to %q; add an edge to it, or if a node goes there by Goto or Send, name it in that node's graph.Targets", n.name)
		}
		if dead || n.ends {
			exits = append(exits, n.index)
		}
	}
	ends := c.spread(exits, func(n *node, visit func(int32)) {
		for _, s := range n.sources {
			visit(s.from)
		}
	})
	// Plain edges fire whatever else a node does, so a cycle of them never ends.
	endless := func(i int32) []int32 {
		switch n := &c.nodes[i]; {
		case !ends[i]:
			return n.next
		case n.errorTarget == nil:
			return n.edges
		}
		return nil
	}
	components(len(c.nodes), endless, func(members []int32) {
		if len(members) > 1 || slices.Contains(endless(members[0]), members[0]) {
			c.fail(ErrNoExit, "the cycle of %s never ends; make one of its edges conditional, with a way out",
				quoted(c.names(slices.Sorted(slices.Values(members)))))
		}
	})
}

// spread marks the nodes in from, and all that neighbours leads to.
func (p *program) spread(from []int32, neighbours func(*node, func(int32))) []bool {
	seen := make([]bool, len(p.nodes))
	var stack []int32
	visit := func(i int32) {
		if !seen[i] {
			seen[i], stack = true, append(stack, i)
		}
	}
	for _, i := range from {
		visit(i)
	}
	for len(stack) > 0 {
		last := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		neighbours(&p.nodes[last], visit)
	}
	return seen
}

// checkWriters finds declared writes that are sure to conflict. A node whose one
// way in is a plain edge runs just after its source, so two nodes that lie at the
// same distance from one root along such edges always run together.
func (c *compiler) checkWriters() {
	if !slices.ContainsFunc(c.nodes, func(n node) bool { return len(n.writes) > 0 }) {
		return
	}
	follows := func(n *node) bool {
		return len(n.sources) == 1 && n.sources[0].plain && !n.deferred && len(n.joined) == 0
	}
	for i := range c.nodes {
		if follows(&c.nodes[i]) {
			continue
		}
		for level := []int32{int32(i)}; len(level) > 0; {
			var next []int32
			for _, from := range level {
				for _, to := range c.nodes[from].edges {
					if follows(&c.nodes[to]) {
						next = append(next, to)
					}
				}
			}
			if level = next; len(level) > 1 {
				c.checkTogether(level)
			}
		}
	}
}

func (c *compiler) checkTogether(nodes []int32) {
	writers := map[*channel.Def]*node{}
	for _, i := range nodes {
		n := &c.nodes[i]
		for _, h := range n.writes {
			d := channel.DefOf(h)
			if first := writers[d]; first == nil {
				writers[d] = n
			} else if d != nil && !d.Reduces && first != n {
				c.faults = append(c.faults, conflict(d, []string{first.name, n.name}))
			}
		}
	}
}

func conflict(d *channel.Def, nodes []string) error {
	writers := "nodes " + quoted(nodes)
	if len(slices.Compact(slices.Clone(nodes))) == 1 {
		writers = fmt.Sprintf("%d tasks of node %q", len(nodes), nodes[0])
	}
	return fmt.Errorf("%w: %s write channel %q in one superstep; give it a reducer with state.Reduced, or let one node write it",
		ErrConflict, writers, d.Name)
}

// checkOptions finds options that do not fit the graph.
func (g *Graph) checkOptions() []error {
	faults := g.faults
	for _, name := range slices.Concat(g.pauseBefore, g.pauseAfter) {
		if g.prog.index[name] == startIndex {
			faults = added(faults, fmt.Errorf("%w: a breakpoint names %q; %s", ErrUnknownNode, name, g.prog.cure(name)))
		}
	}
	for _, m := range g.migrations {
		if err := m.check(g.prog); err != nil {
			faults = added(faults, err)
		}
	}
	if g.store != nil {
		for _, d := range g.prog.allChannels() {
			if d.Type.Err != nil {
				faults = added(faults, fmt.Errorf("channel %q: %w", d.Name, d.Type.Err))
			}
		}
	}
	return faults
}
