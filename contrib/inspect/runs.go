package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/runner"
)

// patience is how long a request waits for a busy thread.
const patience = 2 * time.Second

// canResume says why the thread cannot be set going from here, if it cannot.
func (h *Handler) canResume(ctx context.Context, t checkpoint.Thread) error {
	if h.resume != nil {
		return nil
	}
	g, err := h.resolve(ctx, t)
	if g == nil || err != nil {
		return noGraph(err)
	}
	return nil
}

// resumeElsewhere calls the func of [WithResume] until the thread is not busy. A call is
// never cut off, since no one could then tell whether it had taken effect.
func (h *Handler) resumeElsewhere(ctx context.Context, thread string, answers ...graph.Answer) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	until, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for tries := 1; ; tries++ {
		err := h.resume(context.WithoutCancel(ctx), thread, answers...)
		if !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		if !backoff.Sleep(until, backoff.Busy.After(tries)) {
			return fmt.Errorf("%w; nothing was stored, so try again when it has paused or ended", err)
		}
	}
}

func (h *Handler) postResume(r *request, body seen) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	s, err := t.Summary(r.Context())
	if err != nil {
		return outcome{}, err
	}
	if err := h.canResume(r.Context(), s.Thread); err != nil {
		return outcome{}, err
	}
	if body.Head != 0 && body.Head != s.Checkpoint {
		return outcome{}, errStale
	}
	if h.resume != nil {
		return outcome{Resumed: true}, h.logged(r, "resumed", h.resumeElsewhere(r.Context(), s.ID))
	}
	// Rejecting keeps two people's clicks from passing two breakpoints.
	req := runner.Request{Resume: true, IfBusy: runner.Reject}
	if s.Status == checkpoint.Running && !s.Leased {
		req.IfBusy = runner.Queue
	}
	return h.submit(r, s.ID, "resumed", req)
}

func (h *Handler) submit(r *request, thread, what string, req runner.Request) (outcome, error) {
	req.By = r.user.Name
	var run runner.Run
	err := h.lent.during(r, thread, func() (err error) {
		run, err = h.runner.Submit(r.Context(), thread, req)
		return err
	})
	return outcome{Resumed: true, Run: run.ID}, h.logged(r, what, err)
}

type startBody struct {
	Graph string          `json:"graph"` // may be empty if the thread has one
	Input json.RawMessage `json:"input"`
	Key   string          `json:"key"` // makes a repeat harmless
}

// postStart queues a run, and makes its thread if need be.
func (h *Handler) postStart(r *request, body startBody) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	if h.resume != nil {
		return outcome{}, fmt.Errorf("%w: this server's threads run elsewhere, so it starts none", errNoGraph)
	}
	info, _, err := h.store.Read(r.Context(), t.ID())
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return outcome{}, err
	}
	g := h.runner.Graph(cmp.Or(body.Graph, info.Graph, runner.Unnamed))
	if g == nil {
		return outcome{}, fmt.Errorf("%w: name one of the graphs that this server can start, not %.100q", errNoGraph, cmp.Or(body.Graph, info.Graph))
	}
	req := runner.Request{Graph: g.Name(), Key: body.Key}
	if body.Input != nil {
		req.Input, err = g.ParseUpdate(body.Input)
		if err != nil {
			return outcome{}, err
		}
	}
	return h.submit(r, t.ID(), "started", req)
}

type cancelBody struct {
	Run int64 `json:"run"`
}

func (h *Handler) postCancel(r *request, body cancelBody) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, h.logged(r, "cancelled", h.runner.Cancel(r.Context(), t.ID(), body.Run))
}

type runPage struct {
	Runs []runner.Run `json:"runs"` // newest first
	// Current is the newest that has started, which a long queue may keep off the page.
	Current *runner.Run `json:"current,omitzero"`
	Next    int64       `json:"next,omitzero"` // the next page's "before"
}

func (h *Handler) getRuns(r *request) (runPage, error) {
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
		runs, err := h.runner.Runs(r.Context(), t.ID(), before, limit+1)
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

func (h *Handler) getSchedules(r *request) (scheduleList, error) {
	all, err := h.runner.Schedules(r.Context())
	all = slices.DeleteFunc(all, func(s runner.Schedule) bool { return !strings.HasPrefix(s.Thread, r.user.Prefix) })
	for i := range all {
		all[i].Settings = nil
	}
	return scheduleList{append([]runner.Schedule{}, all...)}, err
}
