package yamlgraph

// checkGroup checks the shape of one parallel group, and what its branches do.
func (v *validator) checkGroup(group int) {
	g := &v.w.Groups[group]
	v.checkFanOut(g)
	artifacts, writers := map[string]string{}, map[string]string{}
	for _, id := range g.Branches {
		i := v.index[id]
		n, written := v.w.Nodes[i], v.nodes[i].get("writes_state")
		v.checkFanIn(g, i)
		v.checkSideEffects(i)
		if written == nil {
			v.errorf(CodeParallelMetadataDropped, v.nodeAt(i), id, "the branch %s does not say which state it writes", quoted(id)).
				fix("add writes_state to it, or writes_state: [] if it writes none")
		}
		if other, taken := artifacts[n.Artifact]; taken && n.Artifact != "" {
			v.errorf(CodeParallelArtifactConflict, v.nodes[i].get("artifacts", "primary").valueAt, id, "the branches %s and %s both write the file %s", quoted(other), quoted(id), quoted(n.Artifact)).
				fix("give each branch its own file, and combine them in the join")
		}
		artifacts[n.Artifact] = id
		for _, key := range written.all() {
			merge := v.merges[key.text]
			if other, taken := writers[key.text]; taken && other != id && typeNeededBy(merge) == "" {
				v.warnf(CodeParallelNondeterministicMerge, key.valueAt, id, "the branches %s and %s both write %s, and %s keeps only one value", quoted(other), quoted(id), quoted(key.text), merge).
					fix("give each branch its own key, or use a merge that accumulates, such as %s", mergeAppendList)
			}
			writers[key.text] = id
		}
	}
}

func (v *validator) checkFanOut(g *Group) {
	const fix = "give every branch of %s one incoming edge, all from one node and with one condition"
	var first *Edge
	for _, id := range g.Branches {
		in := v.in[v.index[id]]
		if len(in) != 1 {
			at := v.nodeAt(v.index[id])
			if len(in) > 1 {
				at = v.edgeAt(in[1], "to")
			}
			v.errorf(CodeParallelFanoutInvalid, at, id, "the branch %s has %d incoming edges", quoted(id), len(in)).fix(fix, quoted(g.ID))
			continue
		}
		e := &v.w.Edges[in[0]]
		switch {
		case first == nil:
			first = e
			g.Source = e.From
		case e.From != first.From:
			v.errorf(CodeParallelFanoutInvalid, v.edgeAt(in[0], "from"), id, "the branch %s starts from %s, but %s starts from %s", quoted(id), quoted(e.From), quoted(first.To), quoted(first.From)).
				fix(fix, quoted(g.ID))
		case e.When != first.When:
			v.errorf(CodeParallelFanoutInvalid, v.edgeAt(in[0], "when"), id, "the branch %s starts on %s, but %s starts on %s", quoted(id), quoted(e.When.String()), quoted(first.To), quoted(first.When.String())).
				fix(fix, quoted(g.ID))
		}
	}
}

func (v *validator) checkFanIn(g *Group, branch int) {
	const fix = "give the branch exactly one outgoing edge, to the join %s"
	id, out := v.ids[branch], v.out[branch]
	for _, e := range out {
		if v.w.Edges[e].To == Finalize {
			v.errorf(CodeParallelFinalizeBeforeJoin, v.edgeAt(e, "to"), id, "the branch %s goes to finalize before its group has joined", quoted(id)).
				fix(fix, quoted(g.Join))
			return
		}
	}
	if len(out) == 0 {
		v.errorf(CodeParallelFaninInvalid, v.nodeAt(branch), id, "the branch %s has no outgoing edge", quoted(id)).fix(fix, quoted(g.Join))
	}
	joined := false
	for _, e := range out {
		if to := v.w.Edges[e].To; to != g.Join {
			v.errorf(CodeParallelFaninInvalid, v.edgeAt(e, "to"), id, "the branch %s goes to %s, which is not its join", quoted(id), quoted(to)).fix(fix, quoted(g.Join))
			continue
		}
		if joined {
			v.errorf(CodeParallelFaninInvalid, v.edgeAt(e, "to"), id, "the branch %s has a second edge to its join", quoted(id)).fix(fix, quoted(g.Join))
		}
		joined = true
	}
}

func (v *validator) checkSideEffects(branch int) {
	const fix = "do that in the join, or in a node after it"
	n := v.w.Nodes[branch]
	if hasSideEffect(n.ForceTool) {
		v.errorf(CodeParallelSideEffectTool, v.nodes[branch].get("runner", "force_tool").valueAt, n.ID, "the branch %s forces %s, but branches may not have side effects", quoted(n.ID), n.ForceTool).
			fix(fix)
	}
	for _, budget := range budgetsOf(v.nodes[branch]) {
		if hasSideEffect(budget.key) && budget.integer > 0 && budget.key != n.ForceTool {
			v.errorf(CodeParallelSideEffectTool, budget.keyAt, n.ID, "the branch %s has a budget for %s, but branches may not have side effects", quoted(n.ID), budget.key).
				fix(fix)
		}
	}
}
