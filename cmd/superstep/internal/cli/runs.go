package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/yamlgraph"
)

const timeLayout = "2006-01-02 15:04"

func runsCommand(e *env) *cobra.Command {
	return group(&cobra.Command{Use: "runs", Short: "List, show, prune and encrypt runs"},
		runsListCommand(e), runsShowCommand(e), runsPruneCommand(e), runsRekeyCommand(e))
}

func filterFlags(cmd *cobra.Command, f *runs.Filter) {
	enumFlag(cmd, (*string)(&f.Status), "status", "only runs with this status",
		string(runs.Running), string(runs.Paused), string(runs.Completed), string(runs.Rejected), string(runs.Failed))
	cmd.Flags().StringVar(&f.Project, "project", "", "only runs with this project `name`")
}

func runsListCommand(e *env) *cobra.Command {
	var filter runs.Filter
	var limit uint
	cmd := &cobra.Command{Use: "list", Short: "List runs, the latest first"}
	filterFlags(cmd, &filter)
	cmd.Flags().UintVar(&limit, "limit", 50, "the most runs to list, or 0 for all")
	return leaf(e.formatted(cmd), func(ctx context.Context, _ []string) error {
		return e.withHome(ctx, runs.ReadAsEmpty, func(home *runs.Home) error {
			found, more, unreadable := latestRuns(ctx, home, filter, limit)
			err := e.print(found, func(p printer) { printHeadlines(p, found) })
			if more {
				e.notef("There are more runs: --limit 0 lists them all.")
			}
			return errors.Join(unreadable, err)
		})
	})
}

// latestRuns returns up to limit runs, or all for 0, along with the errors of those
// that could not be read.
func latestRuns(ctx context.Context, home *runs.Home, filter runs.Filter, limit uint) (found []headline, more bool, unreadable error) {
	found = []headline{}
	for r, err := range home.Find(ctx, filter) {
		if err != nil {
			unreadable = errors.Join(unreadable, err)
			continue
		}
		if limit > 0 && uint(len(found)) == limit {
			return found, true, unreadable
		}
		found = append(found, headlineOf(r))
	}
	return found, false, unreadable
}

func printHeadlines(p printer, all []headline) {
	if len(all) == 0 {
		p.linef("No runs match.")
		return
	}
	rows := [][]string{{"RUN", "STATUS", "UPDATED", "WORKFLOW", "MODEL", "PROJECT", "TASK"}}
	for _, h := range all {
		rows = append(rows, []string{h.RunID, string(h.Status), h.Updated.Local().Format(timeLayout), h.Workflow, h.Model, h.Project, brief(h.Task, 40)})
	}
	p.table("", rows)
}

// A detail is all that is known of a run.
type detail struct {
	view
	Folder    string             `json:"folder"`
	Outputs   []yamlgraph.Output `json:"outputs"`
	State     yamlgraph.State    `json:"state"`
	Artifacts []string           `json:"artifacts"`
	history
}

func runsShowCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{Use: "show RUN", Short: "Show a run's outputs, verdicts, state, calls and decisions", ValidArgsFunction: completer{e}.runIDs}
	return leaf(e.formatted(cmd), func(ctx context.Context, args []string) error {
		return e.withRun(ctx, args[0], func(home *runs.Home, r *runs.Run) error {
			v, err := viewOf(ctx, r, guide{home: e.home})
			if err != nil {
				return err
			}
			d := detail{
				view:      v,
				Folder:    home.Folder(r.ID),
				Outputs:   append([]yamlgraph.Output{}, r.Outputs...), // never null in JSON
				State:     r.State,
				Artifacts: append([]string{}, slices.Sorted(maps.Keys(r.Files))...),
				history:   v.history,
			}
			return e.print(d, d.print)
		})
	})
}

func (d detail) print(p printer) {
	d.printStanding(p)
	p.blank()
	facts := [][]string{
		{"Workflow", d.Workflow}, {"Task", brief(d.Task, 200)}, {"Project", d.Project}, {"Model", d.Model},
		{"Updated", d.Updated.Local().Format(timeLayout)}, {"Folder", d.Folder},
	}
	if !d.Status.Ended() {
		facts = append(facts, []string{"Used", describeUse(d.Used, d.Caps)})
	}
	p.table("", slices.DeleteFunc(facts, func(row []string) bool { return row[1] == "" }))

	var outputs, values, calls, decisions, artifacts [][]string
	for _, o := range d.Outputs {
		text := o.Text
		if v := o.Verdict; v != nil {
			text = fmt.Sprintf("score %.2f, route %s: %s", v.Score, v.Route, v.Reason)
		}
		outputs = append(outputs, []string{o.Node, plural(o.Visit, "visit"), brief(text, 90)})
	}
	for _, key := range slices.Sorted(maps.Keys(d.State)) {
		values = append(values, []string{key, briefJSON(d.State[key])})
	}
	for _, c := range d.Calls {
		status := string(c.Status)
		if c.DuplicateOf != "" {
			status = "repeat"
		} else if isWithdrawn(c, d.Status) {
			status = "withdrawn"
		}
		calls = append(calls, []string{c.Node, brief(c.Name, 60), status, briefJSON(c.Args), brief(c.Error, 120)})
	}
	for _, decision := range d.Decisions {
		decisions = append(decisions, []string{decision.At.Local().Format(time.DateTime), decision.By, decision.String()})
	}
	for _, name := range d.Artifacts {
		artifacts = append(artifacts, []string{name})
	}
	p.section("Latest outputs", outputs)
	p.section("State", values)
	p.section("Calls", calls)
	p.section("Decisions", decisions)
	p.section("Artifacts", artifacts)
	printItems(p, d.Items)
	d.printNext(p)
}

func briefJSON(value json.RawMessage) string { return brief(string(value), 90) }
