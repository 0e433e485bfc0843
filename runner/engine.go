package runner

import (
	"context"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
)

// An Engine finds workers for threads, in place of the runner's own.
type Engine interface {
	// Wake has some worker call [Runner.Work] for the thread soon. It is called after each
	// request is stored, and again if the thread stays due with no worker, so one that
	// fails loses nothing.
	Wake(ctx context.Context, thread, graph string) error
	// Serve starts the engine's workers in this process, unless it is [WithoutWorkers].
	// [Runner.Shutdown] calls stop, which returns once they have ended.
	Serve(r *Runner) (stop func(), err error)
}

// WithEngine leaves it to e to call [Runner.Work]. Package temporal uses it.
func WithEngine(e Engine) Option { return func(c *config) { c.engine = e } }

const (
	// roomWait is how long an engine's worker waits for room, before it hands the thread back.
	roomWait = 2 * time.Second
	// wakeWait is how long a request waits for an engine that does not answer.
	wakeWait = 5 * time.Second
	// overdue is how long a thread is due before its Wake is taken to be lost.
	overdue = 3 * time.Second
	// remindEvery spaces out the repeats for a thread that only waits for a free worker.
	remindEvery = time.Minute
)

// Work does what is next on a thread of that graph, and returns when the thread is next
// due, or zero if it needs nothing until the next request. Once stop is closed, no more
// tasks start. It fails with [checkpoint.ErrBusy] if another worker has the thread, and
// with [ErrShutdown] once the runner drains.
//
// It is for an [Engine]. A runner's own workers need no such call.
func (r *Runner) Work(ctx context.Context, thread, graph string, stop <-chan struct{}) (due time.Time, _ error) {
	w := r.workers
	at, err := w.awaitStation(ctx, thread, graph)
	if err != nil {
		return time.Time{}, about(thread, err)
	}
	defer w.group.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.ctx, cancel)()
	due, err = visitThread(ctx, r, thread, at, stop)
	trouble := err
	if errors.Is(err, checkpoint.ErrBusy) || ctx.Err() != nil {
		trouble = nil
	}
	again := w.freeStation(thread, at, trouble)
	if again {
		due = time.Now()
	}
	if err != nil && w.ctx.Err() != nil {
		err = ErrShutdown
	}
	return due, about(thread, err)
}

// awaitStation takes a station for an engine's worker. If no room comes in time, it is
// one that only takes the thread's orders, and another process gets its chance.
func (w *workers) awaitStation(ctx context.Context, id, graph string) (*station, error) {
	patience, cancel := context.WithTimeout(ctx, roomWait)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.hasRoom(id, graph) && !w.draining && patience.Err() == nil {
		freed := waitOn(&w.freed)
		w.mu.Unlock()
		select {
		case <-freed:
		case <-w.stop:
		case <-patience.Done():
		}
		w.mu.Lock()
	}
	switch {
	case w.draining:
		return nil, ErrShutdown
	case w.stations[id] != nil:
		return nil, checkpoint.ErrBusy
	}
	return w.take(id, graph, w.hasRoom(id, graph)), nil
}

// tellEngine reports whether the engine has heard of the thread. If not, the request is
// stored all the same, and a reminder follows.
func tellEngine(ctx context.Context, r *Runner, thread, graph string) bool {
	ctx, cancel := context.WithTimeout(ctx, wakeWait)
	defer cancel()
	err := r.engine.Wake(ctx, thread, graph)
	if err != nil && r.alive.Err() == nil {
		r.log.Warn("the engine could not be told of a thread, and will be told again", "thread", thread, "error", err)
	}
	return err == nil
}

// A reminder is the last Wake that was repeated for a thread.
type reminder struct {
	posts int64
	at    time.Time
}

// A relay makes up for a process that died between storing a request and waking its thread.
type relay struct {
	r    *Runner
	sent map[string]reminder // for the threads that were overdue at the last look
}

// remind wakes the threads that are overdue, until the runner ends.
func (y *relay) remind() {
	r := y.r
	for backoff.Sleep(r.alive, slowPoll) {
		r.workers.forgetTroubles()
		query := checkpoint.Query{DueBy: time.Now().Add(-overdue), Graphs: r.graphs.names, Order: checkpoint.ByDue, Limit: 256}
		threads, err := r.store.List(r.alive, query)
		if err == nil { // The engine's workers report trouble with the store.
			y.wakeAll(threads)
		}
	}
}

func (y *relay) wakeAll(threads []checkpoint.Thread) {
	sent := map[string]reminder{}
	for _, t := range threads {
		last := y.sent[t.ID]
		if last.posts != t.Posts || time.Since(last.at) > remindEvery {
			heard := tellEngine(y.r.alive, y.r, t.ID, t.Graph)
			if !heard {
				return
			}
			last = reminder{t.Posts, time.Now()}
		}
		sent[t.ID] = last
	}
	y.sent = sent
}
