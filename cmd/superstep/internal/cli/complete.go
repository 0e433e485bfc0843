package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/internal/termtext"
)

// A completer offers what can be typed next. It has nowhere to show an error, so it
// offers what it can.
type completer struct{ env *env }

func completion(value, about string) cobra.Completion {
	return cobra.CompletionWithDesc(termtext.Line(value), termtext.Line(brief(about, 60)))
}

// workflows offers the installed ids, and files if none of them fits.
func (c completer) workflows(_ *cobra.Command, args []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	all, _ := c.env.catalog().all()
	for _, i := range all {
		if i.workflow != nil && strings.HasPrefix(i.name(), typed) {
			found = append(found, completion(i.name(), i.workflow.Description))
		}
	}
	return found, cobra.ShellCompDirectiveDefault
}

func (c completer) profiles(settingsFile string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	file, _ := c.env.connector().readSettings(settingsFile)
	for _, name := range slices.Sorted(maps.Keys(file.Profiles)) {
		found = append(found, completion(name, file.Profiles[name].Model))
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}

func (c completer) runIDs(cmd *cobra.Command, _ []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	const most = 50
	_ = c.env.withHome(cmd.Context(), runs.ReadAsEmpty, func(home *runs.Home) error {
		for r, err := range home.Find(cmd.Context(), runs.Filter{Prefix: typed}) {
			if err == nil {
				found = append(found, completion(r.ID, fmt.Sprint(r.Status, ": ", r.Workflow)))
			}
			if len(found) == most {
				break
			}
		}
		return nil
	})
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (c completer) items(cmd *cobra.Command, id string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	_ = c.env.withRun(cmd.Context(), id, func(_ *runs.Home, r *runs.Run) error {
		for _, item := range r.Open {
			found = append(found, completion(fmt.Sprint(item.Number), item.Call.Name+" "+string(item.Call.Args)))
		}
		return nil
	})
	return found, cobra.ShellCompDirectiveNoFileComp
}
