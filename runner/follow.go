package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/record"
)

// Follow yields the events of all a thread's runs that come after a position, as they
// happen in any process, until ctx ends. The thread need not exist yet. Events are kept
// for the latest two runs that had input, with their resumes. If the thread is deleted, the
// stream ends with [checkpoint.ErrNotFound].
//
// A listener never slows a run. One that falls far behind misses transient events.
func (r *Runner) Follow(ctx context.Context, thread string, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		l, err := r.listen(ctx, thread, after)
		if err == nil {
			defer l.close()
			err = l.each(ctx, func(e Event) bool { return yield(e, nil) })
		}
		if err != nil {
			yield(Event{}, err)
		}
	}
}

// Join is [Runner.Follow] for one run, from its start if after is 0. It ends once the run
// has ended, or is paused for a person.
func (r *Runner) Join(ctx context.Context, thread string, id, after int64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := r.join(ctx, thread, id, after, yield); err != nil {
			yield(Event{}, err)
		}
	}
}

func (r *Runner) join(ctx context.Context, thread string, id, after int64, yield func(Event, error) bool) error {
	l, err := r.listen(ctx, thread, after)
	if err != nil {
		return err
	}
	defer l.close()
	run, resting, err := r.standing(ctx, thread, id)
	if err != nil {
		return err
	}
	defer r.workers.lend(ctx, thread)()
	l.position = max(after, run.Position)
	l.idle = func() (bool, error) {
		_, resting, err := r.standing(ctx, thread, id)
		return resting, err
	}
	var failure error
	l.live = !resting
	err = l.each(ctx, func(e Event) bool {
		if e.RunID != id {
			return true
		}
		end := e.Kind == graph.RunEnd && (e.Run.Status.Ended() || e.Run.Status == Paused)
		ended := end && e.Run.Status.Ended()
		if !yield(e, nil) || ended {
			return false
		}
		if end { // It may have been answered since.
			run, resting, failure = r.standing(ctx, thread, id)
			l.live, l.version = !resting, -1 // The store is read once more, before the stream may end.
			return failure == nil && (!resting || !samePause(run, *e.Run))
		}
		return true
	})
	return cmp.Or(err, failure)
}

// samePause reports whether a run still stands where it paused. Times alone cannot say,
// since a clock need not move between two stretches.
func samePause(now, then Run) bool {
	sameQuestion := func(a, b graph.Interrupt) bool { return a.ID == b.ID && a.Refusal == b.Refusal }
	return now.Status == Paused && now.Updated.Equal(then.Updated) && now.Checkpoint == then.Checkpoint &&
		slices.EqualFunc(now.Interrupts, then.Interrupts, sameQuestion)
}

// A listener is one reader's place in a thread's events. It takes them from the feed
// where that has them all, and otherwise from the store.
type listener struct {
	r        *Runner
	feed     *feed
	position int64
	live     bool      // it waits for more once it has caught up
	created  time.Time // of the thread that it follows, once that is known
	version  int       // of the feed, when the store was last read; -1 before that
	// idle, if set, is asked after the store has had something new, and says that no more will come.
	idle func() (bool, error)
}

// page is how many entries, or records of them, a listener takes at a time.
const page = 64

func (r *Runner) listen(ctx context.Context, thread string, after int64) (*listener, error) {
	if err := checkID(thread); err != nil {
		return nil, err
	}
	f, err := r.openFeed(ctx, thread)
	if err != nil {
		return nil, err
	}
	l := &listener{r: r, feed: f, position: max(after, 0), live: true, version: -1}
	r.feeds.with(thread, func(_ *feed, hosted bool) {
		if !hosted {
			r.radio.sendListening(thread)
		}
	})
	return l, nil
}

func (l *listener) close() { l.r.feeds.detach(l.feed) }

