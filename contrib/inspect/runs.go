package inspect

import (
	"context"
	"slices"
	"strings"

	"github.com/superstep/superstep/runner"
)

// A runViewer shows what a runner has queued, is running and has scheduled.
type runViewer struct {
	runner *runner.Runner
	open   context.Context // streams end with it
}

type runPage struct {
	Runs []runner.Run `json:"runs"` // newest first
	// Current is the newest that has started, which a long queue may keep off the page.
	Current *runner.Run `json:"current,omitzero"`
	Next    int64       `json:"next,omitzero"` // the next page's "before"
}

func (rv *runViewer) getRuns(r *request) (runPage, error) {
	p := runPage{Runs: []runner.Run{}}
	t, err := r.thread()
	if err != nil {
		return p, err
	}
	before, limit, err := r.bounds()
	if err != nil {
		return p, err
	}
	for more := true; more && p.Current == nil; {
		runs, err := rv.runner.Runs(r.Context(), t.ID(), before, limit+1)
		if err != nil {
			return p, err
		}
		for _, run := range runs {
			// Settings are the host's, and may hold what is not for the page.
			run.Settings, run.Interrupts = nil, nil
			if !run.Started.IsZero() && (p.Current == nil || run.Started.After(p.Current.Started)) {
				p.Current = &run
			}
			p.Runs, before = append(p.Runs, run), run.ID
		}
		more = len(runs) > limit
	}
	if len(p.Runs) > limit {
		p.Runs, p.Next = p.Runs[:limit], p.Runs[limit-1].ID
	}
	return p, nil
}

type scheduleList struct {
	Schedules []runner.Schedule `json:"schedules"`
}

func (rv *runViewer) getSchedules(r *request) (scheduleList, error) {
	all, err := rv.runner.Schedules(r.Context())
	all = slices.DeleteFunc(all, func(s runner.Schedule) bool { return !strings.HasPrefix(s.Thread, r.user.Prefix) })
	for i := range all {
		all[i].Settings = nil
	}
	return scheduleList{append([]runner.Schedule{}, all...)}, err
}
