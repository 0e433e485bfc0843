package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A store's history only grows, so a rollback cancels a run and forks the thread back to
// where the run found it. The thread's label then lists a gap, which clients never see into.

const (
	gapsLabel = "server/rolled-back"
	// maxGaps keeps the label within a store's limit. Older gaps show as dead branches.
	maxGaps = 150
)

// A gap is a run that was rolled back, and its checkpoints: those above base, up to
// last. The last is the fork, which has the same state as base.
type gap struct{ run, base, last int64 }

const gapFormat = "%x:%x-%x"

// gaps are a thread's, oldest first.
type gaps []gap

func gapsOf(t checkpoint.Thread) gaps {
	var all gaps
	for field := range strings.FieldsSeq(t.Labels[gapsLabel]) {
		var g gap
		_, err := fmt.Sscanf(field, gapFormat, &g.run, &g.base, &g.last)
		if err == nil {
			all = append(all, g)
		}
	}
	return all
}

func (all gaps) label() string {
	var fields []string
	for _, g := range all[max(0, len(all)-maxGaps):] {
		fields = append(fields, fmt.Sprintf(gapFormat, g.run, g.base, g.last))
	}
	return strings.Join(fields, " ")
}

func (all gaps) hideRun(id int64) bool {
	return slices.ContainsFunc(all, func(g gap) bool { return g.run == id })
}

func (all gaps) hideCheckpoint(n int64) bool {
	return slices.ContainsFunc(all, func(g gap) bool { return g.base < n && n <= g.last })
}

// latestStored undoes latestShown, for a thread that has not moved on since.
func (all gaps) latestStored(shown int64) int64 {
	for _, g := range all {
		if shown == g.base {
			shown = g.last
		}
	}
	return shown
}

// latestShown returns the checkpoint that clients take for the thread's latest.
func (all gaps) latestShown(latest int64) int64 {
	for _, g := range slices.Backward(all) {
		if latest == g.last {
			latest = g.base
		}
	}
	return latest
}

// rollBackAll goes from the newest run to the oldest, so that none starts meanwhile.
func (t *thread) rollBackAll(ctx context.Context, by string) error {
	runs, err := t.unfinishedRuns(ctx)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if err := t.rollBack(ctx, run, by); err != nil {
			return err
		}
	}
	return nil
}

// rollBackOne refuses a run that has others queued behind it. The next would start on
// its work as soon as it was cancelled.
func (t *thread) rollBackOne(ctx context.Context, run runner.Run, by string) error {
	runs, err := t.unfinishedRuns(ctx)
	if err != nil {
		return err
	}
	if run.Status != runner.Queued && len(runs) > 1 {
		return refuse(http.StatusConflict, "other runs are queued behind this one; cancel them first")
	}
	return t.rollBack(ctx, run, by)
}

// rollBack only cancels a run that resumed another. Going back would forget a decision,
// and the call that it allowed.
func (t *thread) rollBack(ctx context.Context, run runner.Run, by string) error {
	// A client that leaves halfway must not leave the run cancelled but kept.
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer stop()
	if err := t.host.runner.Cancel(ctx, t.ID, run.ID); err != nil {
		return err
	}
	run, err := t.host.runner.Wait(ctx, t.ID, run.ID)
	switch {
	case err != nil || run.Status != runner.Cancelled:
		return err
	case run.Started.IsZero() && len(settingsOf(run.Settings).Answered) == 0:
		return t.addGap(ctx, gap{run: run.ID})
	}
	began, err := t.beganBranch(ctx, run)
	if err != nil || !began {
		return err
	}
	err = t.open().Fork(ctx, engineID(run.Base), graph.By(by), graph.IfAt(run.Checkpoint))
	if err != nil {
		return err
	}
	return t.addGap(ctx, gap{run.ID, run.Base, run.Checkpoint + 1})
}

// beganBranch reports whether a run that has ended stored an input or a fork.
func (t *thread) beganBranch(ctx context.Context, run runner.Run) (bool, error) {
	if run.Checkpoint <= run.Base {
		return false, nil
	}
	tree := t.tree(ctx)
	first, firstErr := tree.at(run.Base + 1)
	last, lastErr := tree.at(run.Checkpoint)
	return first.Kind == kindFork || last.Run > run.Base, errors.Join(firstErr, lastErr)
}

func (t *thread) addGap(ctx context.Context, added gap) error {
	stored, _, err := t.host.runner.Store().Read(ctx, t.ID)
	if err != nil {
		return err
	}
	t.gaps = append(gapsOf(stored), added)
	t.Thread, err = t.host.runner.Label(ctx, t.ID, map[string]string{gapsLabel: t.gaps.label()})
	return err
}
