package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var (
	// ErrStarted means that the run has been started before. The input was not used.
	ErrStarted = errors.New("run was already started")
	// ErrGaveUp is [runner.ErrCrashing]: see [WithAttempts]. [Thread.Resume] tries again.
	ErrGaveUp = runner.ErrCrashing
	// ErrUnknownGraph is [runner.ErrUnknownGraph].
	ErrUnknownGraph = runner.ErrUnknownGraph
)

// A Thread drives one run at a time on the workers, much as a [graph.Thread] does in
// this process. For queues, signals and streams, use the runner of [Client.Start].
//
// It is only a handle, and is safe for concurrent use. To read the thread's history, or
// to edit or fork it, use a [graph.Thread] on the same store, and then call [Thread.Resume].
type Thread struct {
	c  *Client
	g  *graph.Graph
	id string
}

// Thread returns the thread of that ID, which need not exist yet.
//
// Here g only stores input and answers, and decodes the state. The nodes run with the options of
// the workers' graph of the same name.
func (c *Client) Thread(g *graph.Graph, id string) *Thread { return &Thread{c, g, id} }

// Start stores the input of a new thread, and has a worker run it. It does not
// wait for the run: see [Thread.Wait]. If the thread exists it fails with
// [ErrStarted], so it is safe to call again after an error or a crash.
func (t *Thread) Start(ctx context.Context, input state.Update) error {
	return t.StartAfter(ctx, 0, input)
}

// StartAfter is [Thread.Start] for a later run, such as the next turn of a chat.
// It fails with [ErrStarted] unless run is the thread's latest, as given by
// [Thread.Status]. That run must have finished, unless the graph has
// [graph.WithAbandon] and no worker is running it.
func (t *Thread) StartAfter(ctx context.Context, run int64, input state.Update) error {
	r, giveBack, err := t.c.borrow(t.g)
	if err != nil {
		return err
	}
	defer giveBack()
	last, err := latest(ctx, r, t.id)
	if err == nil {
		err = t.mayFollow(ctx, last, run)
	} else if errors.Is(err, checkpoint.ErrNotFound) && run == 0 {
		err = nil
	}
	if err != nil {
		return err
	}
	// All who have seen the same last run use the same key, so only one of them starts the next.
	request := runner.Request{Input: input, Key: fmt.Sprint("temporal/after/", last.ID), IfBusy: runner.Interrupt}
	next, err := r.Submit(ctx, t.id, request)
	if err != nil {
		return err
	}
	if next.Repeated {
		return fmt.Errorf("thread %q: %w", t.id, ErrStarted)
	}
	return t.begin(ctx, r, next)
}

// mayFollow says why new input may not follow the run, if it may not.
func (t *Thread) mayFollow(ctx context.Context, last runner.Run, run int64) error {
	s, err := t.summary(ctx)
	switch {
	case err != nil:
		return err
	case s.Run != run || last.Status == runner.Queued && last.Key != "":
		return fmt.Errorf("thread %q: %w; to follow its latest run with new input, use StartAfter", t.id, ErrStarted)
	case s.Status == checkpoint.Running || last.Status == runner.Running:
		return fmt.Errorf("thread %q: %w: it is running; Wait for it, or Cancel it", t.id, checkpoint.ErrBusy)
	case s.Run != 0 && s.Status != checkpoint.Done && !t.g.Abandons():
		return fmt.Errorf("thread %q: %w: it is %s", t.id, graph.ErrUnfinished, s.Status)
	}
	return nil
}

// summary also has one for a thread whose first input is still queued.
func (t *Thread) summary(ctx context.Context) (graph.Summary, error) {
	info, _, err := t.c.store.Read(ctx, t.id)
	if err == nil && info.Status == checkpoint.New {
		return graph.Summary{Thread: info}, nil
	}
	return graph.Stored(t.c.store, t.id).Summary(ctx)
}

// Resume stores any answers, and has a worker go on with the run: after a pause,
// a failure, an edit or [Thread.Cancel]. It refuses what [graph.Thread.Resume]
// refuses, such as a second answer to one question.
//
// Answers are stored at once, even while other tasks still run. With no answers, a
// running thread gives [checkpoint.ErrBusy].
func (t *Thread) Resume(ctx context.Context, answers ...graph.Answer) error {
	r, giveBack, err := t.c.borrow(t.g)
	if err != nil {
		return err
	}
	defer giveBack()
	s, err := t.summary(ctx)
	if err != nil {
		return err
	}
	last, err := latest(ctx, r, t.id)
	waitsForWorker := last.Status == runner.Queued || last.Status == runner.Running && s.Status == checkpoint.Stopped
	if err != nil || waitsForWorker && len(answers) == 0 {
		return err
	}
	next, err := r.Submit(ctx, t.id, runner.Request{Resume: true, Answers: answers, IfBusy: runner.Reject})
	if errors.Is(err, runner.ErrBusy) && len(answers) > 0 {
		return r.Answer(ctx, t.id, answers...)
	}
	if err != nil {
		return err
	}
	return t.begin(ctx, r, next)
}

// Resumer returns [Thread.Resume] for any thread of the graphs, which it tells
// apart by name. Give it to inspect.WithResume.
func (c *Client) Resumer(graphs ...*graph.Graph) func(ctx context.Context, thread string, answers ...graph.Answer) error {
	return func(ctx context.Context, thread string, answers ...graph.Answer) error {
		if err := checkNames(graphs...); err != nil {
			return err
		}
		s, err := c.Thread(nil, thread).summary(ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(graphs, func(g *graph.Graph) bool { return g.Name() == s.Graph })
		if at < 0 {
			return fmt.Errorf("thread %q: %w: %q; give it to Resumer", thread, ErrUnknownGraph, s.Graph)
		}
		return c.Thread(graphs[at], thread).Resume(ctx, answers...)
	}
}

// Cancel cancels the thread's run, and drops its deadlines. Its input and finished tasks
// are kept, [Thread.Wait] then gives [graph.ErrStopped], and [Thread.Resume] goes on.
// On a thread whose run has ended it does nothing.
func (t *Thread) Cancel(ctx context.Context) error {
	r, giveBack, err := t.c.borrow(t.g)
	if err != nil {
		return err
	}
	defer giveBack()
	run, err := latest(ctx, r, t.id)
	if err != nil || run.ID == 0 || run.Status.Ended() {
		return err
	}
	if err := r.Cancel(ctx, t.id, run.ID); err != nil {
		return err
	}
	return t.workIfFree(ctx, r) // So that a Resume need not wait for a worker.
}

// begin takes a run that has just been submitted out of the queue, unless a worker does
// so first. So the thread shows its input or answers once the call returns, and a Cancel
// cannot drop them. It returns the graph's refusal, if there is one.
func (t *Thread) begin(ctx context.Context, r *runner.Runner, run runner.Run) (err error) {
	for tries := 1; run.Status == runner.Queued; tries++ {
		if tries > 1 && !backoff.Sleep(ctx, backoff.Busy.After(tries)) {
			return fmt.Errorf("thread %q: %w", t.id, ctx.Err())
		}
		if err := t.workIfFree(ctx, r); err != nil {
			return err
		}
		run, err = r.Run(ctx, t.id, run.ID)
		if err != nil {
			return err
		}
	}
	refused := run.Status == runner.Failed && run.Started.IsZero()
	if refused {
		return run.Err()
	}
	return nil
}

func (t *Thread) workIfFree(ctx context.Context, r *runner.Runner) error {
	_, err := r.Work(ctx, t.id, t.g.Name(), nil)
	if errors.Is(err, checkpoint.ErrBusy) {
		return nil
	}
	return err
}
