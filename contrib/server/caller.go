package server

import (
	"context"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// inherit keeps the caller of the run that is resumed, so that an approver's identity and
// memory never stand in for the customer's, nor the other way round. Callers themselves
// may send a new config and context.
func (s *submission) inherit(summary graph.Summary) error {
	input := summary.Run
	if s.request.From != 0 {
		entry, err := s.thread.tree(s.ctx).at(s.request.From)
		if err != nil {
			return err
		}
		input = entry.Run
	}
	first, latest, err := s.thread.runsOn(s.ctx, input)
	if err != nil {
		return err
	}
	if first.ID == 0 {
		return s.beginCaller(summary)
	}
	resumed := first
	if s.request.From == 0 && settingsOf(latest.Settings).User.ID == settingsOf(first.Settings).User.ID {
		resumed = latest
	}
	s.last, s.settings.Host = settingsOf(resumed.Settings), resumed.Settings
	if s.last.User.ID != s.user.ID {
		s.settings.Caller = s.last.Caller
	}
	if s.settings.Configurable == nil {
		s.settings.Configurable = s.last.Configurable
	}
	if s.settings.Context == nil {
		s.settings.Context = s.last.Context
	}
	switch {
	case s.last.User.ID == "":
		return s.keepHostsLimits()
	case s.last.User.ID != s.user.ID && s.request.From != 0: // it would run afresh in another user's name
		return s.need(AllThreads, "")
	}
	return nil
}

// beginCaller is inherit for an input that no run has worked on. It came from an edit,
// or from Go code that used the thread directly.
func (s *submission) beginCaller(summary graph.Summary) error {
	if s.thread.Labels[OwnerLabel] != s.user.ID {
		s.settings.Caller = Caller{}
	}
	if summary.Status == checkpoint.Stopped {
		return nil
	}
	return s.keepHostsLimits()
}

// keepHostsLimits is for a run that Go code started. It may have a limit and breakpoints
// of its own, which a client's would replace.
func (s *submission) keepHostsLimits() error {
	if len(s.req.PauseBefore)+len(s.req.PauseAfter) > 0 {
		return invalid("no client started this run, so none can set its breakpoints")
	}
	s.req.Config.StepLimit = 0 // some front ends always send one
	return nil
}

// runsOn returns the first run that worked on the input at a checkpoint, or zero if none
// has, and the latest that has started since.
func (t *thread) runsOn(ctx context.Context, input int64) (first, latest runner.Run, _ error) {
	for run, err := range t.runs(ctx) {
		switch {
		case err != nil:
			return first, latest, err
		case run.Started.IsZero():
			continue
		case run.Checkpoint < input && isOver(run):
			return first, latest, nil
		case latest.ID == 0:
			latest = run
		}
		if run.Base < input {
			return run, latest, nil
		}
		first = run
	}
	return first, latest, nil
}
