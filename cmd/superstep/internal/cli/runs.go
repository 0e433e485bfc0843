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
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/yamlgraph"
)

const timeLayout = "2006-01-02 15:04"

func filterFlags(cmd *cobra.Command, f *runs.Filter) {
	choiceFlag(cmd, (*string)(&f.Status), "status", "only runs with this status",
		string(runs.Running), string(runs.Paused), string(runs.Completed), string(runs.Rejected), string(runs.Failed))
	cmd.Flags().StringVar(&f.Project, "project", "", "only runs with this project `name`")
}

func (a *app) runsListCommand() *cobra.Command {
	var filter runs.Filter
	var limit uint
	cmd := &cobra.Command{Use: "list", Short: "List runs, the latest first"}
	filterFlags(cmd, &filter)
	cmd.Flags().UintVar(&limit, "limit", 50, "the most runs to list, or 0 for all")
	return a.leaf(a.formatted(cmd), func(ctx context.Context, _ []string) error {
		return a.withHome(ctx, false, func(home *runs.Home) error {
			found := []headline{}
			var unreadable error
			for r, err := range home.Find(ctx, filter) {
				if unreadable = errors.Join(unreadable, err); err != nil {
					continue
				}
				if limit > 0 && uint(len(found)) == limit {
					defer printer{a.err}.linef("There are more runs: --limit 0 lists them all.")
					break
				}
				found = append(found, headlineOf(r))
			}
			return errors.Join(unreadable, a.print(found, func(p printer) { p.headlines(found) }))
		})
	})
}

func (p printer) headlines(all []headline) {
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
	Calls     []hitl.Record      `json:"calls"`
	Decisions []decision         `json:"decisions"`
}

func (a *app) runsShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show RUN", Short: "Show a run's outputs, verdicts, state, calls and decisions", ValidArgsFunction: a.completeRun}
	return a.leaf(a.formatted(cmd), func(ctx context.Context, args []string) error {
		return a.withRun(ctx, args[0], func(home *runs.Home, r *runs.Run) (err error) {
			d := detail{
				Folder: home.Folder(r.ID), Outputs: append([]yamlgraph.Output{}, r.Outputs...), State: r.State,
				Artifacts: append([]string{}, slices.Sorted(maps.Keys(r.Files))...),
			}
			if d.view, err = a.view(ctx, r); err != nil {
				return err
			}
			if d.Calls, d.Decisions, err = history(ctx, r); err != nil {
				return err
			}
			return a.print(d, d.text)
		})
	})
}

func (d detail) text(p printer) {
	d.standing(p)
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
	p.items(d.Items)
	d.next(p)
}

func briefJSON(value json.RawMessage) string { return brief(string(value), 90) }
