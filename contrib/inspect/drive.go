package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/runner"
)

// patience is how long a request waits for a busy thread.
const patience = 2 * time.Second

// A driver sets threads going, and stops them.
type driver struct {
	runner    *runner.Runner
	graphs    *catalog
	threads   *threadViewer
	elsewhere resumeFunc  // nil if the runner runs threads
	lent      *lentValues // nil if the runner is the host's
}

// An outcome is the response to a change.
type outcome struct {
	Resumed bool   `json:"resumed"`
	Note    string `json:"note,omitzero"` // why the thread was not resumed
	Run     int64  `json:"run,omitzero"`  // that was started
}

// A resumeFunc is given to [WithResume].
type resumeFunc func(ctx context.Context, thread string, answers ...graph.Answer) error

// call calls resume until the thread is not busy. A call is never cut off, since no one
// could then tell whether it had taken effect.
func (resume resumeFunc) call(ctx context.Context, thread string, answers ...graph.Answer) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	until, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for tries := 1; ; tries++ {
		err := resume(context.WithoutCancel(ctx), thread, answers...)
		if !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		if !backoff.Sleep(until, backoff.Busy.After(tries)) {
			return fmt.Errorf("%w; nothing was stored, so try again when it has paused or ended", err)
		}
	}
}

func (d *driver) postResume(r *request, body seen) (outcome, error) {
	_, s, err := r.summary()
	if err != nil {
		return outcome{}, err
	}
	if len(s.Inside) > 0 {
		return outcome{}, fmt.Errorf("%w: a resume is of the whole thread, so leave out in", errRequest)
	}
	if err := d.graphs.canResume(r.Context(), s.Thread); err != nil {
		return outcome{}, err
	}
	if body.Head != 0 && body.Head != s.Checkpoint {
		return outcome{}, errStale
	}
	if d.elsewhere != nil {
		return outcome{Resumed: true}, r.logged("resumed", d.elsewhere.call(r.Context(), s.ID))
	}
	if d.lent != nil && hasOnlyQueued(s.Thread) { // The runner takes it once it has values for it.
		return outcome{Resumed: true}, r.logged("resumed", d.lent.during(r, s.ID, func() error { return nil }))
	}
	// The thread may yet move on, so the runner checks the head again under its lease.
	req := runner.Request{Resume: true, IfAt: body.Head, IfBusy: runner.Reject}
	if s.Status == checkpoint.Running && !s.Leased {
		req.IfBusy = runner.Queue
	}
	return d.submit(r, s.ID, "resumed", req)
}

// hasOnlyQueued reports whether a thread has no run to resume, but one that has yet to start.
func hasOnlyQueued(t checkpoint.Thread) bool {
	return (t.Status == checkpoint.New || t.Status == checkpoint.Done) && !t.Due.IsZero()
}

func (d *driver) submit(r *request, thread, what string, req runner.Request) (outcome, error) {
	req.By = r.user.Name
	var run runner.Run
	err := d.lent.during(r, thread, func() (err error) {
		run, err = d.runner.Submit(r.Context(), thread, req)
		return err
	})
	return outcome{Resumed: true, Run: run.ID}, r.logged(what, err)
}

type cancelBody struct {
	Run int64 `json:"run"`
}

func (d *driver) postCancel(r *request, body cancelBody) (outcome, error) {
	t, err := r.thread()
	if err != nil {
		return outcome{}, err
	}
	err = d.lent.during(r, t.ID(), func() error { return d.runner.Cancel(r.Context(), t.ID(), body.Run) })
	return outcome{}, r.logged("cancelled", err)
}
