package yamlgraph

import (
	"slices"
	"strings"
)

// checkStructure is the second stage: names must resolve, and fields agree.
func (v *validator) checkStructure() {
	v.checkEdges()
	v.checkEntry()
	for i := range v.w.Nodes {
		v.checkRunner(i)
		for _, id := range v.nodes[i].get("reads_outputs").all() {
			v.lookUp(id, "listed in reads_outputs")
		}
	}
	v.checkState()
	v.checkGroupMembers()
}

func (v *validator) checkEdges() {
	for i, e := range v.w.Edges {
		from := v.lookUp(v.edges[i].get("from"), "the start of an edge")
		if e.To != Finalize {
			v.lookUp(v.edges[i].get("to"), "the end of an edge")
		}
		when := v.edges[i].get("when")
		if e.When.Type == "" {
			hint := v.guess(when.text, []string{"true", "approvals_resolved"})
			if strings.Contains(when.text, "state") {
				hint = "a condition cannot read state, and only a judge can branch; "
			}
			v.errorf(CodeInvalidCondition, when.valueAt, e.From, "%s is not a condition", quoted(when.text)).
				fix("%swrite just one of %s", hint, conditionForms)
		} else if from != nil && from.Kind != KindJudge && (e.When.Type == WhenRoute || e.When.Type == WhenScore) {
			v.errorf(CodeInvalidCondition, when.valueAt, e.From, "%s tests a verdict, but %s is not a judge", quoted(when.text), quoted(e.From)).
				fix("use true or approvals_resolved, or start the edge at a judge")
		}
	}
}

func (v *validator) checkEntry() {
	for i, n := range v.w.Nodes {
		switch {
		case len(v.in[i]) > 0:
		case v.w.Entry == "":
			v.w.Entry = n.ID
		default:
			v.errorf(CodeMultipleEntryNodes, v.nodeAt(i), n.ID, "no edge points to %s or to %s, so the run could start at either", quoted(n.ID), quoted(v.w.Entry)).
				fix("add an edge to one of them, or add a first node with edges to both")
		}
	}
	if v.w.Entry == "" {
		v.errorf(CodeNoEntryNode, v.edgeAt(v.in[0][0], "to"), v.ids[0], "an edge points to every node, even the first, so the run has nowhere to start").
			fix("add a node before %s that no edge points to, or send the loop to a separate revising node", quoted(v.ids[0]))
	}
}

func (v *validator) checkRunner(i int) {
	n := v.w.Nodes[i]
	if forced := v.nodes[i].get("runner", "force_tool"); forced != nil {
		if n.Mode != ModePlan {
			v.errorf(CodeHITLGatingViolation, forced.keyAt, n.ID, "%s forces %s in execute mode, but a forced call must be proposed for approval", quoted(n.ID), quoted(n.ForceTool)).
				fix("set runner.mode to plan")
		}
		if slices.Contains(n.ExcludeTools, n.ForceTool) {
			v.errorf(CodeForceToolExcluded, forced.valueAt, n.ID, "%s both forces and excludes %s", quoted(n.ID), quoted(n.ForceTool)).
				fix("take the tool out of exclude_tools, or remove force_tool")
		}
	}
	for _, name := range []string{"interrupt_before", "interrupt_after"} {
		if flag := v.nodes[i].get(name); flag.isTrue() && v.w.Checkpointer == "" {
			v.errorf(CodeInterruptNoCheckpointer, flag.keyAt, n.ID, "%s has %s, but a run cannot pause without a checkpointer", quoted(n.ID), name).
				fix("set checkpointer: true at the top level")
		}
	}
}

func (v *validator) checkState() {
	schema := v.w.root.get("state_schema").all()
	names := make([]string, len(schema))
	for i, key := range v.w.State {
		names[i] = key.Name
		if needs := typeNeededBy(key.Merge); needs != "" && needs != key.Type {
			v.errorf(CodeStateSchemaMergeTypeMismatch, schema[i].get("merge").valueAt, "", "the state key %s has type %s, which %s cannot merge", quoted(key.Name), key.Type, key.Merge).
				fix("change the type to %s, or the merge to %s or %s", needs, mergeLastWrite, mergeFirstWrite)
		}
	}
	if len(v.groups) > 0 && len(schema) == 0 {
		v.errorf(CodeParallelStateSchemaMissing, v.w.root.get("parallel_groups").keyAt, "", "there are parallel groups, but no state_schema says how their writes merge").
			fix("add one, such as state_schema: {findings: {type: list, merge: append_list}}")
		return
	}
	for i, n := range v.w.Nodes {
		for _, list := range []string{"reads_state", "writes_state"} {
			for _, key := range v.nodes[i].get(list).all() {
				if _, ok := v.merges[key.text]; !ok {
					v.errorf(CodeStateKeyUndeclared, key.valueAt, n.ID, "%s %s the state key %s, which is not declared", quoted(n.ID), strings.TrimSuffix(list, "_state"), quoted(key.text)).
						fix("%sadd it to state_schema with a type and a merge", v.guess(key.text, names))
				}
			}
		}
	}
}

func (v *validator) checkGroupMembers() {
	lines, owners := map[string]int{}, map[string]string{}
	for i, g := range v.w.Groups {
		id, branches := v.groups[i].get("id"), v.groups[i].get("branches")
		if first, repeated := lines[g.ID]; repeated {
			v.errorf(CodeParallelGroupInvalid, id.valueAt, "", "the group id %s is already used on line %d", quoted(g.ID), first).
				fix("give each group its own id")
		} else {
			lines[g.ID] = id.valueAt.line
		}
		if n := len(branches.parts); n < minBranches || n > maxBranches {
			v.errorf(CodeParallelBranchCount, branches.valueAt, "", "the group %s needs %d to %d branches, and has %d", quoted(g.ID), minBranches, maxBranches, n).
				fix("use plain edges for a single branch, and split a large group in two")
		}
		v.lookUp(v.groups[i].get("join"), "the join of a group")
		for _, branch := range branches.parts {
			name := branch.text
			if owner, taken := owners[name]; taken {
				v.errorf(CodeParallelGroupInvalid, branch.valueAt, name, "%s is already a branch of the group %s", quoted(name), quoted(owner)).
					fix("list each node as a branch once")
			}
			owners[name] = g.ID
			if name == g.Join {
				v.errorf(CodeParallelGroupInvalid, branch.valueAt, name, "%s is both a branch and the join of the group %s", quoted(name), quoted(g.ID)).
					fix("take it out of branches")
			}
			n := v.lookUp(branch, "a branch of a group")
			if n == nil {
				continue
			}
			n.Group = g.ID
			if n.Kind == KindJudge {
				v.errorf(CodeParallelGroupInvalid, branch.valueAt, name, "the judge %s cannot be a branch", quoted(name)).
					fix("put the judge after the join")
			}
		}
	}
}
