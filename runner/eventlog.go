package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/state"
)

const (
	// flushDelay is how long stored events wait for a commit to ride on.
	flushDelay = 40 * time.Millisecond
	// crashGap keeps positions that a dead process gave out, but never stored, from being used again.
	crashGap = 1 << 24
)

// An eventLog numbers a visit's events, stores them, and hands them to the thread's feed.
//
// An event that tells of something not yet durable, such as a run's start or end, is held
// back from the feed until that is. So are all after it, to keep the order.
type eventLog struct {
	r      *Runner
	thread *thread.Thread
	feed   *feed

	// mu guards all below. The thread's lock may be held when it is taken, but never the other way round.
	mu       sync.Mutex
	position int64
	stored   int64 // the position of the last event that is to be stored
	pending  []*Event
	wanted   bool // a flush waits for pending to be stored
	held     []entry
	values   *state.Snapshot // for the next RunEnd
	timer    *time.Timer     // flushes pending
	flushing sync.WaitGroup
	closed   bool
}

func openEventLog(r *Runner, t *thread.Thread, info checkpoint.Thread) *eventLog {
	l := &eventLog{r: r, thread: t, feed: r.feeds.host(info)}
	t.Session().Rider = l.take
	return l
}

// begin goes on from the last event of the visit before.
func (l *eventLog) begin(ctx context.Context, position int64, crashed bool) error {
	l.position, l.stored = position, position
	if !crashed {
		return nil
	}
	latest := first(eventPrefix)
	latest.Reverse = true
	_, found, err := l.thread.Reader().Read(ctx, latest)
	if err == nil && len(found[0]) > 0 {
		l.stored = record.Number(found[0][0].Key[len(eventPrefix):])
	}
	l.position = max(l.stored, position) + crashGap
	return err
}

// last returns the position of the last event that is to be stored.
func (l *eventLog) last() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored
}

func (l *eventLog) keepValues(s state.Snapshot) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.values = &s
}

// runEvent logs a change of a run's status, whose record has been queued.
func (l *eventLog) runEvent(kind graph.EventKind, run Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := entry{Event: &Event{RunID: run.ID, Kind: kind, Time: run.Updated, Run: &run, Checkpoint: run.Checkpoint, Error: run.Failure, Interrupts: run.Interrupts}}
	if kind == graph.RunEnd && !run.Started.IsZero() {
		e.state, l.values = l.values, nil
	}
	l.add(e, true)
}

func (l *eventLog) graphEvent(run int64, from *graph.Event) {
	e := entry{Event: eventOf(run, from), transient: isTransient(from.Data)}
	if from.Kind == graph.StepStart || from.Kind == graph.StepEnd {
		e.state = new(from.Values)
	}
	// The graph's last step is committed along with the run's end.
	last := len(from.Path) == 0 && (from.Finished || from.Kind == graph.StepEnd) && l.thread.Steps(l.thread.Root).Last().Finished()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(e, last)
	if len(l.pending) > 0 && l.timer == nil && !l.closed {
		l.flushing.Add(1)
		l.timer = time.AfterFunc(flushDelay, l.flushLate)
	}
}

func (l *eventLog) add(e entry, hold bool) {
	l.position++
	e.Position, e.after = l.position, l.stored
	if !e.transient {
		l.stored = e.Position
		l.pending = append(l.pending, e.Event)
	}
	if hold || len(l.held) > 0 {
		l.held = append(l.held, e)
	} else {
		l.publish(e)
	}
}

func (l *eventLog) publish(entries ...entry) {
	if watched := l.feed.add(entries...); watched {
		l.r.radio.sendEvents(l.feed.thread, entries)
	}
}

// take returns the op that stores the pending events. It is called as each commit begins.
// Quick steps leave them to the timer, so that many steps' events share one record.
func (l *eventLog) take(isPut bool) []checkpoint.Op {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 || isPut && !l.wanted {
		return nil
	}
	l.wanted = false
	op := put(record.Numbered(eventPrefix, l.stored), l.pending)
	clear(l.pending)
	l.pending = l.pending[:0]
	return []checkpoint.Op{op}
}

func (l *eventLog) flushLate() {
	defer l.flushing.Done()
	l.mu.Lock()
	l.timer = nil
	waiting := len(l.pending) > 0
	l.mu.Unlock()
	if waiting {
		_ = l.flush() // A failure of the store ends the run by itself.
	} else if l.feed.isWatched() {
		l.r.radio.sendNews(l.feed.thread)
	}
}

// flush commits all that has been queued, and lets the events that were held for it through.
func (l *eventLog) flush() error {
	l.mu.Lock()
	count := len(l.held)
	upTo := l.position
	l.wanted = len(l.pending) > 0
	l.mu.Unlock()
	l.thread.Session().Amend(func(*checkpoint.Batch) {}) // The events may be all that there is to commit.
	if err := l.thread.Flush(); err != nil {
		return err
	}
	if count > 0 {
		l.release(upTo)
	} else if l.feed.isWatched() {
		l.r.radio.sendNews(l.feed.thread)
	}
	return nil
}

// accepted lets the run's start through, now that the graph has committed it.
func (l *eventLog) accepted() {
	l.mu.Lock()
	at := slices.IndexFunc(l.held, func(e entry) bool { return e.Kind == RunStart })
	upTo := int64(0)
	if at >= 0 {
		upTo = l.held[at].Position
	}
	l.mu.Unlock()
	if at >= 0 && !l.thread.Steps(l.thread.Root).Last().Finished() {
		l.release(upTo)
	}
}

// committed lets everything through, after the visit's last commit.
func (l *eventLog) committed() { l.release(l.position) }

// release publishes the held events up to a position, and those after it that waited only for them.
func (l *eventLog) release(upTo int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := slices.IndexFunc(l.held, func(e entry) bool {
		return e.Position > upTo && (e.Run != nil || e.Finished || e.Kind == graph.StepEnd)
	})
	if count < 0 {
		count = len(l.held)
	}
	if count > 0 {
		l.publish(l.held[:count]...)
		l.r.radio.sendNews(l.feed.thread)
	}
	l.held = slices.Delete(l.held, 0, count)
}

// takeBack forgets the events that are held, whose changes have been discarded.
func (l *eventLog) takeBack() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) > 0 {
		l.stored = l.held[0].after
		l.pending = slices.DeleteFunc(l.pending, func(e *Event) bool { return e.Position > l.stored })
	}
	l.held, l.values = nil, nil
}

// stopFlushing returns once no flush is under way or to come.
func (l *eventLog) stopFlushing() {
	l.mu.Lock()
	l.closed = true
	if l.timer != nil && l.timer.Stop() {
		l.timer = nil
		l.flushing.Done()
	}
	l.mu.Unlock()
	l.flushing.Wait()
}

// close drops the events that were never committed.
func (l *eventLog) close() {
	l.stopFlushing()
	l.takeBack()
	l.r.feeds.unhost(l.feed)
}
