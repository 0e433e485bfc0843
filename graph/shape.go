package graph

import (
	"slices"
	"sync"
)

// A shape is what the fan-in rule needs to know about a program's cycles. It is
// worked out when a run first has to decide whether to hold a node.
type shape struct {
	*program
	rank       []int32 // never falls along an edge; equal within a cycle
	cyclic     bool
	dominators func() []int32
}

func (p *program) findShape() *shape {
	s := &shape{program: p, rank: make([]int32, len(p.nodes))}
	s.dominators = sync.OnceValue(s.findDominators)
	rank := int32(len(p.nodes))
	components(len(p.nodes), func(i int32) []int32 { return p.nodes[i].next }, func(members []int32) {
		for _, i := range members {
			s.rank[i] = rank
		}
		s.cyclic = s.cyclic || len(members) > 1 || slices.Contains(p.nodes[members[0]].next, members[0])
		rank--
	})
	return s
}

// depthFirst walks from root, calling edge for each edge, which reports whether
// to follow it, and leave once a node's edges are done. It does not recurse,
// since a chain may be very long.
func depthFirst(root int32, next func(int32) []int32, edge func(from, to int32) bool, leave func(node, parent int32)) {
	type call struct{ node, edge int32 }
	for calls := append(make([]call, 0, 8), call{node: root}); len(calls) > 0; {
		top := &calls[len(calls)-1]
		if edges := next(top.node); int(top.edge) < len(edges) {
			to := edges[top.edge]
			if top.edge++; edge(top.node, to) {
				calls = append(calls, call{node: to})
			}
			continue
		}
		calls = calls[:len(calls)-1]
		parent := root
		if len(calls) > 0 {
			parent = calls[len(calls)-1].node
		}
		leave(top.node, parent)
	}
}

// components is Tarjan's algorithm. It visits each strongly connected component
// after all those that it leads to.
func components(size int, next func(int32) []int32, visit func(members []int32)) {
	order, low := make([]int32, size), make([]int32, size) // order is 0 until seen, and -1 once visited
	var open []int32
	count := int32(0)
	enter := func(i int32) {
		count++
		order[i], low[i], open = count, count, append(open, i)
	}
	edge := func(from, to int32) bool {
		if order[to] == 0 {
			enter(to)
			return true
		}
		if order[to] > 0 {
			low[from] = min(low[from], order[to])
		}
		return false
	}
	leave := func(i, parent int32) {
		if low[parent] = min(low[parent], low[i]); low[i] != order[i] {
			return
		}
		first := len(open) - 1
		for open[first] != i {
			first--
		}
		visit(open[first:])
		for _, member := range open[first:] {
			order[member] = -1
		}
		open = open[:first]
	}
	for i := range int32(size) {
		if order[i] == 0 {
			enter(i)
			depthFirst(i, next, edge, leave)
		}
	}
}

// findDominators returns each node's immediate dominator, by the iteration of
// Cooper, Harvey and Kennedy.
func (s *shape) findDominators() []int32 {
	var postorder []int32
	place, seen := make([]int, len(s.nodes)), make([]bool, len(s.nodes))
	depthFirst(startIndex, func(i int32) []int32 { return s.nodes[i].next }, func(_, to int32) bool {
		first := !seen[to]
		seen[to] = true
		return first
	}, func(i, _ int32) { place[i], postorder = len(postorder), append(postorder, i) })

	const unknown = -1
	dominator := slices.Repeat([]int32{unknown}, len(s.nodes))
	dominator[startIndex] = startIndex
	for changed := true; changed; {
		changed = false
		for _, i := range slices.Backward(postorder[:len(postorder)-1]) {
			common := int32(unknown)
			for _, source := range s.nodes[i].sources {
				other := source.from
				if dominator[other] == unknown {
					continue
				}
				for common != unknown && common != other {
					if place[common] < place[other] {
						common = dominator[common]
					} else {
						other = dominator[other]
					}
				}
				common = other
			}
			if dominator[i] != common {
				dominator[i], changed = common, true
			}
		}
	}
	return dominator
}

// downstreamOf returns what n reaches without passing one of its dominators. It
// leaves out whatever cannot lead back to n.
func (s *shape) downstreamOf(n *node) map[int32]bool {
	inCycle := func(i int32) bool { return s.rank[i] == s.rank[n.index] }
	found := map[int32]bool{n.index: true}
	if slices.ContainsFunc(n.next, inCycle) {
		dominator := s.dominators()
		for d := dominator[n.index]; inCycle(d); d = dominator[d] {
			found[d] = false
		}
		depthFirst(n.index, func(i int32) []int32 { return s.nodes[i].next }, func(_, to int32) bool {
			if _, seen := found[to]; seen || !inCycle(to) {
				return false
			}
			found[to] = true
			return true
		}, func(_, _ int32) {})
	}
	return found
}
