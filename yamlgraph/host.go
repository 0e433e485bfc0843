package yamlgraph

// Host names what the program that runs a workflow supplies. A name in a file
// can refer to nothing else.
type Host struct {
	Tools []string
	Funcs []string
	// AllowUnknownFields lets a file with unknown fields run. It is off by
	// default, because such a field may be a misspelt safeguard.
	AllowUnknownFields bool
}

// CheckHost reports whether host can run the workflow. A func that it lacks, a
// forced tool that it lacks and an unknown field are errors. A tool that it
// lacks and that only has a budget is a warning, as the node can do without.
// The report also has the warnings from loading.
func (w *Workflow) CheckHost(host Host) Report {
	c := newCollector(w.Report.File)
	c.text, c.report.Stage, c.report.Omitted = w.text, StageHost, w.Report.Omitted
	for _, f := range w.Report.Warnings {
		if f.Code == CodeUnknownField && !host.AllowUnknownFields {
			f.Stage = StageHost
			c.report.Errors = append(c.report.Errors, f)
		} else {
			c.report.Warnings = append(c.report.Warnings, f)
		}
	}
	tools, funcs := setOf(host.Tools), setOf(host.Funcs)
	nodes := w.root.get("nodes").all()
	// Errors first: findings of one code share a cap, and a warning must never
	// take the place of an error.
	for _, node := range nodes {
		id, name := node.get("id").text, node.get("func")
		if name == nil {
			name = node.get("id")
		}
		if Kind(node.get("kind").text) == KindFunc && !funcs[name.text] {
			c.errorf(CodeMissingFunc, name.valueAt, id, "%s runs the func %s, which this program has not registered", quoted(id), quoted(name.text)).
				fix("%sregister Go code under that name in the program that runs the workflow", c.guess(name.text, host.Funcs))
		}
		if tool := node.get("runner", "force_tool"); tool != nil && !tools[tool.text] {
			c.errorf(CodeMissingTool, tool.valueAt, id, "%s must propose the tool %s, which is not available", quoted(id), quoted(tool.text)).
				fix("%ssupply a tool with that name", c.guess(tool.text, host.Tools))
		}
	}
	for _, node := range nodes {
		id, forced := node.get("id").text, node.get("runner", "force_tool").textOr("")
		for _, budget := range budgetsOf(node) {
			if budget.integer > 0 && budget.key != forced && !tools[budget.key] {
				c.warnf(CodeMissingTool, budget.keyAt, id, "%s has a budget for the tool %s, which is not available", quoted(id), quoted(budget.key)).
					fix("%ssupply a tool with that name, or remove the budget", c.guess(budget.key, host.Tools))
			}
		}
	}
	return c.finish()
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
