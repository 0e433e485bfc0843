package topo

import (
	"iter"
	"slices"
)

// Reached marks the nodes in from, and all that they may lead to.
func (g *Graph) Reached(from []int32) []bool {
	return g.spread(from, func(n *Node, visit func(int32)) {
		for _, to := range n.Next {
			visit(to)
		}
	})
}

// Reaching marks the nodes in to, and all that may lead to them.
func (g *Graph) Reaching(to []int32) []bool {
	return g.spread(to, func(n *Node, visit func(int32)) {
		for _, s := range n.Sources {
			visit(s.From)
		}
	})
}

func (g *Graph) spread(from []int32, neighbours func(*Node, func(int32))) []bool {
	seen := make([]bool, len(g.Nodes))
	var stack []int32
	visit := func(i int32) {
		if !seen[i] {
			seen[i] = true
			stack = append(stack, i)
		}
	}
	for _, i := range from {
		visit(i)
	}
	for len(stack) > 0 {
		last := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		neighbours(&g.Nodes[last], visit)
	}
	return seen
}

// EndlessCycles returns the members of each cycle that a run could never leave,
// given the nodes at which it can end.
func (g *Graph) EndlessCycles(exits []int32) (cycles [][]int32) {
	canEnd := g.Reaching(exits)
	// Plain edges fire whatever else a node does, so a cycle of them never ends,
	// unless a node on it can leave the whole graph.
	inescapable := func(i int32) []int32 {
		n := &g.Nodes[i]
		switch {
		case !canEnd[i]:
			return n.Next
		case n.Catches || n.Ends && len(g.outward) > 0:
			return nil
		}
		return n.Edges
	}
	components(len(g.Nodes), inescapable, func(members []int32) {
		if isCycle(members, inescapable) {
			cycles = append(cycles, slices.Sorted(slices.Values(members)))
		}
	})
	return cycles
}

// Together visits sets of nodes that always run in the same superstep. A node
// whose one way in is a plain edge runs just after its source, so these are the
// nodes at the same distance from one root along such edges.
func (g *Graph) Together() iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for root := range int32(len(g.Nodes)) {
			if g.follows(root) {
				continue
			}
			for level := g.followers([]int32{root}); len(level) > 0; level = g.followers(level) {
				if len(level) > 1 && !yield(level) {
					return
				}
			}
		}
	}
}

func (g *Graph) follows(i int32) bool {
	n := &g.Nodes[i]
	return len(n.Sources) == 1 && n.Sources[0].Plain && !n.Deferred && len(n.Joined) == 0
}

func (g *Graph) followers(level []int32) (next []int32) {
	for _, from := range level {
		for _, to := range g.Nodes[from].Edges {
			if g.follows(to) {
				next = append(next, to)
			}
		}
	}
	return next
}

// depthFirst walks from root, calling edge for each edge, which reports whether
// to follow it, and leave once a node's edges are done. It does not recurse,
// since a chain may be very long.
func depthFirst(root int32, next func(int32) []int32, edge func(from, to int32) bool, leave func(node, parent int32)) {
	type visit struct{ node, edge int32 }
	stack := append(make([]visit, 0, 8), visit{node: root})
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		edges := next(top.node)
		if int(top.edge) < len(edges) {
			to := edges[top.edge]
			top.edge++
			if edge(top.node, to) {
				stack = append(stack, visit{node: to})
			}
			continue
		}
		stack = stack[:len(stack)-1]
		parent := root
		if len(stack) > 0 {
			parent = stack[len(stack)-1].node
		}
		leave(top.node, parent)
	}
}

// components is Tarjan's algorithm. It visits each strongly connected component
// after all those that it leads to.
func components(size int, next func(int32) []int32, visit func(members []int32)) {
	const unseen, visited = 0, -1
	found := make([]int32, size) // when each node was entered, from 1
	low := make([]int32, size)
	var open []int32
	count := int32(0)
	enter := func(i int32) {
		count++
		found[i], low[i] = count, count
		open = append(open, i)
	}
	edge := func(from, to int32) bool {
		if found[to] == unseen {
			enter(to)
			return true
		}
		if found[to] != visited {
			low[from] = min(low[from], found[to])
		}
		return false
	}
	leave := func(i, parent int32) {
		low[parent] = min(low[parent], low[i])
		if low[i] != found[i] {
			return
		}
		first := len(open) - 1
		for open[first] != i {
			first--
		}
		visit(open[first:])
		for _, member := range open[first:] {
			found[member] = visited
		}
		open = open[:first]
	}
	for i := range int32(size) {
		if found[i] == unseen {
			enter(i)
			depthFirst(i, next, edge, leave)
		}
	}
}

// isCycle tells a component that is a cycle from a single node that is on none.
func isCycle(members []int32, next func(int32) []int32) bool {
	return len(members) > 1 || slices.Contains(next(members[0]), members[0])
}
