package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/graph"
)

type pruneFlags struct {
	runs.Filter
	olderThan       string
	folders, dryRun bool
}

func runsPruneCommand(e *env) *cobra.Command {
	var f pruneFlags
	cmd := &cobra.Command{
		Use: "prune [RUN...]", Short: "Delete old runs from the store", ValidArgsFunction: completer{e}.runIDs,
		Long: "Delete the named runs from the store, or with --older-than those that ended that long ago.\n\n" +
			"A paused or failed run can still be resumed, so it goes only if it is named, or --status picks it.\nArtifacts and logs stay, unless --folders is given.",
		Example: "  superstep runs prune --older-than 30d --dry-run",
	}
	filterFlags(cmd, &f.Filter)
	cmd.Flags().StringVar(&f.olderThan, "older-than", "", "the least `age` of the last change, such as 30d or 12h; 0 for any")
	cmd.Flags().BoolVar(&f.folders, "folders", false, "also delete each run's folder, with its artifacts")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only list what would be deleted")
	return leaf(e.formatted(cmd), func(ctx context.Context, ids []string) error {
		if len(ids) == 0 && f.olderThan == "" {
			return usagef("name the runs to delete, or give --older-than, as in --older-than 30d")
		}
		age, err := parseAge(f.olderThan)
		if err != nil {
			return err
		}
		if err := refuseEmpty(cmd, "older-than", "project"); err != nil {
			return err
		}
		if age > 0 {
			f.Before = time.Now().Add(-age)
		}
		return e.withHome(ctx, runs.ReadAsEmpty, func(home *runs.Home) error {
			pruned, failures := f.prune(ctx, home, ids)
			err := e.print(pruned, func(p printer) { f.printPruned(p, pruned) })
			return errors.Join(failures, err)
		})
	})
}

func parseAge(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return age, nil
	}
	return 0, usagef("--older-than takes an age such as 30d, 12h or 90m, not %q", text)
}

// named returns those of the runs that the flags admit. One that cannot be read
// stops the whole command, as its ID may be mistyped.
func (f pruneFlags) named(ctx context.Context, home *runs.Home, ids []string) ([]headline, error) {
	var found []headline
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		r, err := home.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if f.Admits(r) {
			found = append(found, headlineOf(r))
		}
	}
	return found, nil
}

// candidates returns the named runs, or else those that the flags may delete.
func (f pruneFlags) candidates(ctx context.Context, home *runs.Home, ids []string) ([]headline, error) {
	if len(ids) > 0 {
		return f.named(ctx, home, ids)
	}
	found, _, unreadable := latestRuns(ctx, home, f.Filter, 0)
	if f.Status == "" {
		found = slices.DeleteFunc(found, func(h headline) bool { return !h.Status.Ended() })
	}
	return found, unreadable
}

// prune deletes what it can, and returns the runs that have left the store, or for a
// dry run those that would.
func (f pruneFlags) prune(ctx context.Context, home *runs.Home, ids []string) ([]headline, error) {
	found, failures := f.candidates(ctx, home, ids)
	pruned := []headline{}
	if f.dryRun {
		return append(pruned, found...), failures
	}
	for _, h := range found {
		if err := graph.Stored(home.Store, h.RunID).Delete(ctx); err != nil {
			failures = errors.Join(failures, explainBusy(h.RunID, err))
			continue
		}
		pruned = append(pruned, h)
		if f.folders {
			failures = errors.Join(failures, home.RemoveFolder(h.RunID))
		}
	}
	return pruned, failures
}

func (f pruneFlags) printPruned(p printer, pruned []headline) {
	printHeadlines(p, pruned)
	switch {
	case len(pruned) == 0:
	case f.dryRun:
		p.linef("Would delete %s.", plural(len(pruned), "run"))
	case f.folders:
		p.linef("Deleted %s, folders included.", plural(len(pruned), "run"))
	default:
		p.linef("Deleted %s from the store. Artifacts and logs are kept.", plural(len(pruned), "run"))
	}
}
