package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
)

// A Run is the record of one [Request].
type Run struct {
	ID       int64           `json:"id"` // rises within its thread
	Thread   string          `json:"thread"`
	Graph    string          `json:"graph"`
	Status   Status          `json:"status"`
	Key      string          `json:"key,omitzero"`
	By       string          `json:"by,omitzero"`
	Settings json.RawMessage `json:"settings,omitzero"`

	// Repeated is set only by [Runner.Submit], if the request's key had been used before.
	Repeated bool `json:"-"`

	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Updated time.Time `json:"updated"`

	Base       int64 `json:"base,omitzero"`       // the thread's latest checkpoint when it started
	Checkpoint int64 `json:"checkpoint,omitzero"` // the thread's latest when it last stopped working
	Position   int64 `json:"position,omitzero"`   // its events come after this

	Failure     *graph.Failure     `json:"failure,omitzero"`
	Interrupts  []graph.Interrupt  `json:"interrupts,omitzero"` // that it paused or went to sleep at
	Breakpoints []graph.Breakpoint `json:"breakpoints,omitzero"`
}

// A Status says how a run stands.
type Status string

const (
	Queued    Status = "queued"
	Running   Status = "running"  // or about to be recovered
	Sleeping  Status = "sleeping" // until a timer or a signal
	Paused    Status = "paused"   // until a person answers, or resumes it
	Done      Status = "done"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Continued Status = "continued" // a later run has resumed the thread in its place
)

// Ended reports whether a run with this status will never change again.
func (s Status) Ended() bool { return s == Done || s == Failed || s == Cancelled || s == Continued }

// Errors of runs that have ended.
var (
	ErrCancelled = graph.NewError("run_cancelled", "the run was cancelled")
	// ErrCrashing is in the failure of a run that was cut off every time it ran: its process
	// died, or the store refused its work.
	ErrCrashing = graph.NewError("crashing", "the run keeps being cut off")
)

// Err returns the run's [graph.Failure], [ErrCancelled], a [*graph.Paused] if it is
// paused or asleep, and otherwise nil.
func (r Run) Err() error {
	switch r.Status {
	case Failed:
		return r.Failure
	case Cancelled:
		return ErrCancelled
	case Paused, Sleeping:
		return &graph.Paused{Thread: r.Thread, Interrupts: r.Interrupts, Breakpoints: r.Breakpoints}
	}
	return nil
}

// Run returns one of a thread's runs.
func (r *Runner) Run(ctx context.Context, thread string, id int64) (Run, error) {
	run, _, err := r.standing(ctx, thread, id)
	return run, err
}

// standing returns a run, and reports whether it will stay as it is until someone acts.
func (r *Runner) standing(ctx context.Context, thread string, id int64) (_ Run, resting bool, _ error) {
	info, found, err := r.read(ctx, thread, record.Only(runKey(id)), first(record.Answers), record.Under(record.Orders))
	if err != nil {
		return Run{}, false, err
	}
	if len(found[0]) == 0 {
		return Run{}, false, about(thread, fmt.Errorf("run %d: %w", id, checkpoint.ErrNotFound))
	}
	run, err := decode[Run](found[0][0])
	if err != nil || run.Status != Paused {
		return run, run.Status.Ended(), about(thread, err)
	}
	orders, err := decodeAll[order](found[2])
	disturbed := slices.ContainsFunc(orders, func(o order) bool { return o.Resume || o.Interrupt || o.Cancel == id })
	expired := !info.Due.IsZero() && slices.ContainsFunc(run.Interrupts, func(in graph.Interrupt) bool {
		return !in.Deadline.IsZero() && !in.Deadline.After(time.Now())
	})
	return run, len(found[1]) == 0 && !disturbed && !expired, about(thread, err)
}

// Runs returns a thread's runs, newest first. It begins below the ID before, or at the
// latest if that is 0. A limit of 0 returns them all.
func (r *Runner) Runs(ctx context.Context, thread string, before int64, limit int) ([]Run, error) {
	page := record.Under(runPrefix)
	page.Reverse, page.Limit = true, max(limit, 0)
	if before > 0 {
		page.To = runKey(before)
	}
	_, found, err := r.read(ctx, thread, page)
	if err != nil {
		return nil, err
	}
	runs, err := decodeAll[Run](found[0])
	return runs, about(thread, err)
}

// Wait returns a run once it has ended, or is paused for a person. It waits through
// sleeps and recoveries. Its error is about the waiting: for the run's, see [Run.Err].
func (r *Runner) Wait(ctx context.Context, thread string, id int64) (Run, error) {
	f, err := r.openFeed(ctx, thread)
	if err != nil {
		return Run{}, err
	}
	defer r.feeds.detach(f)
	defer r.workers.lend(ctx, thread)()
	for {
		ended, settled := f.awaitRun(id)
		if ended != nil {
			return *ended, nil
		}
		run, resting, err := r.standing(ctx, thread, id)
		if resting || err != nil {
			return run, err
		}
		if err := r.await(ctx, settled, nil); err != nil {
			return run, err
		}
	}
}

// await blocks until news comes or the timer fires, unless ctx or the runner ends first.
func (r *Runner) await(ctx context.Context, news <-chan struct{}, timer <-chan time.Time) error {
	select {
	case <-news:
	case <-timer:
	case <-ctx.Done():
		return ctx.Err()
	case <-r.alive.Done():
		return ErrShutdown
	}
	return nil
}

// Busy reports whether a thread has a run that is working, or is about to.
func (r *Runner) Busy(ctx context.Context, thread string) (bool, error) {
	info, found, err := r.read(ctx, thread, record.Only(ledgerKey), record.Under(record.Orders), first(record.Answers))
	if err != nil {
		return false, err
	}
	l, orders, err := decodeQueue(found[0], found[1])
	if err != nil {
		return false, about(thread, err)
	}
	if info.Status == checkpoint.Paused {
		goesOn := slices.ContainsFunc(orders, func(o order) bool { return o.Resume || o.Interrupt })
		return goesOn || len(found[2]) > 0, nil
	}
	return working(info, l) || slices.ContainsFunc(orders, order.submits), nil
}

func working(info checkpoint.Thread, l ledger) bool {
	return info.Status == checkpoint.Running || l.Run.Status == Running
}
