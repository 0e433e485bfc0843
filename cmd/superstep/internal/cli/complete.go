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

// Completion has nowhere to show an error, so it offers what it can.

func completion(value, about string) cobra.Completion {
	return cobra.CompletionWithDesc(termtext.Line(value), termtext.Line(brief(about, 60)))
}

// completeWorkflow offers the installed ids, and files if none of them fits.
func (a *app) completeWorkflow(_ *cobra.Command, args []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	all, _ := a.catalog()
	for _, i := range all {
		if i.workflow != nil && strings.HasPrefix(i.name(), typed) {
			found = append(found, completion(i.name(), i.workflow.Description))
		}
	}
	return found, cobra.ShellCompDirectiveDefault
}

func (a *app) completeProfile(path string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	file, _ := a.readSettings(path)
	for _, name := range slices.Sorted(maps.Keys(file.Profiles)) {
		found = append(found, completion(name, file.Profiles[name].Model))
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeRun(cmd *cobra.Command, _ []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	const most = 50
	_ = a.withHome(cmd.Context(), false, func(home *runs.Home) error {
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

func (a *app) completeItem(cmd *cobra.Command, id string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
	_ = a.withRun(cmd.Context(), id, func(_ *runs.Home, r *runs.Run) error {
		for _, item := range r.Open {
			found = append(found, completion(fmt.Sprint(item.Number), item.Call.Name+" "+string(item.Call.Args)))
		}
		return nil
	})
	return found, cobra.ShellCompDirectiveNoFileComp
}
