package server

import (
	"context"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// rollBack cancels a run, and takes the thread back to before its input. History keeps
// the steps as a dead branch. A run that resumed another brought no input, and is
// only cancelled.
func (t *thread) rollBack(ctx context.Context, run runner.Run, by string) error {
	if err := t.host.runner.Cancel(ctx, t.ID, run.ID); err != nil {
		return err
	}
	run, err := t.host.runner.Wait(ctx, t.ID, run.ID)
	if err != nil || run.Status != runner.Cancelled || run.Checkpoint == 0 || settingsOf(run.Settings).Resumed {
		return err
	}
	tree := t.tree(ctx)
	latest, err := tree.at(run.Checkpoint)
	if err != nil {
		return err
	}
	input, err := tree.at(latest.Run)
	if err != nil || run.Started.IsZero() || input.Time.Before(run.Started) { // it was cancelled before its input was stored
		return err
	}
	return tree.thread.Fork(ctx, engineID(input.Parent), graph.By(by), graph.IfAt(run.Checkpoint))
}

// rollBackAll goes from the newest run to the oldest, so that none starts meanwhile.
func (t *thread) rollBackAll(ctx context.Context, by string) error {
	runs, err := t.host.runner.Runs(ctx, t.ID, 0, maxUnfinished)
	if err != nil {
		return err
	}
	for _, run := range slices.DeleteFunc(runs, isOver) {
		if err := t.rollBack(ctx, run, by); err != nil {
			return err
		}
	}
	return nil
}