// each visits events until visit returns false. Unless it is live, it also stops once it has caught up.
func (l *listener) each(ctx context.Context, visit func(Event) bool) error {
	for {
		entries, version, news := l.feed.after(l.position, page)
		gap := len(entries) > 0 && entries[0].after > l.position
		stale := len(entries) == 0 && version != l.version
		if gap || stale {
			stored, err := l.read(ctx)
			if err != nil {
				return err
			}
			// The run may have gone on during the read, and the store lacks its transient events.
			entries, _, _ = l.feed.after(l.position, page)
			entries = merge(stored, entries)
			if len(stored) == 0 && stale {
				done, err := l.caughtUp(version)
				if err != nil {
					return err
				}
				if done && l.live { // Its last events were stored before its status was read.
					l.live, l.version = false, -1
					continue
				}
			}
			if gap && len(stored) == 0 && len(entries) > 0 && !l.live {
				entries[0].after = 0
			}
		}
		created := l.feed.threadCreated()
		if !l.created.IsZero() && created.After(l.created) {
			return l.deleted()
		}
		if l.created.IsZero() && len(entries) > 0 {
			l.created = created
		}
		progressed, more := l.deliver(entries, visit)
		if !more || !progressed && !l.live {
			return nil
		}
		if progressed {
			continue
		}
		var soon <-chan time.Time
		if gap { // What it lacks is about to be stored.
			soon = time.After(flushDelay)
		}
		if err := l.r.await(ctx, news, soon); err != nil {
			return err
		}
	}
}

// deleted ends a stream whose positions mean nothing in a later thread of the same ID.
func (l *listener) deleted() error {
	return about(l.feed.thread, fmt.Errorf("it has been deleted: %w", checkpoint.ErrNotFound))
}

// caughtUp notes that the store has nothing more, and reports whether it never will.
func (l *listener) caughtUp(version int) (bool, error) {
	first := l.version < 0
	l.version = version
	if first || !l.live || l.idle == nil {
		return false, nil
	}
	return l.idle()
}

// deliver visits the entries up to the first that a stored event is missing before.
func (l *listener) deliver(entries []entry, visit func(Event) bool) (progressed, more bool) {
	for _, e := range entries {
		if e.after > l.position {
			break
		}
		l.position, progressed = e.Position, true
		own := clone.Of(*e.Event)
		own.values, own.runner, own.thread = e.state, l.r, l.feed.thread
		if !visit(own) {
			return true, false
		}
	}
	return progressed, true
}

// read returns the next stored events.
func (l *listener) read(ctx context.Context) (entries []entry, _ error) {
	next := record.Under(eventPrefix)
	next.From, next.Limit = record.Numbered(eventPrefix, l.position+1), page
	info, found, err := l.r.read(ctx, l.feed.thread, next)
	missing := errors.Is(err, checkpoint.ErrNotFound)
	switch {
	case err != nil && !missing:
		return nil, err
	case !l.created.IsZero() && !l.created.Equal(info.Created):
		return nil, l.deleted()
	case missing:
		return nil, nil
	}
	l.created = info.Created
	l.feed.belongsTo(info.Created)
	batches, err := decodeAll[[]Event](found[0])
	for _, e := range slices.Concat(batches...) {
		if e.Position > l.position {
			entries = append(entries, entry{Event: &e})
		}
	}
	return entries, about(l.feed.thread, err)
}

// merge puts the feed's entries among stored ones. It stops where those from the feed do,
// if there may be more of them, so that no transient one is passed over.
func merge(stored, fed []entry) []entry {
	if len(fed) == page {
		last := fed[page-1].Position
		stored = slices.DeleteFunc(stored, func(e entry) bool { return e.Position > last })
	}
	all := slices.Concat(fed, stored)
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.Position, b.Position) })
	if len(stored) > 0 { // Up to the last of them, what the store lacks is no longer kept.
		for i := 0; i < len(all) && all[i].Position <= stored[len(stored)-1].Position; i++ {
			all[i].after = 0
		}
	}
	return slices.CompactFunc(all, func(a, b entry) bool { return a.Position == b.Position })
}
