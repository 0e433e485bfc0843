package yamlgraph

// runCap is a run-wide limit, and the sum of the node budgets that draw on it.
type runCap struct {
	field string
	tool  string // empty for all tools
	limit int
	sum   int
}

func (v *validator) checkBudgets() {
	caps := []*runCap{
		{field: "max_web_search_calls", tool: webSearch, limit: v.w.Defaults.MaxWebSearchCalls},
		{field: "max_total_tool_calls", limit: v.w.Defaults.MaxTotalToolCalls},
	}
	for i, n := range v.w.Nodes {
		v.checkForcedBudget(i)
		for _, budget := range budgetsOf(v.nodes[i]) {
			for _, c := range caps {
				if c.tool != "" && c.tool != budget.key {
					continue
				}
				c.sum += min(budget.integer, Unlimited-c.sum)
				if budget.integer > c.limit {
					v.errorf(CodeBudgetInconsistent, budget.valueAt, n.ID, "%s has a budget of %d for %s, but defaults.%s is %d", quoted(n.ID), budget.integer, quoted(budget.key), c.field, c.limit).
						fix("lower the budget to %d, or raise the cap to %d", c.limit, budget.integer)
				}
			}
		}
	}
	if v.perCode[CodeBudgetInconsistent] > 0 {
		return
	}
	for _, c := range caps {
		if c.sum > c.limit {
			v.warnf(CodeBudgetSumExceedsCap, v.w.root.get("defaults", c.field).valueAt, "", "the nodes' budgets add up to %d, but defaults.%s is %d, so a later node may find nothing left", c.sum, c.field, c.limit).
				fix("raise the cap to %d, or lower the budgets", c.sum)
		}
	}
}

func (v *validator) checkForcedBudget(i int) {
	n, runner := v.w.Nodes[i], v.nodes[i].get("runner")
	budget := n.ToolBudgets[n.ForceTool]
	switch {
	case n.ForceTool == "":
	case budget == 0:
		v.errorf(CodeForceToolNoBudget, runner.get("force_tool").valueAt, n.ID, "%s must propose %s, but has no budget for it", quoted(n.ID), quoted(n.ForceTool)).
			fix("give the node guardrails: {tool_call_budget: {%s: %d}} or more; a run-wide cap does not count", quoted(n.ForceTool), max(n.MinProposals, 1))
	case n.MinProposals > budget:
		v.errorf(CodeBudgetInconsistent, runner.get("min_proposals").valueAt, n.ID, "%s must propose %d calls of %s, but its budget is %d", quoted(n.ID), n.MinProposals, quoted(n.ForceTool), budget).
			fix("lower min_proposals to %d, or raise the budget to %d", budget, n.MinProposals)
	}
}
