package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A composer is given a thread's records, and returns the post to make, or nil for none.
type composer = func(info checkpoint.Thread, found [][]checkpoint.Record, number int64) (*checkpoint.Post, error)

var errDeleting = errors.New("the thread is being deleted")

// urgentDue is the due time that an urgent post gives its thread. By it a process that has
// no free worker finds the thread among all that wait for one.
func urgentDue() time.Time { return time.Unix(1, 0) }

// post is the one way into a thread's inbox. It makes what compose returns, with no
// other post coming between, and has a worker look at the thread. An urgent post does
// not wait for a free worker. If the thread is being deleted, it waits for that first.
func (r *Runner) post(ctx context.Context, id string, ranges []checkpoint.Range, urgent bool, compose composer) error {
	if err := checkID(id); err != nil {
		return err
	}
	ranges = append(ranges, record.Only(tombstoneKey))
	for tries := 1; ; tries++ {
		info, err := thread.PostInTurn(ctx, r.store, id, ranges, func(info checkpoint.Thread, found [][]checkpoint.Record, number int64) (*checkpoint.Post, error) {
			if len(found[len(found)-1]) > 0 {
				return nil, errDeleting
			}
			post, err := compose(info, found, number)
			if post != nil {
				// A store takes a post whose first record it already has for a repeat. Two
				// callers' records can be alike, so a token that never is goes first.
				post.Records = append([]checkpoint.Record{posted(record.Numbered(tokenPrefix, number), rand.Text())}, post.Records...)
				post.Due = time.Now()
				if urgent {
					post.Due = urgentDue()
				}
			}
			return post, err
		})
		deleting := errors.Is(err, errDeleting)
		if err == nil || deleting {
			r.wake(ctx, info, urgent || deleting)
		}
		if !deleting {
			return about(id, err)
		}
		if !backoff.Sleep(ctx, backoff.Busy.After(tries)) {
			return about(id, fmt.Errorf("%w: %w", errDeleting, ctx.Err()))
		}
	}
}

// wake has some worker look at a thread soon.
func (r *Runner) wake(ctx context.Context, info checkpoint.Thread, urgent bool) {
	name := r.graphs.nameFor(info)
	woken := r.workers.wake(info.ID, name, urgent)
	if !woken || r.takes != nil || r.find != nil { // Those may yet leave it to another runner.
		r.radio.sendWake(info.ID, name, urgent)
	}
	if r.engine != nil {
		tellEngine(ctx, r, info.ID, name)
	}
}

// Answer stores answers to a thread's questions, even while it is busy, and its run
// goes on by itself. If any is refused, none is stored. Of several answers to one
// question only one is acknowledged, and the rest get [graph.ErrAnswered]. The questions
// of a run that has been cancelled get [ErrCancelled].
func (r *Runner) Answer(ctx context.Context, id string, answers ...graph.Answer) error {
	ranges := []checkpoint.Range{record.Only(ledgerKey), record.Under(record.Orders)}
	return r.post(ctx, id, ranges, false, func(info checkpoint.Thread, found [][]checkpoint.Record, _ int64) (*checkpoint.Post, error) {
		letters, err := thread.Letters(ctx, r.store, id, storedAnswers(answers))
		if err != nil || len(letters) == 0 {
			return nil, err
		}
		l, orders, err := decodeQueue(found[0], found[1])
		if err != nil {
			return nil, err
		}
		_, cancelling := doomed(orders, l.Run.ID)
		if cancelling || l.Run.Status == Cancelled && info.Status == checkpoint.Stopped {
			return nil, fmt.Errorf("%w; to go on with it, submit a Resume that has the answers", ErrCancelled)
		}
		return r.graphs.claim(info, &checkpoint.Post{Records: letters})
	})
}

// Cancel cancels a run that is queued, working, paused or asleep, wherever it is. It
// returns once that is stored: [Runner.Wait] tells when it has taken effect. Finished
// tasks are kept. A run that has ended is left as it is. Cancelling a Resume that has answers
// also cancels the run that they are for.
func (r *Runner) Cancel(ctx context.Context, thread string, id int64) error {
	return r.post(ctx, thread, []checkpoint.Range{record.Only(runKey(id))}, true, func(_ checkpoint.Thread, found [][]checkpoint.Record, number int64) (*checkpoint.Post, error) {
		if len(found[0]) == 0 {
			return nil, fmt.Errorf("run %d: %w", id, checkpoint.ErrNotFound)
		}
		run, err := decode[Run](found[0][0])
		if err != nil || run.Status.Ended() {
			return nil, err
		}
		return &checkpoint.Post{Records: []checkpoint.Record{posted(orderKey(number), order{Number: number, Cancel: id})}}, nil
	})
}

// Create makes a thread that has had no input. Its graph may be "", and is then the one
// of its first run. It fails with [checkpoint.ErrExists] if the ID is taken.
func (r *Runner) Create(ctx context.Context, id, graphName string, labels map[string]string) (checkpoint.Thread, error) {
	if _, err := r.graphs.named(graphName); err != nil && graphName != "" {
		return checkpoint.Thread{}, err
	}
	info, _, err := r.read(ctx, id)
	if err == nil && info.Status != "" {
		return info, about(id, checkpoint.ErrExists)
	}
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return info, err
	}
	// The record makes this a post that counts, so of two at once only one succeeds.
	info, err = r.store.Post(ctx, id, checkpoint.Post{Create: true, Graph: graphName, Status: checkpoint.New, Labels: labels,
		Guarded: true, Posts: info.Posts, Records: []checkpoint.Record{posted(idempotencyKey("create", ""), rand.Text())}})
	return info, about(id, err)
}

// Label merges labels into a thread's, even while it is busy. An empty value removes one.
func (r *Runner) Label(ctx context.Context, id string, labels map[string]string) (checkpoint.Thread, error) {
	if err := checkID(id); err != nil {
		return checkpoint.Thread{}, err
	}
	info, err := r.store.Post(ctx, id, checkpoint.Post{Labels: labels})
	return info, about(id, err)
}

// Delete cancels a thread's runs, and returns once the thread and all it holds are gone.
func (r *Runner) Delete(ctx context.Context, id string) error {
	if _, _, err := r.read(ctx, id); err != nil {
		return err
	}
	if err := r.condemn(ctx, id, func(checkpoint.Thread) bool { return true }); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		_, found, err := r.read(ctx, id, record.Only(tombstoneKey))
		if errors.Is(err, checkpoint.ErrNotFound) || err == nil && len(found[0]) == 0 {
			return nil
		}
		if err == nil {
			err = r.await(ctx, nil, time.After(backoff.Busy.After(tries)))
		}
		if err != nil {
			return err
		}
	}
}

// condemn marks a thread to be deleted by a worker, if it still meets the condition.
// No request is acknowledged after that, so none is lost with the thread.
func (r *Runner) condemn(ctx context.Context, id string, condition func(checkpoint.Thread) bool) error {
	return r.post(ctx, id, nil, true, func(info checkpoint.Thread, _ [][]checkpoint.Record, _ int64) (*checkpoint.Post, error) {
		if info.Created.IsZero() && info.Status == "" || !condition(info) {
			return nil, nil
		}
		return &checkpoint.Post{Graph: r.graphs.nameFor(info), Records: []checkpoint.Record{posted(tombstoneKey, rand.Text())}}, nil
	})
}
