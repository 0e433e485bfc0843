package runner

import (
	"maps"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
)

// A poll finds the threads that are due, and wakes workers for them. It asks the store's
// index for just as many as there is room for, so its cost does not grow with sleeping threads.
type poll struct {
	*workers
	next    time.Time // when to look again
	errands time.Time // when to look again for what needs no room
}

// run polls until the runner drains.
func (p *poll) run() {
	for p.awaitNext() {
		p.forgetTroubles()
		p.next = time.Now().Add(p.r.radio.interval())
		for _, query := range p.queries() {
			p.start(query)
		}
	}
}

// awaitNext waits until it is time to look, and reports false if the runner drains.
func (p *poll) awaitNext() bool {
	select {
	case <-backoff.Elapsed(time.Until(p.next)):
	case <-p.kick:
	case <-p.stop:
		return false
	}
	return true
}

// queries returns the one for the graphs that have room. If some have none, it adds those for
// the threads that need none, which would otherwise stay behind all that wait.
func (p *poll) queries() (queries []checkpoint.Query) {
	p.mu.Lock()
	defer p.mu.Unlock()
	add := func(q checkpoint.Query, most int) {
		q.Order, q.Limit = checkpoint.ByDue, min(most, 256)+len(p.troubled)+16
		queries = append(queries, q)
	}
	room := p.r.concurrency - p.running
	free := slices.DeleteFunc(slices.Clone(p.r.graphs.names), func(name string) bool { return !p.hasRoom("", name) })
	p.backlog = len(free) < len(p.r.graphs.names) || room <= 0
	if room > 0 && (len(free) > 0 || p.r.find != nil) {
		add(checkpoint.Query{DueBy: p.next, Graphs: p.r.graphs.forQuery(free)}, room)
	}
	if !p.backlog {
		return queries
	}
	placeless := slices.Collect(maps.Keys(p.awaited))
	if time.Now().After(p.errands) { // With a backlog every worker that ends has the poll look.
		p.errands = time.Now().Add(fastPoll / 2)
		add(checkpoint.Query{DueBy: urgentDue(), Graphs: p.r.graphs.forQuery(p.r.graphs.names)}, 0)
		for _, name := range p.r.graphs.names {
			placeless = append(placeless, scheduleThread+name)
		}
	}
	if len(placeless) > 0 {
		add(checkpoint.Query{DueBy: p.next, IDs: placeless}, len(placeless))
	}
	return queries
}

// start wakes those of a query's threads whose time has come, and notes when the next one's does.
func (p *poll) start(query checkpoint.Query) {
	threads, err := p.r.store.List(p.ctx, query)
	if err != nil && p.ctx.Err() == nil {
		p.r.log.Warn("due threads could not be listed", "error", err)
		p.next = time.Now().Add(time.Second)
	}
	progressed := false
	for _, t := range threads {
		at, visited := p.startTime(t)
		switch {
		case visited:
		case at.After(time.Now()):
			p.lookBy(at)
		default:
			woken := p.wake(t.ID, t.Graph, !t.Due.After(urgentDue()))
			progressed = progressed || woken
		}
	}
	if len(threads) == query.Limit && progressed {
		p.lookBy(time.Now())
	}
}

func (p *poll) lookBy(at time.Time) {
	if at.Before(p.next) {
		p.next = at
	}
}

func (p *poll) startTime(t checkpoint.Thread) (_ time.Time, visited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if retry := p.troubled[t.ID].retry; retry.After(t.Due) {
		return retry, p.stations[t.ID] != nil
	}
	return t.Due, p.stations[t.ID] != nil
}
