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

func validateCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "validate FILE", Short: "Check a workflow, and say how to mend it", ValidArgsFunction: completer{e}.workflows}
	return leaf(e.formatted(cmd), func(_ context.Context, args []string) error {
		report, err := reportOf(e.catalog().find(args[0]))
		if err != nil {
			return err
		}
		if err := e.print(report, func(p printer) { fmt.Fprintln(p.w, report) }); err != nil {
			return err
		}
		if len(report.Errors) > 0 {
			return exitFailed
		}
		return nil
	})
}

// reportOf returns the findings of a load, whether or not the file was valid.
func reportOf(w *yamlgraph.Workflow, err error) (yamlgraph.Report, error) {
	if invalid, ok := errors.AsType[*yamlgraph.InvalidError](err); ok {
		return invalid.Report, nil
	}
	if err != nil {
		return yamlgraph.Report{}, err
	}
	return w.Report, nil
}

func compileCommand(e *env, verb string) *cobra.Command {
	var out string
	cmd := &cobra.Command{Use: "compile FILE", Short: "Write a valid workflow as JSON, with every default filled in", ValidArgsFunction: completer{e}.workflows}
	cmd.Flags().StringVar(&out, "out", "", "write to this `path`, and not to standard output")
	enumFlag(cmd, new("json"), "format", "how to print the result", "json")
	return leaf(cmd, func(_ context.Context, args []string) error {
		w, err := e.catalog().find(args[0])
		if err != nil {
			return err
		}
		e.warnOfFindings(w.Report)
		ir, err := w.IR(yamlgraph.IRType(verb), time.Now())
		if err != nil {
			return err
		}
		if out == "" {
			_, err = e.out.Write(ir)
			return err
		}
		return writeIR(out, ir, w.Report.File)
	})
}

// writeIR saves the IR of the workflow in the file source, and never over that file.
func writeIR(path string, ir []byte, source string) error {
	sourceInfo, _ := os.Stat(source) // what is not there cannot be overwritten
	targetInfo, _ := os.Stat(path)
	if os.SameFile(sourceInfo, targetInfo) {
		return usagef("--out names the workflow itself; give another path")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, ir, 0o644)
}

// A listing is an installed workflow, as list shows it.
type listing struct {
	ID          string `json:"id"`
	Version     int    `json:"version,omitzero"`
	Category    string `json:"category,omitzero"`
	Description string `json:"description,omitzero"`
	Path        string `json:"path"`
	Valid       bool   `json:"valid"`
}

func listingOf(i installed) listing {
	w := i.workflow
	if w == nil {
		return listing{ID: i.name(), Path: i.path}
	}
	return listing{ID: w.ID, Version: w.Version, Category: w.Category, Description: w.Description, Path: i.path, Valid: true}
}

func listCommand(e *env, verb string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the workflows installed in " + defaultDir + "/patterns"}
	return leaf(e.formatted(cmd), func(context.Context, []string) error {
		all, err := e.catalog().all()
		if err != nil {
			return err
		}
		listings := []listing{}
		for _, i := range all {
			listings = append(listings, listingOf(i))
		}
		return e.print(listings, func(p printer) {
			if len(listings) == 0 {
				p.linef("No workflows are installed. Copy files into %s to use them by id; a path works without that.", e.catalog().dir())
				return
			}
			rows := [][]string{{"ID", "VERSION", "FILE", "DESCRIPTION"}}
			for _, l := range listings {
				if l.Valid {
					rows = append(rows, []string{l.ID, fmt.Sprint(l.Version), l.Path, brief(l.Description, 70)})
				} else {
					rows = append(rows, []string{l.ID, "", l.Path, "not valid: see " + e.home.commandLine(verb, "validate", l.Path)})
				}
			}
			p.table("", rows)
		})
	})
}

func drawCommand(e *env) *cobra.Command {
	format := "mermaid"
	cmd := &cobra.Command{
		Use: "draw ID", Short: "Draw a workflow for Mermaid or Graphviz", ValidArgsFunction: completer{e}.workflows,
		Example: "  superstep graph draw blog.yaml --format dot | dot -Tsvg > blog.svg",
	}
	enumFlag(cmd, &format, "format", "the language of the drawing", "mermaid", "dot", "json")
	return leaf(cmd, func(_ context.Context, args []string) error {
		w, err := e.catalog().find(args[0])
		if err != nil {
			return err
		}
		g, err := outline(w)
		if err != nil {
			return err
		}
		shape := g.Topology()
		switch format {
		case "json":
			return e.printJSON(shape)
		case "dot":
			fmt.Fprint(e.out, termtext.Block(shape.DOT(), ""))
		default:
			fmt.Fprint(e.out, termtext.Block(shape.Mermaid(), ""))
		}
		return nil
	})
}

// outline compiles w with stand-ins, for when only its shape is wanted.
func outline(w *yamlgraph.Workflow, options ...graph.Option) (*graph.Graph, error) {
	host := rehearsal.Host(w)
	host.AllowUnknownFields = true
	return w.Compile(host, options...)
}
