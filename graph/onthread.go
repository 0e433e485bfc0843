package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

// onThread holds the thread, stores the call's input or answers, and runs. An error
// before the run begins is a refusal, which leaves the thread as it was. An error
// from the store outranks any other.
func (r *run) onThread(ctx context.Context, req *request) error {
	if err := req.thread.checkWhole(); err != nil {
		return req.thread.fail(err)
	}
	host := heldIn(r.root.g.settings)
	refusal := r.accept(ctx, req, host)
	for tries := 0; errors.Is(refusal, checkpoint.ErrExists) && host == nil; tries++ {
		if tries > len(req.answers) {
			return req.thread.fail(fmt.Errorf("%w: a question has been answered, but its reply is missing; Fork to have it asked afresh", checkpoint.ErrFormat))
		}
		// An answer reached the inbox first, so the thread is read again with it.
		r.root.progress = newProgress(r.root.g.prog, r.root.g.prog.Layout.Empty())
		refusal = r.accept(ctx, req, nil)
	}
	if refusal != nil {
		return req.thread.fail(refusal)
	}
	t := r.thread
	if host == nil {
		defer t.Abandon() //nolint:errcheck // It matters only after a panic.
	} else {
		host.Accepted = true
	}
	t.Session().OnAbort(r.cancel)

	outcome := ErrStopped
	if !req.idle {
		outcome = markCancelled(ctx, r.root.drive(ctx, r.loop))
	}
	lost := context.Cause(ctx)
	if !errors.Is(lost, checkpoint.ErrLeaseLost) || t.Root.Last.Finished() {
		lost = nil
		r.conclude(outcome)
	}
	failure := t.Session().Err()
	if host == nil {
		failure = t.Release()
	}
	if lost != nil || failure != nil {
		return req.thread.fail(cmp.Or(lost, failure))
	}
	if req.idle {
		return nil
	}
	return outcome
}

// heldIn returns the thread that package runner has opened for this call, if it has. The
// runner then makes the last commit, which also holds the run's record, and lets the thread go.
func heldIn(settings []any) (host *thread.Held) {
	for _, s := range settings {
		if held, ok := s.(*thread.Held); ok {
			host = held
		}
	}
	return host
}

// accept opens the thread, and makes the request's input or answers durable.
func (r *run) accept(ctx context.Context, req *request, host *thread.Held) (err error) {
	var t *thread.Thread
	accepted := false
	if host != nil {
		t = host.Thread
	} else {
		t, err = req.thread.open(ctx, !req.resume, r.root.g.cache)
		if err != nil {
			return err
		}
		defer func() {
			if !accepted {
				err = cmp.Or(t.Abandon(), err)
			}
		}()
	}
	if err := r.attach(ctx, t); err != nil {
		return err
	}
	if req.resume {
		err = r.resume(ctx, req.answers, host == nil || !host.KeepBreakpoints)
	} else {
		err = r.start(ctx, req.input)
	}
	if err != nil {
		return err
	}
	r.identify()
	if err := r.applySafeguards(!req.resume); err != nil {
		return err
	}
	if !t.Root.Last.Finished() && !req.idle {
		err = t.Flush()
	}
	accepted = err == nil
	return err
}

// attach puts the root frame at the thread's latest state. It leaves the tasks,
// since a run that is being abandoned need not fit the graph.
func (r *run) attach(ctx context.Context, t *thread.Thread) error {
	r.thread, t.Graph = t, cmp.Or(r.root.g.name, t.Info.Graph)
	r.identity = identity{thread: t.Info.ID, salt: salt.New(r.root.g.settings)}
	r.identify()
	return openRoot(ctx, &r.root)
}

// identify takes the run's identity from the latest checkpoint, if there is one.
func (r *run) identify() {
	if last := r.thread.Root.Last; last != nil {
		r.identity = identity{r.identity.thread, last.Run, last.Branch, last.Salt}
	}
}

// start applies new input to the thread.
func (r *run) start(ctx context.Context, input state.Update) error {
	f, t := &r.root, r.thread
	var kept state.Update
	if t.Root.Last != nil && !t.Root.Last.Finished() {
		if !f.g.abandon {
			return fmt.Errorf("%w (it is %s); Resume it first, or give graph.WithAbandon to start afresh", ErrUnfinished, t.Info.Status)
		}
		var err error
		kept, err = writtenSoFar(ctx, f, abandoning)
		if err != nil {
			return err
		}
		kept = mergeable(f.g.prog.Layout, f.state, kept)
	}
	t.AddSchemas(f.g.prog.types())
	f.step, f.epoch = 0, t.Steps(t.Root).NextID()
	return f.begin(kept, input)
}

// resume records answers, and makes the thread's unfinished tasks ready to run.
func (r *run) resume(ctx context.Context, answers []Answer, passBreakpoints bool) error {
	t := r.thread
	if t.Root.Last == nil {
		return checkpoint.ErrNotFound
	}
	if _, err := t.Inbox.Settle(ctx, storedAnswers(answers), true); err != nil {
		return err
	}
	if t.Root.Last.Finished() {
		return nil
	}
	t.Reconsider(passBreakpoints)
	t.AddSchemas(r.root.g.prog.types())
	if err := restoreTasks(ctx, &r.root, true); err != nil {
		return err
	}
	t.SetStatus(checkpoint.Running)
	return nil
}

// applySafeguards stores those that came with this call, and puts in force all that
// the run now has.
func (r *run) applySafeguards(afresh bool) error {
	g, t := r.root.g, r.thread
	var stored record.SafeguardList
	if !afresh {
		stored = t.Safeguards()
	}
	stored = overlay(stored, g.givenGuards)
	t.SetSafeguards(stored)
	r.safeguards = overlay(g.ownGuards, stored)
	limits, err := g.withStored(stored, r.root.decoder)
	if err == nil {
		r.root.configure(limits)
	}
	return err
}

// loop runs a thread's root. Before it pauses, it takes what has reached the inbox meanwhile.
func (r *run) loop(ctx context.Context) error {
	for {
		err := r.root.loop(ctx)
		if !errors.Is(err, errPaused) {
			return err
		}
		woken, err := r.thread.Inbox.Collect(ctx)
		if err != nil {
			return fault{err}
		}
		if woken {
			woken = wakeTasks(&r.root)
		}
		if !woken {
			r.paused = true
			return pausedAt(r.identity.thread, r.thread.Survey())
		}
	}
}

// conclude records how the call ended.
func (r *run) conclude(err error) {
	t := r.thread
	switch {
	case t.Root.Last.Finished():
		t.Conclude(checkpoint.Done, nil)
	case r.paused:
		t.Conclude(checkpoint.Paused, nil)
	default:
		failure := FailureOf(err)
		if failure.Status != checkpoint.Stopped {
			failure.Status = checkpoint.Failed
		}
		t.Conclude(failure.Status, noteOf(failure))
	}
}
