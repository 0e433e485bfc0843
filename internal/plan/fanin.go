package plan

import (
	"slices"

	"github.com/superstep/superstep/internal/topo"
)

// A fanIn is a node, and which of its edges have fired.
type fanIn struct {
	graph   *topo.Graph
	node    int32
	fired   []bool // by place among the node's sources
	unfired int

	// reach maps nodes that would block this one to the place of an edge that they
	// have a path to. It spares a search at each step until that edge has fired.
	reach map[int32]int
}

func newFanIn(g *topo.Graph, node int32) fanIn {
	size := len(g.Nodes[node].Sources)
	return fanIn{graph: g, node: node, fired: make([]bool, size), unfired: size}
}

func (f *fanIn) fire(from int32) {
	place, ok := f.graph.Nodes[f.node].Source(from)
	if ok && !f.fired[place] {
		f.fired[place] = true
		f.unfired--
	}
}

// blockedBy is the fan-in rule. It reports whether another of the pending nodes
// has a path to an edge that has not fired. That path must either consist of plain
// edges, or avoid everything downstream of the node.
func (f *fanIn) blockedBy(pending *nodeSet) bool {
	alone := len(pending.list) == 0 || len(pending.list) == 1 && pending.has[f.node]
	if f.unfired == 0 || !f.graph.Nodes[f.node].Waits || alone {
		return false
	}
	if f.knownBlockedBy(pending) {
		return true
	}
	// No pending node leads to one of a lower rank than all of them.
	ranks, floor := f.graph.Ranks(), pending.lowestRank()
	if f.search(pending, func(s topo.Source) bool { return s.Plain && ranks[s.From] >= floor }) {
		return true
	}
	downstream := f.graph.Downstream(f.node)
	return f.search(pending, func(s topo.Source) bool { return ranks[s.From] >= floor && !downstream[s.From] })
}

// knownBlockedBy looks only at what the last search found.
func (f *fanIn) knownBlockedBy(pending *nodeSet) bool {
	blocks := func(node int32) bool {
		edge, ok := f.reach[node]
		return ok && !f.fired[edge] && pending.has[node]
	}
	if len(pending.list) <= len(f.reach) {
		return slices.ContainsFunc(pending.list, blocks)
	}
	for node := range f.reach {
		if blocks(node) {
			return true
		}
	}
	return false
}

// search goes backwards from the unfired edges, along edges that are allowed,
// until it finds a pending node. It leaves all that it passed in f.reach.
func (f *fanIn) search(pending *nodeSet, allowed func(topo.Source) bool) bool {
	f.reach = map[int32]int{}
	var queue []topo.Source
	for edge, last := range slices.Backward(f.graph.Nodes[f.node].Sources) {
		if f.fired[edge] {
			continue
		}
		queue = append(queue[:0], last)
		for i := 0; i < len(queue); i++ {
			s := queue[i]
			if _, seen := f.reach[s.From]; seen || s.From == f.node || !allowed(s) {
				continue
			}
			f.reach[s.From] = edge
			if pending.has[s.From] {
				return true
			}
			queue = append(queue, f.graph.Nodes[s.From].Sources...)
		}
	}
	return false
}

// A nodeSet costs in proportion to its members, and not to the graph, once it is made.
type nodeSet struct {
	graph *topo.Graph
	has   []bool // by node
	list  []int32
	floor int32 // the lowest rank in list, or 0 until it is needed
}

func newNodeSet(g *topo.Graph) nodeSet { return nodeSet{graph: g, has: make([]bool, len(g.Nodes))} }

func (s *nodeSet) add(node int32) {
	if !s.has[node] {
		s.has[node] = true
		s.list = append(s.list, node)
		s.floor = 0
	}
}

func (s *nodeSet) clear() {
	for _, node := range s.list {
		s.has[node] = false
	}
	s.list = s.list[:0]
}

func (s *nodeSet) lowestRank() int32 {
	if s.floor == 0 {
		ranks := s.graph.Ranks()
		s.floor = ranks[slices.MinFunc(s.list, func(a, b int32) int { return int(ranks[a] - ranks[b]) })]
	}
	return s.floor
}
