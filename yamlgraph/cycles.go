package yamlgraph

// checkCycles marks the edges that lie on cycles, and reports each edge that
// closes a cycle which nothing bounds.
func (v *validator) checkCycles() {
	all := searchCycles(v, func(Node) bool { return true })
	for i, e := range v.w.Edges {
		v.w.Edges[i].OnCycle = e.To != Finalize && all.component[v.index[e.From]] == all.component[v.index[e.To]]
	}
	// A judge bounds only the cycles through it, so look again without judges.
	unjudged := searchCycles(v, func(n Node) bool { return n.Kind != KindJudge })
	reported := map[int]bool{}
	for _, i := range unjudged.closing {
		e := v.w.Edges[i]
		reported[i] = true
		v.errorf(CodeUnboundedCycle, v.edgeAt(i, "to"), e.From, "the edge from %s back to %s closes a loop with no judge on it, so nothing can end the loop", quoted(e.From), quoted(e.To)).
			fix("send the loop through a judge and set defaults.max_iterations, or remove the edge")
	}
	if v.w.Defaults.MaxIterations != Unlimited {
		return
	}
	for _, i := range all.closing {
		if e := v.w.Edges[i]; !reported[i] {
			v.errorf(CodeUnboundedCycle, v.edgeAt(i, "to"), e.From, "the edge from %s back to %s closes a loop, and defaults.max_iterations is not set", quoted(e.From), quoted(e.To)).
				fix("set defaults.max_iterations, for example to 3; max_loops does not replace it")
		}
	}
}

// A cycleSearch is Tarjan's algorithm, on the nodes that include accepts.
type cycleSearch struct {
	*validator
	include func(Node) bool

	// component has a number for each node, which it shares with those on a cycle with it.
	component []int
	// closing lists the edges that lead back to a node on the search path. Every cycle has one.
	closing []int

	order   []int // in which nodes were visited, from 1
	onPath  []bool
	open    []int // visited, and in no component yet
	visited int
}

func searchCycles(v *validator, include func(Node) bool) *cycleSearch {
	n := len(v.ids)
	s := &cycleSearch{validator: v, include: include, component: make([]int, n), order: make([]int, n), onPath: make([]bool, n)}
	s.startAt(v.index[v.w.Entry]) // first, so that "back" means what the author would mean
	for i := range n {
		s.startAt(i)
	}
	return s
}

func (s *cycleSearch) startAt(i int) {
	if s.order[i] == 0 && s.include(s.w.Nodes[i]) {
		s.visit(i)
	}
}

// visit returns the lowest order of an open node that can be reached from node i.
func (s *cycleSearch) visit(i int) (low int) {
	s.visited++
	s.order[i] = s.visited
	s.onPath[i] = true
	low = s.visited
	start := len(s.open)
	s.open = append(s.open, i)
	for _, e := range s.out[i] {
		next, ok := s.index[s.w.Edges[e].To]
		switch {
		case !ok || !s.include(s.w.Nodes[next]):
		case s.order[next] == 0:
			low = min(low, s.visit(next))
		case s.component[next] == 0:
			low = min(low, s.order[next])
			if s.onPath[next] {
				s.closing = append(s.closing, e)
			}
		}
	}
	s.onPath[i] = false
	if low == s.order[i] {
		for _, member := range s.open[start:] {
			s.component[member] = low
		}
		s.open = s.open[:start]
	}
	return low
}
