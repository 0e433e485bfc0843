package yamlgraph

// checkCycles marks the edges that lie on cycles, and reports each edge that
// closes a cycle which nothing bounds.
func (v *validator) checkCycles() {
	component, closing := v.components(func(Node) bool { return true })
	for i, e := range v.w.Edges {
		v.w.Edges[i].OnCycle = e.To != Finalize && component[v.index[e.From]] == component[v.index[e.To]]
	}
	// A judge bounds only the cycles through it, so look again without judges.
	_, unjudged := v.components(func(n Node) bool { return n.Kind != KindJudge })
	reported := map[int]bool{}
	for _, i := range unjudged {
		e := v.w.Edges[i]
		reported[i] = true
		v.errorf(CodeUnboundedCycle, v.edgeAt(i, "to"), e.From, "the edge from %s back to %s closes a loop with no judge on it, so nothing can end the loop", quoted(e.From), quoted(e.To)).
			fix("send the loop through a judge and set defaults.max_iterations, or remove the edge")
	}
	if v.w.Defaults.MaxIterations != Unlimited {
		return
	}
	for _, i := range closing {
		if e := v.w.Edges[i]; !reported[i] {
			v.errorf(CodeUnboundedCycle, v.edgeAt(i, "to"), e.From, "the edge from %s back to %s closes a loop, and defaults.max_iterations is not set", quoted(e.From), quoted(e.To)).
				fix("set defaults.max_iterations, for example to 3; max_loops does not replace it")
		}
	}
}

// components runs Tarjan's algorithm on the nodes that include accepts. It
// returns a number for each node that it shares with those on a cycle with it,
// and the edges that lead back to a node on the search path. Every cycle has one.
func (v *validator) components(include func(Node) bool) (component, closing []int) {
	component = make([]int, len(v.ids))
	order := make([]int, len(v.ids))
	onPath := make([]bool, len(v.ids))
	var open []int // visited, and in no component yet
	visited := 0

	var visit func(i int) int
	visit = func(i int) int {
		visited++
		order[i], onPath[i] = visited, true
		low, start := visited, len(open)
		open = append(open, i)
		for _, e := range v.out[i] {
			next, ok := v.index[v.w.Edges[e].To]
			switch {
			case !ok || !include(v.w.Nodes[next]):
			case order[next] == 0:
				low = min(low, visit(next))
			case component[next] == 0:
				low = min(low, order[next])
				if onPath[next] {
					closing = append(closing, e)
				}
			}
		}
		onPath[i] = false
		if low == order[i] {
			for _, member := range open[start:] {
				component[member] = low
			}
			open = open[:start]
		}
		return low
	}
	search := func(i int) {
		if order[i] == 0 && include(v.w.Nodes[i]) {
			visit(i)
		}
	}
	search(v.index[v.w.Entry]) // first, so that "back" means what the author would mean
	for i := range v.ids {
		search(i)
	}
	return component, closing
}
