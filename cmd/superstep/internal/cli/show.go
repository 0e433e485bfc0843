package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/yamlgraph"
)

func showCommand(e *env, verb string) *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show a workflow's limits, nodes and edges", ValidArgsFunction: completer{e}.workflows}
	return leaf(e.formatted(cmd), func(_ context.Context, args []string) error {
		w, err := e.catalog().find(args[0])
		if err != nil {
			return err
		}
		ir, err := w.IR(yamlgraph.IRType(verb), time.Now())
		if err != nil {
			return err
		}
		e.warnOfFindings(w.Report)
		return e.print(json.RawMessage(ir), func(p printer) { printWorkflow(p, w) })
	})
}

func printWorkflow(p printer, w *yamlgraph.Workflow) {
	limit := func(n int) string {
		if n == yamlgraph.Unlimited {
			return "no limit"
		}
		return fmt.Sprint(n)
	}
	p.linef("%s, version %d, in %s", w.ID, w.Version, w.Category)
	p.block("", w.Description)
	p.blank()
	p.table("", [][]string{
		{"File", w.Report.File},
		{"Starts at", w.Entry},
		{"Result", w.Artifact},
		{"Verdicts per judge", limit(w.Defaults.MaxIterations)},
		{"Tool calls", limit(w.Defaults.MaxTotalToolCalls)},
		{"Web searches", limit(w.Defaults.MaxWebSearchCalls)},
	})
	var nodes, edges, keys [][]string
	for _, n := range w.Nodes {
		nodes = append(nodes, []string{n.ID, string(n.Kind), strings.Join(traits(n), "; ")})
	}
	p.section("Nodes", nodes)
	for _, e := range w.Edges {
		edges = append(edges, []string{e.From, "->", e.To, e.When.String()})
	}
	p.section("Edges", edges)
	for _, key := range w.State {
		keys = append(keys, []string{key.Name, key.Type, key.Merge})
	}
	p.section("State", keys)
	if len(w.Groups) > 0 {
		p.heading("Parallel groups")
	}
	for _, g := range w.Groups {
		p.linef("  %s: %s -> %s -> %s", g.ID, g.Source, strings.Join(g.Branches, " | "), g.Join)
	}
}

// traits lists what sets a node apart from the defaults.
func traits(n yamlgraph.Node) (all []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	add(n.Kind == yamlgraph.KindFunc, "runs %s", n.Func)
	add(len(n.Routes) > 0, "routes %s", strings.Join(n.Routes, ", "))
	add(n.Mode == yamlgraph.ModePlan, "plan")
	add(n.ForceTool != "", "proposes %d or more of %s", n.MinProposals, n.ForceTool)
	for _, tool := range slices.Sorted(maps.Keys(n.ToolBudgets)) {
		add(true, "at most %d of %s", n.ToolBudgets[tool], tool)
	}
	add(len(n.ExcludeTools) > 0, "no %s", strings.Join(n.ExcludeTools, ", "))
	add(n.MaxLoops != yamlgraph.Unlimited, "at most %s", plural(n.MaxLoops, "visit"))
	add(n.ReadsOutputs != nil, "sees the outputs of %s", cmp.Or(strings.Join(n.ReadsOutputs, ", "), "no other node"))
	add(len(n.Reads) > 0, "reads %s", strings.Join(n.Reads, ", "))
	add(len(n.Writes) > 0, "writes %s", strings.Join(n.Writes, ", "))
	add(n.Artifact != "", "saves %s", n.Artifact)
	add(n.InterruptBefore, "pauses before")
	add(n.InterruptAfter, "pauses after")
	return all
}
