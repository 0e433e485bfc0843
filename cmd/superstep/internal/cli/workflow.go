package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/rehearsal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/yamlgraph"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "validate FILE", Short: "Check a workflow, and say how to mend it", ValidArgsFunction: a.completeWorkflow}
	return a.leaf(a.formatted(cmd), func(_ context.Context, args []string) error {
		var report yamlgraph.Report
		w, err := a.find(args[0])
		if invalid, ok := errors.AsType[*yamlgraph.InvalidError](err); ok {
			report = invalid.Report
		} else if err != nil {
			return err
		} else {
			report = w.Report
		}
		if err := a.print(report, func(p printer) { fmt.Fprintln(p.w, report) }); err != nil || len(report.Errors) == 0 {
			return err
		}
		return exitFailed
	})
}

func (a *app) compileCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{Use: "compile FILE", Short: "Write a valid workflow as JSON, with every default filled in", ValidArgsFunction: a.completeWorkflow}
	cmd.Flags().StringVar(&out, "out", "", "write to this `path`, and not to standard output")
	choiceFlag(cmd, new("json"), "format", "how to print the result", "json")
	return a.leaf(cmd, func(_ context.Context, args []string) error {
		w, err := a.find(args[0])
		if err != nil {
			return err
		}
		a.printWarnings(w.Report)
		ir, err := w.IR(yamlgraph.IRType(a.verb), time.Now())
		if err != nil {
			return err
		}
		if out == "" {
			_, err = a.out.Write(ir)
			return err
		}
		source, _ := os.Stat(w.Report.File)
		if target, err := os.Stat(out); err == nil && os.SameFile(source, target) {
			return usagef("--out names the workflow itself; give another path")
		}
		if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
			return err
		}
		return os.WriteFile(out, ir, 0o644)
	})
}

func (a *app) printWarnings(report yamlgraph.Report) {
	for _, finding := range report.Warnings {
		fmt.Fprintf(a.err, "warning: %s\n", finding)
	}
}

func (a *app) listCommand() *cobra.Command {
	type entry struct {
		ID          string `json:"id"`
		Version     int    `json:"version,omitzero"`
		Category    string `json:"category,omitzero"`
		Description string `json:"description,omitzero"`
		Path        string `json:"path"`
		Valid       bool   `json:"valid"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List the workflows installed in " + defaultDir + "/patterns"}
	return a.leaf(a.formatted(cmd), func(context.Context, []string) error {
		all, err := a.catalog()
		if err != nil {
			return err
		}
		entries, rows := []entry{}, [][]string{{"ID", "VERSION", "FILE", "DESCRIPTION"}}
		for _, i := range all {
			e, row := entry{ID: i.name(), Path: i.path}, []string{i.name(), "", i.path, "not valid: see " + a.command(a.verb, "validate", i.path)}
			if w := i.workflow; w != nil {
				e = entry{w.ID, w.Version, w.Category, w.Description, i.path, true}
				row[1], row[3] = fmt.Sprint(w.Version), brief(w.Description, 70)
			}
			entries, rows = append(entries, e), append(rows, row)
		}
		return a.print(entries, func(p printer) {
			if len(all) == 0 {
				p.linef("No workflows are installed. Copy files into %s to use them by id; a path works without that.", a.patternsDir())
				return
			}
			p.table("", rows)
		})
	})
}

func (a *app) drawCommand() *cobra.Command {
	format := "mermaid"
	cmd := &cobra.Command{
		Use: "draw ID", Short: "Draw a workflow for Mermaid or Graphviz", ValidArgsFunction: a.completeWorkflow,
		Example: "  superstep graph draw blog.yaml --format dot | dot -Tsvg > blog.svg",
	}
	choiceFlag(cmd, &format, "format", "the language of the drawing", "mermaid", "dot", "json")
	return a.leaf(cmd, func(_ context.Context, args []string) error {
		w, err := a.find(args[0])
		if err != nil {
			return err
		}
		g, err := outline(w)
		if err != nil {
			return err
		}
		a.format = format
		shape := g.Topology()
		return a.print(shape, func(p printer) {
			if format == "dot" {
				fmt.Fprint(p.w, termtext.Block(shape.DOT(), ""))
			} else {
				fmt.Fprint(p.w, termtext.Block(shape.Mermaid(), ""))
			}
		})
	})
}

// outline compiles w with stand-ins, for when only its shape is wanted.
func outline(w *yamlgraph.Workflow, options ...graph.Option) (*graph.Graph, error) {
	host := rehearsal.Host(w)
	host.AllowUnknownFields = true
	return w.Compile(host, options...)
}
