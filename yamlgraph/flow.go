package yamlgraph

import "slices"

// checkFlow is the third stage. By now every name resolves and there is one entry.
func (v *validator) checkFlow() {
	v.checkReach()
	v.checkCycles()
	for i, n := range v.w.Nodes {
		if n.Kind == KindJudge {
			v.checkRoutes(i)
		}
	}
	v.checkBudgets()
	for i := range v.w.Groups {
		v.checkGroup(i)
	}
	for i, e := range v.w.Edges {
		if e.When.Type == WhenAlways && v.w.Nodes[v.index[e.From]].Mode == ModePlan {
			v.warnf(CodePlanEdgeUngated, v.edgeAt(i, "when"), e.From, "the edge out of the plan node %s says true, but the run will still wait for approval", quoted(e.From)).
				fix("write when: approvals_resolved")
		}
	}
	if !slices.ContainsFunc(v.w.Nodes, func(n Node) bool { return n.Artifact == v.w.Artifact }) {
		v.warnf(CodeFinalizeArtifactUnproduced, v.w.root.get("finalize", "artifact").valueAt, "", "no node writes %s, so the last output will be saved there", quoted(v.w.Artifact)).
			fix("make it the artifacts.primary of the node that produces the result")
	}
}

func (v *validator) checkReach() {
	var last []int
	for _, e := range v.w.Edges {
		if e.To == Finalize {
			last = append(last, v.index[e.From])
		}
	}
	started := v.reach([]int{v.index[v.w.Entry]}, v.out, func(e Edge) string { return e.To })
	ends := v.reach(last, v.in, func(e Edge) string { return e.From })
	for i, id := range v.ids {
		if !started[i] {
			v.errorf(CodeUnreachableNode, v.nodeAt(i), id, "no path leads from the entry %s to %s", quoted(v.w.Entry), quoted(id)).
				fix("add an edge to it from a node that runs, or remove it")
		}
		if !ends[i] {
			v.errorf(CodeFinalizeUnreachable, v.nodeAt(i), id, "no path leads from %s to finalize", quoted(id)).
				fix("add an edge to finalize from it, or from a node after it")
		}
	}
}

// reach marks the nodes found from those in open by following edges to their far end.
func (v *validator) reach(open []int, edges [][]int, far func(Edge) string) []bool {
	found := make([]bool, len(v.ids))
	for len(open) > 0 {
		i := open[len(open)-1]
		open = open[:len(open)-1]
		if found[i] {
			continue
		}
		found[i] = true
		for _, e := range edges[i] {
			if next, ok := v.index[far(v.w.Edges[e])]; ok {
				open = append(open, next)
			}
		}
	}
	return found
}

func (v *validator) checkRoutes(judge int) {
	n := v.w.Nodes[judge]
	covered := make(map[string]bool, len(n.Routes))
	for _, route := range n.Routes {
		covered[route] = false
	}
	for _, i := range v.out[judge] {
		when := v.w.Edges[i].When
		if when.Type != WhenRoute {
			continue
		}
		if _, declared := covered[when.Route]; declared {
			covered[when.Route] = true
			continue
		}
		v.errorf(CodeJudgeRouteCoverageError, v.edgeAt(i, "when"), n.ID, "this edge tests the route %s, which the judge %s cannot choose", quoted(when.Route), quoted(n.ID)).
			fix("%sadd it to the judge's route_values, or remove the edge", v.guess(when.Route, n.Routes))
	}
	for _, route := range v.nodes[judge].get("judge", "route_values").parts {
		if !covered[route.text] {
			v.errorf(CodeJudgeRouteCoverageError, route.valueAt, n.ID, "the judge %s can choose the route %s, but no edge takes it", quoted(n.ID), quoted(route.text)).
				fix("add an edge from the judge with when: %s, or remove the route", quoted("judge.route == "+route.text))
		}
	}
}
