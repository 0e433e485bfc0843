package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
)

// workers are a process's visits to threads, at most one to each. The store is their
// only queue: a thread that finds no free worker just stays due.
type workers struct {
	r      *Runner
	stop   chan struct{} // closed to drain
	ctx    context.Context
	cancel context.CancelFunc
	kick   chan struct{} // has the poll look at once
	group  sync.WaitGroup

	mu       sync.Mutex // guards all below
	stations map[string]*station
	running  int
	byGraph  map[string]int
	backlog  bool          // some thread may have been passed over for want of a worker
	freed    chan struct{} // closed when a worker leaves; nil while nobody waits
	draining bool
	troubled map[string]trouble
	suspect  time.Time // until when a run that may be killing processes has this one to itself
}

// A station is a worker's place at one thread.
type station struct {
	graph   string
	counted bool          // it may run the thread, and is not just taking its orders
	again   bool          // something has come since its visit began
	orders  chan struct{} // tells the visit so
}

// A trouble is a thread whose last visits failed.
type trouble struct {
	count int
	retry time.Time
}

var troubleBackoff = backoff.Policy{First: 100 * time.Millisecond, Most: 5 * time.Second}

func newWorkers(r *Runner) *workers {
	w := &workers{r: r, stop: make(chan struct{}), kick: make(chan struct{}, 1),
		stations: map[string]*station{}, byGraph: map[string]int{}, troubled: map[string]trouble{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	return w
}

// nudge sends on a channel that has room for one, unless it is full.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *workers) hasRoom(graph string) bool {
	limit, limited := w.r.graphLimits[graph]
	return w.running < w.r.concurrency && (!limited || w.byGraph[graph] < limit)
}

// wake has a worker of this process look at a thread, and reports whether one will. An
// urgent look needs no room, but then runs nothing.
func (w *workers) wake(id, graph string, urgent bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.stations[id]; p != nil {
		p.again = true
		nudge(p.orders)
		return true
	}
	if w.r.idle || w.r.engine != nil || w.draining || !w.r.mayHave(graph) {
		return false
	}
	room := w.hasRoom(graph)
	w.backlog = w.backlog || !room
	if !room && !urgent {
		return false
	}
	p := w.take(id, graph, room)
	go w.work(id, p)
	return room
}

// wakeForOther acts on another runner's notice. It goes through the poll unless it is
// urgent, so that two runners never pass a busy thread back and forth.
func (w *workers) wakeForOther(id, graph string, urgent bool) {
	if urgent {
		w.wake(id, graph, true)
		return
	}
	w.alert(id)
	nudge(w.kick)
}

// take is called with mu held.
func (w *workers) take(id, graph string, counted bool) *station {
	p := &station{graph: graph, counted: counted, orders: make(chan struct{}, 1)}
	w.stations[id] = p
	w.group.Add(1)
	if counted {
		w.running++
		w.byGraph[graph]++
	}
	return p
}

// leave frees p, and reports whether the thread was woken meanwhile.
func (w *workers) leave(id string, p *station, err error) (again bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.stations, id)
	if p.counted {
		w.running--
		w.byGraph[p.graph]--
		signalOn(&w.freed)
	}
	if err == nil {
		delete(w.troubled, id)
	} else {
		count := w.troubled[id].count + 1
		w.troubled[id] = trouble{count, time.Now().Add(troubleBackoff.After(count))}
	}
	if w.backlog {
		nudge(w.kick)
	}
	return p.again
}

// work is one of the runner's own workers.
func (w *workers) work(id string, p *station) {
	defer w.group.Done()
	if err := w.r.mayWork(w.ctx, id, p.graph); err != nil {
		w.leave(id, p, err) // It is some other runner's.
		return
	}
	due, err := visitThread(w.ctx, w.r, id, p, w.stop)
	switch {
	case errors.Is(err, checkpoint.ErrBusy):
		w.r.radio.sendWake(id, p.graph, false) // Its holder may have an order to take.
		err = nil
	case errors.Is(err, checkpoint.ErrNotFound) || w.ctx.Err() != nil:
		err = nil
	case err != nil:
		w.r.log.Warn("a thread could not be worked on, and will be tried again", "thread", id, "error", err)
	}
	again := w.leave(id, p, err)
	dueNow := !due.IsZero() && !due.After(time.Now())
	switch {
	case err == nil && (again || dueNow && p.counted):
		if !w.wake(id, p.graph, again) {
			w.r.radio.sendWake(id, p.graph, false)
		}
	case err != nil || !due.IsZero() && time.Until(due) < w.r.radio.interval():
		nudge(w.kick)
	}
}

// alert has the visit to a thread, if there is one, look for new orders.
func (w *workers) alert(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.stations[id]; p != nil {
		p.again = true
		nudge(p.orders)
	}
}

// poll finds the threads that are due, until the runner ends. It asks the store's index
// for just as many as there is room for, so its cost does not grow with sleeping threads.
func (w *workers) poll() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-w.kick:
		case <-w.stop:
			return
		}
		timer.Reset(time.Until(w.startDue()))
	}
}

// startDue starts work on what is due, and returns when to look again.
func (w *workers) startDue() time.Time {
	next := time.Now().Add(w.r.radio.interval())
	query := w.dueQuery(next)
	if w.r.find != nil {
		query.Graphs = nil
	} else if len(query.Graphs) == 0 {
		return next
	}
	threads, err := w.r.store.List(w.ctx, query)
	if err != nil && w.ctx.Err() == nil {
		w.r.log.Warn("due threads could not be listed", "error", err)
		return time.Now().Add(time.Second)
	}
	started := 0
	for _, t := range threads {
		at, visited := w.startTime(t)
		switch {
		case visited:
		case at.After(time.Now()):
			if at.Before(next) {
				next = at
			}
		case w.wake(t.ID, t.Graph, false):
			started++
		}
	}
	if len(threads) == query.Limit && started > 0 {
		return time.Now()
	}
	return next
}

func (w *workers) dueQuery(by time.Time) checkpoint.Query {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, t := range w.troubled {
		if time.Since(t.retry) > time.Minute { // Someone else has dealt with it.
			delete(w.troubled, id)
		}
	}
	graphs := slices.DeleteFunc(slices.Clone(w.r.names), func(name string) bool { return !w.hasRoom(name) })
	w.backlog = len(graphs) < len(w.r.names) || w.running >= w.r.concurrency
	return checkpoint.Query{DueBy: by, Graphs: graphs, Order: checkpoint.ByDue, Limit: min(w.r.concurrency-w.running, 256) + len(w.troubled) + 16}
}

func (w *workers) startTime(t checkpoint.Thread) (_ time.Time, visited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if retry := w.troubled[t.ID].retry; retry.After(t.Due) {
		return retry, w.stations[t.ID] != nil
	}
	return t.Due, w.stations[t.ID] != nil
}

// isolate gives a run that may be killing processes a turn in which no other such run
// starts here. It returns nil if another has its turn.
func (w *workers) isolate(turn time.Duration) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.suspect) {
		return nil
	}
	until := time.Now().Add(turn)
	w.suspect = until
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.suspect.Equal(until) {
			w.suspect = time.Time{}
		}
	}
}

// drain returns once every visit has ended. If ctx ends first, it cancels them.
func (w *workers) drain(ctx context.Context) error {
	w.mu.Lock()
	if !w.draining {
		w.draining = true
		close(w.stop)
	}
	w.mu.Unlock()
	inTime := context.AfterFunc(ctx, w.cancel)
	w.group.Wait()
	defer w.cancel()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}
