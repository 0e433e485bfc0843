package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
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

	awaited   map[string]int // for each thread, how many of this process's nodes wait for it
	lenders   int            // how many of the running have such a node
	lendersOf map[string]int // the same, by graph
}

// A station is a worker's place at one thread.
type station struct {
	graph   string
	counted bool          // it may run the thread, and is not just taking its orders
	again   bool          // something has come since its visit began
	orders  chan struct{} // tells the visit so
	waits   int           // how many of its run's nodes wait for other runs
	lends   bool          // it is one of the workers' lenders
	freed   bool          // its visit has ended, though a goroutine of a node may still wait
}

// A trouble is a thread whose last visits failed.
type trouble struct {
	count int
	retry time.Time
	cause error
}

var troubleBackoff = backoff.Policy{First: 100 * time.Millisecond, Most: 5 * time.Second}

func newWorkers(r *Runner) *workers {
	w := &workers{r: r, stop: make(chan struct{}), kick: make(chan struct{}, 1),
		stations: map[string]*station{}, byGraph: map[string]int{}, troubled: map[string]trouble{}, awaited: map[string]int{}, lendersOf: map[string]int{}}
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

// hasRoom reports whether a thread of that graph may start. It is called with mu held.
func (w *workers) hasRoom(id, graph string) bool {
	running, ofGraph := w.running, w.byGraph[graph]
	if w.awaited[id] > 0 {
		running, ofGraph = running-w.lenders, ofGraph-w.lendersOf[graph]
	}
	limit, limited := w.r.graphLimits[graph]
	return running < w.r.concurrency && (!limited || ofGraph < limit)
}

// lend gives the place of ctx's run, if that is one of this process's, to the threads that
// nodes wait for. Otherwise those that wait could take every place, and wait for ever.
func (w *workers) lend(ctx context.Context, id string) (takeBack func()) {
	if From(ctx) != w.r {
		return func() {}
	}
	run, _ := Current(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	lender := cmp.Or(w.stations[run.Thread], &station{}) // A context may outlive its run.
	w.countWait(lender, id, 1)
	signalOn(&w.freed)
	if w.backlog {
		nudge(w.kick)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.countWait(lender, id, -1)
	}
}

func (w *workers) countWait(lender *station, id string, change int) {
	w.awaited[id] += change
	if w.awaited[id] == 0 {
		delete(w.awaited, id)
	}
	lender.waits += change
	w.setLending(lender)
}

// setLending counts p among the lenders for just as long as it has a place, and waits.
func (w *workers) setLending(p *station) {
	lends := p.counted && p.waits > 0 && !p.freed
	change := 0
	switch {
	case lends && !p.lends:
		change = 1
	case !lends && p.lends:
		change = -1
	}
	p.lends = lends
	w.lenders += change
	w.lendersOf[p.graph] += change
}

// wake has a worker of this process look at a thread, and reports whether one will. An
// urgent look needs no room, but then runs nothing. Nor does firing schedules.
func (w *workers) wake(id, graph string, urgent bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.stations[id]; p != nil {
		p.again = true
		nudge(p.orders)
		return true
	}
	if w.r.idle || w.r.engine != nil || w.draining || !w.r.graphs.mayHave(graph) {
		return false
	}
	room := w.hasRoom(id, graph)
	w.backlog = w.backlog || !room
	if !room && !urgent && !strings.HasPrefix(id, scheduleThread) {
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

// freeStation frees p, and reports whether the thread was woken meanwhile.
func (w *workers) freeStation(id string, p *station, err error) (again bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.stations, id)
	p.freed = true
	w.setLending(p)
	if p.counted {
		w.running--
		w.byGraph[p.graph]--
		signalOn(&w.freed)
	}
	if err == nil {
		delete(w.troubled, id)
	} else {
		count := w.troubled[id].count + 1
		w.troubled[id] = trouble{count, time.Now().Add(troubleBackoff.After(count)), err}
	}
	if w.backlog {
		nudge(w.kick)
	}
	return p.again
}

// troubleWith returns why this process's last visit to a thread failed, or nil if it did not.
func (w *workers) troubleWith(id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.troubled[id].cause
}

// forgetTroubles drops those that someone else must have dealt with.
func (w *workers) forgetTroubles() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.troubled, func(_ string, t trouble) bool { return time.Since(t.retry) > time.Minute })
}

// work is one of the runner's own workers.
func (w *workers) work(id string, p *station) {
	defer w.group.Done()
	if err := mayWork(w.ctx, w.r, id, p.graph); err != nil {
		anothers := errors.Is(err, errFiltered) || errors.Is(err, ErrUnknownGraph) || errors.Is(err, checkpoint.ErrNotFound)
		if !anothers && w.ctx.Err() == nil {
			w.r.log.Warn("a thread's graph could not be found, and will be looked for again", "thread", id, "error", err)
		}
		w.freeStation(id, p, err)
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
	again := w.freeStation(id, p, err)
	dueNow := !due.IsZero() && !due.After(time.Now())
	switch {
	case err == nil && (again || dueNow && p.counted):
		woken := w.wake(id, p.graph, again)
		if !woken {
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

// cutOffWaiters cancels the runs once all that are left wait for other runs, which a
// runner that drains will not finish.
func (w *workers) cutOffWaiters() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.running > w.lenders {
		freed := waitOn(&w.freed)
		w.mu.Unlock()
		<-freed
		w.mu.Lock()
	}
	if w.running > 0 {
		w.cancel()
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
	w.cutOffWaiters()
	w.group.Wait()
	defer w.cancel()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}
