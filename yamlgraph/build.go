package yamlgraph

import (
	"path"
	"strings"
)

// buildWorkflow fills a Workflow from the decoded file, and makes those checks of the
// first stage that one field's type cannot express.
func buildWorkflow(c *collector, root *value) *Workflow {
	defaults := root.get("defaults")
	w := &Workflow{
		ID:          root.get("id").textOr(""),
		Version:     root.get("version").integerOr(0),
		Category:    root.get("category").textOr(""),
		Description: root.get("description").textOr(""),
		Defaults: Defaults{
			MaxIterations:     defaults.get("max_iterations").integerOr(Unlimited),
			MaxTotalToolCalls: defaults.get("max_total_tool_calls").integerOr(Unlimited),
			MaxWebSearchCalls: defaults.get("max_web_search_calls").integerOr(Unlimited),
			PassThreshold:     defaultPassThreshold,
			DedupeWebSearch:   defaults.get("dedupe_web_search").isTrue(),
		},
		Artifact: artifactPath(c, root.get("finalize", "artifact"), ""),
		root:     root,
	}
	if threshold := defaults.get("pass_threshold"); threshold.ok() {
		w.Defaults.PassThreshold = threshold.fraction
	}
	if checkpointer := root.get("checkpointer").textOr(""); checkpointer != "false" {
		w.Checkpointer = checkpointer
	}
	for _, v := range root.get("state_schema").all() {
		w.State = append(w.State, StateKey{Name: v.key, Type: v.get("type").textOr(""), Merge: v.get("merge").textOr("")})
	}
	for _, v := range root.get("parallel_groups").all() {
		w.Groups = append(w.Groups, Group{ID: v.get("id").textOr(""), Branches: v.get("branches").texts(), Join: v.get("join").textOr("")})
	}
	for _, v := range root.get("edges").all() {
		w.Edges = append(w.Edges, Edge{From: v.get("from").textOr(""), To: v.get("to").textOr(""), When: parseCondition(v.get("when").textOr(""))})
	}
	w.Nodes = buildNodes(c, root.get("nodes"))
	return w
}

func buildNodes(c *collector, decoded *value) []Node {
	var nodes []Node
	lines := map[string]int{} // where each id first stands
	for _, v := range decoded.all() {
		n := buildNode(c, v)
		nodes = append(nodes, n)
		checkKind(c, n, v)
		id := v.get("id")
		first, repeated := lines[n.ID]
		switch {
		case !id.ok():
		case n.ID == Finalize:
			c.errorf(CodeReservedNodeID, id.valueAt, n.ID, "a node cannot be called finalize: that name ends the run").
				fix("rename the node, or remove it; edges can point to finalize without it")
		case repeated:
			c.errorf(CodeDuplicateNodeID, id.valueAt, n.ID, "the node id %s is already used on line %d", quoted(n.ID), first).
				fix("give each node its own id")
		default:
			lines[n.ID] = id.valueAt.line
		}
	}
	return nodes
}

func buildNode(c *collector, v *value) Node {
	runner, id := v.get("runner"), v.get("id").textOr("")
	n := Node{
		ID:              id,
		Kind:            Kind(v.get("kind").textOr("")),
		Routes:          v.get("judge", "route_values").texts(),
		Mode:            Mode(runner.get("mode").textOr(string(ModeExecute))),
		ForceTool:       runner.get("force_tool").textOr(""),
		MaxLoops:        runner.get("max_loops").integerOr(Unlimited),
		MaxTokens:       runner.get("max_tokens").integerOr(0),
		ExcludeTools:    runner.get("exclude_tools").texts(),
		SystemAppend:    v.get("prompt", "system_append").textOr(""),
		Artifact:        artifactPath(c, v.get("artifacts", "primary"), id),
		Reads:           v.get("reads_state").texts(),
		Writes:          v.get("writes_state").texts(),
		CacheSeconds:    v.get("cache_seconds").integerOr(0),
		InterruptBefore: v.get("interrupt_before").isTrue(),
		InterruptAfter:  v.get("interrupt_after").isTrue(),
	}
	if listed := v.get("reads_outputs"); listed != nil {
		n.ReadsOutputs = orEmpty(listed.texts())
	}
	if n.Kind == KindFunc {
		n.Func = v.get("func").textOr(id)
	}
	if n.ForceTool != "" {
		n.MinProposals = 1
	}
	n.MinProposals = runner.get("min_proposals").integerOr(n.MinProposals)
	if budgets := budgetsOf(v); len(budgets) > 0 {
		n.ToolBudgets = make(map[string]int, len(budgets))
		for _, budget := range budgets {
			n.ToolBudgets[budget.key] = budget.integer
		}
	}
	return n
}

func budgetsOf(node *value) []*value { return node.get("guardrails", "tool_call_budget").all() }

// checkKind reports fields that do not suit the kind of node.
func checkKind(c *collector, n Node, v *value) {
	for _, b := range n.Kind.bans() {
		if field := v.get(b.path...); field != nil && (b.only == "" || b.only == field.text) {
			name := strings.TrimSuffix(strings.Join(b.path, ".")+": "+b.only, ": ")
			c.errorf(CodeSchemaError, field.keyAt, n.ID, "a node of kind %s cannot have %s", n.Kind, name).
				fix("remove it, or change the node's kind")
		}
	}
	if n.CacheSeconds > 0 && n.Artifact != "" {
		c.errorf(CodeSchemaError, v.get("cache_seconds").keyAt, n.ID, "a node that saves an artifact cannot be cached").
			fix("remove cache_seconds, or let a later node save the artifact")
	}
	if n.Kind == KindJudge && v.get("judge") == nil {
		c.errorf(CodeSchemaError, v.valueAt, n.ID, `the judge %s lacks the required field "judge"`, quoted(n.ID)).
			fix("add judge: {schema: %s, route_values: [finalize, revise]}", judgeSchema)
	}
}

// artifactPath returns the path in v cleaned, so that two spellings of one file are equal.
func artifactPath(c *collector, v *value, node string) string {
	if !v.ok() {
		return ""
	}
	if unsafePath.MatchString(v.text) {
		c.errorf(CodeUnsafeArtifactPath, v.valueAt, node, "%s does not name a file inside the run's artifacts folder", quoted(v.text)).
			fix("write a relative path such as notes/draft.md, with no .. part, backslash, drive letter or control character")
	}
	return path.Clean(v.text)
}
