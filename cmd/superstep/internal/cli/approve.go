package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

type approveFlags struct {
	hostFlags
	run, tool, reason       string
	items                   []int // nil for all
	editParams, contentFile string
	edited, execute         bool
}

func (a *app) approveCommands() []*cobra.Command {
	return []*cobra.Command{
		a.approveListCommand(),
		a.decideCommand("accept", "Accept items, or edit one and accept it", hitl.Accept, false),
		a.decideCommand("reject", "Reject items", hitl.Reject, false),
		a.decideCommand("accept-all", "Accept every open item", hitl.Accept, true),
		a.decideCommand("reject-all", "Reject every open item", hitl.Reject, true),
	}
}

func (a *app) runIDFlag(cmd *cobra.Command, f *approveFlags) {
	cmd.Flags().StringVar(&f.run, "run-id", "", "the `run` (required)")
	must(cmd.MarkFlagRequired("run-id"))
	must(cmd.RegisterFlagCompletionFunc("run-id", a.completeRun))
}

func (a *app) approveListCommand() *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{Use: "list", Short: "Show a run's open items, and the budget left"}
	a.runIDFlag(cmd, &f)
	cmd.Flags().StringVar(&f.tool, "tool", "", "only the calls of the tool with this `name`")
	return a.leaf(a.formatted(cmd), func(ctx context.Context, _ []string) error {
		return a.withRun(ctx, f.run, func(_ *runs.Home, r *runs.Run) error {
			v, err := a.view(ctx, r)
			if err != nil {
				return err
			}
			v.Items = itemsOf(f.ofTool(r.Open))
			return a.print(v, v.outcome)
		})
	})
}

func (a *app) decideCommand(name, short string, action hitl.Action, all bool) *cobra.Command {
	var f approveFlags
	cmd := &cobra.Command{Use: name, Short: short}
	flags := cmd.Flags()
	a.runIDFlag(cmd, &f)
	flags.StringVar(&f.reason, "reason", "", "`text` for the record; the model is told why a call was rejected")
	if all {
		flags.StringVar(&f.tool, "tool", "", "only the calls of the tool with this `name`")
	} else {
		flags.IntSliceVar(&f.items, "item", nil, "the `number` of an item (required); repeat it for more")
		must(cmd.MarkFlagRequired("item"))
		must(cmd.RegisterFlagCompletionFunc("item", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completeItem(cmd, f.run)
		}))
	}
	if action == hitl.Accept && !all {
		flags.StringVar(&f.editParams, "edit-params", "", "a `JSON` object of the arguments to change; null removes one")
		flags.StringVar(&f.contentFile, "content-file", "", "the `path` of a file whose text replaces the content argument")
	}
	if action == hitl.Accept {
		flags.BoolVar(&f.execute, "execute", false, "run the accepted calls now, and let their nodes finish")
		f.register(cmd)
	}
	return a.leaf(a.formatted(cmd), func(ctx context.Context, _ []string) error {
		// By whether a flag is there, not by its value: an empty shell variable
		// must not turn an edit or a filter into accepting everything as it is.
		for _, name := range []string{"edit-params", "content-file", "tool"} {
			if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
				return usagef("--%s is empty", name)
			}
		}
		if f.edited = f.editParams != "" || f.contentFile != ""; f.edited && len(f.items) != 1 {
			return usagef("an edit is for one --item at a time")
		}
		return a.withRun(ctx, f.run, func(home *runs.Home, r *runs.Run) error { return a.decide(ctx, home, r, action, &f) })
	})
}

func (f *approveFlags) ofTool(open []hitl.Request) []hitl.Request {
	return slices.DeleteFunc(slices.Clone(open), func(r hitl.Request) bool { return f.tool != "" && r.Call.Name != f.tool })
}

// pick returns the open items that the flags name.
func (f *approveFlags) pick(ctx context.Context, r *runs.Run) ([]hitl.Request, error) {
	if f.items == nil {
		return f.ofTool(r.Open), nil
	}
	var picked []hitl.Request
	for _, number := range slices.Compact(slices.Sorted(slices.Values(f.items))) {
		if i, open := slices.BinarySearchFunc(r.Open, number, func(r hitl.Request, n int) int { return cmp.Compare(r.Number, n) }); open {
			picked = append(picked, r.Open[i])
			continue
		}
		_, decisions, err := history(ctx, r)
		if err != nil {
			return nil, err
		}
		for _, d := range slices.Backward(decisions) {
			if d.Item == number {
				return nil, fmt.Errorf("nothing was changed, as a settled item cannot be reopened: %s", d)
			}
		}
		return nil, usagef("nothing was changed, as run %s has no open item %d; \"approve list\" shows those that it has", r.ID, number)
	}
	return picked, nil
}

func (a *app) decide(ctx context.Context, home *runs.Home, r *runs.Run, action hitl.Action, f *approveFlags) error {
	picked, err := f.pick(ctx, r)
	if err != nil {
		return err
	}
	answers := make([]graph.Answer, len(picked))
	for i, request := range picked {
		switch {
		case action == hitl.Reject:
			answers[i] = request.Reject(userName(), f.reason)
		case f.edited:
			edited := request
			if edited.Call.Args, err = f.edit(request); err == nil && !f.execute {
				err = a.checkEdit(ctx, r, &f.hostFlags, edited)
			}
			if err != nil {
				return err
			}
			answers[i] = request.Edit(edited.Call.Args, userName(), f.reason)
		default:
			answers[i] = request.Accept(userName(), f.reason)
		}
	}
	var before view
	if f.execute && len(answers) == 0 {
		before, err = a.view(ctx, r)
	}
	switch {
	case err != nil:
	case f.execute && len(answers)+len(before.Decided) > 0:
		r, err = a.resume(ctx, home, r, session{hostFlags: &f.hostFlags, oneStep: true}, answers...)
	case len(answers) == 0:
		printer{a.err}.linef("No open item matches, so nothing was changed.")
	default:
		if err = explainBusy(r.ID, r.Thread.Answer(ctx, answers...)); err == nil {
			r, err = home.Get(ctx, r.ID)
		}
	}
	if err != nil {
		return err
	}
	v, err := a.view(ctx, r)
	if err != nil {
		return err
	}
	if err := a.print(v, v.outcome); err != nil {
		return err
	}
	refused := f.edited && slices.ContainsFunc(v.Items, func(it item) bool { return it.Item == f.items[0] })
	if f.execute && (refused || r.Status == runs.Failed) {
		return exitFailed
	}
	return nil
}

// userName is who decides, for the record.
func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}
