package topo

import (
	"slices"
	"sync"
)

// An order is what the fan-in rule needs to know about a graph's cycles. It is
// worked out when a run first has to decide whether to hold a node.
type order struct {
	rank       []int32
	cyclic     bool
	dominators func() []int32
}

func (g *Graph) next(i int32) []int32 { return g.Nodes[i].Next }

func (g *Graph) findOrder() *order {
	o := &order{rank: make([]int32, len(g.Nodes)), dominators: sync.OnceValue(g.findDominators)}
	rank := int32(len(g.Nodes))
	components(len(g.Nodes), g.next, func(members []int32) {
		for _, i := range members {
			o.rank[i] = rank
		}
		o.cyclic = o.cyclic || isCycle(members, g.next)
		rank--
	})
	return o
}

// Cyclic reports whether any node may lead back to itself.
func (g *Graph) Cyclic() bool { return g.order().cyclic }

// Ranks returns a number for each node that never falls along an edge, and is
// the same throughout a cycle.
func (g *Graph) Ranks() []int32 { return g.order().rank }

// Downstream returns what a node reaches without passing one of its dominators,
// which are the nodes on every path to it from Start. It leaves out whatever
// cannot lead back to the node.
func (g *Graph) Downstream(node int32) map[int32]bool {
	o := g.order()
	inCycle := func(i int32) bool { return o.rank[i] == o.rank[node] }
	found := map[int32]bool{node: true}
	if !slices.ContainsFunc(g.next(node), inCycle) {
		return found
	}
	dominator := o.dominators()
	for d := dominator[node]; inCycle(d); d = dominator[d] {
		found[d] = false // The walk stops at whatever is in the map.
	}
	follow := func(_, to int32) bool {
		if _, seen := found[to]; seen || !inCycle(to) {
			return false
		}
		found[to] = true
		return true
	}
	depthFirst(node, g.next, follow, func(_, _ int32) {})
	return found
}

// findDominators returns each node's immediate dominator, by the iteration of
// Cooper, Harvey and Kennedy.
func (g *Graph) findDominators() []int32 {
	const unknown = -1
	postorder, place := g.postorder()
	dominator := slices.Repeat([]int32{unknown}, len(g.Nodes))
	dominator[Start] = Start
	nearestCommon := func(a, b int32) int32 {
		for a != unknown && a != b {
			if place[a] < place[b] {
				a = dominator[a]
			} else {
				b = dominator[b]
			}
		}
		return b
	}
	for changed := true; changed; {
		changed = false
		for _, i := range slices.Backward(postorder[:len(postorder)-1]) {
			common := int32(unknown)
			for _, source := range g.Nodes[i].Sources {
				if dominator[source.From] != unknown {
					common = nearestCommon(common, source.From)
				}
			}
			changed = changed || dominator[i] != common
			dominator[i] = common
		}
	}
	return dominator
}

// postorder lists the nodes with Start last, and gives each one's place in the list.
func (g *Graph) postorder() (nodes []int32, place []int) {
	place = make([]int, len(g.Nodes))
	seen := make([]bool, len(g.Nodes))
	follow := func(_, to int32) bool {
		first := !seen[to]
		seen[to] = true
		return first
	}
	depthFirst(Start, g.next, follow, func(i, _ int32) {
		place[i] = len(nodes)
		nodes = append(nodes, i)
	})
	return nodes, place
}
