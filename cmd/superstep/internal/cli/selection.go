package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/hitl"
)

// A selection is the flags that name a run, and some of its open items.
type selection struct {
	run   string
	items []int  // by number; nil for all those of tool
	tool  string // empty for all tools
}

func (s *selection) registerRun(cmd *cobra.Command, e *env) {
	cmd.Flags().StringVar(&s.run, "run-id", "", "the `run` (required)")
	must(cmd.MarkFlagRequired("run-id"))
	must(cmd.RegisterFlagCompletionFunc("run-id", completer{e}.runIDs))
}

func (s *selection) registerTool(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.tool, "tool", "", "only the calls of the tool with this `name`")
}

func (s *selection) registerItems(cmd *cobra.Command, e *env) {
	cmd.Flags().IntSliceVar(&s.items, "item", nil, "the `number` of an item (required); repeat it for more")
	must(cmd.MarkFlagRequired("item"))
	must(cmd.RegisterFlagCompletionFunc("item", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return completer{e}.items(cmd, s.run)
	}))
}

func (s *selection) ofTool(open []hitl.Request) []hitl.Request {
	return slices.DeleteFunc(slices.Clone(open), func(r hitl.Request) bool { return s.tool != "" && r.Call.Name != s.tool })
}

// pick returns the selected items of r, or fails if one of them is not open.
func (s *selection) pick(ctx context.Context, r *runs.Run) ([]hitl.Request, error) {
	if s.items == nil {
		return s.ofTool(r.Open), nil
	}
	var picked []hitl.Request
	for _, number := range slices.Compact(slices.Sorted(slices.Values(s.items))) {
		i, open := slices.BinarySearchFunc(r.Open, number, func(r hitl.Request, n int) int { return cmp.Compare(r.Number, n) })
		if !open {
			return nil, whyNotOpen(ctx, r, number)
		}
		picked = append(picked, r.Open[i])
	}
	return picked, nil
}

func whyNotOpen(ctx context.Context, r *runs.Run, number int) error {
	h, err := historyOf(ctx, r)
	if err != nil {
		return err
	}
	for _, d := range slices.Backward(h.Decisions) {
		if d.Item == number {
			return fmt.Errorf("nothing was changed, as a settled item cannot be reopened: %s", d)
		}
	}
	return usagef("nothing was changed, as run %s has no open item %d; \"approve list\" shows those that it has", r.ID, number)
}
