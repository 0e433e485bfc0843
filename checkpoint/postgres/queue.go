package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// groupWeight bounds a group: about 250 usual steps, and a few milliseconds.
	groupWeight = 1 << 20
	// stall is how long a group may keep its lane. One that takes longer may be on
	// a dead connection, so it goes on without holding up those behind it.
	stall = time.Second
)

// A queue gathers writes into groups. It has a few lanes, each of which carries one
// group at a time. A write that finds a free lane goes at once, on its caller's
// goroutine. The others wait, and go together when a lane comes free. So no write
// waits for company, and an idle queue has no goroutine.
type queue struct {
	store *Store

	mu               sync.Mutex // guards these, and the tickets and groups
	freeLanes        int        // 0 while any write waits
	renewals, others []*ticket
}

// A ticket is a write's place in the queue.
type ticket struct {
	write     *write
	done      chan error
	group     *group // once it is in one
	withdrawn bool
}

// A group is the tickets of one transaction.
type group struct {
	tickets []*ticket
	waiting int // callers who have not given up
	cancel  context.CancelFunc
}

// newQueue leaves half of the pool for reads. Two lanes let the server work on one
// group while another waits for the disk, and many would make the groups small.
func newQueue(s *Store, connections int) *queue {
	return &queue{store: s, freeLanes: min(max(connections/2, 1), 8)}
}

// do makes one attempt at the write. If it returns with ctx ended, another
// goroutine may still have w.
func (q *queue) do(ctx context.Context, w *write) (err error) {
	t := q.join(w)
	if t == nil {
		q.inLane(func() {
			err = q.store.promptly(ctx, func(conn *pgx.Conn) error { return q.store.send(ctx, conn, []*write{w}) })
		})
		return err
	}
	select {
	case err := <-t.done:
		return err
	case <-ctx.Done():
	}
	if q.withdraw(t) {
		return ctx.Err()
	}
	// The write is on its way. Were the caller to go on now, its next write might
	// overtake this one.
	select {
	case err := <-t.done:
		return err
	case <-time.After(stall):
		q.abandon(t.group)
		return ctx.Err()
	}
}

// join queues the write, or takes a free lane for it and returns nil.
func (q *queue) join(w *write) *ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.freeLanes > 0 {
		q.freeLanes--
		return nil
	}
	t := &ticket{write: w, done: make(chan error, 1)}
	if w.renews {
		q.renewals = append(q.renewals, t)
	} else {
		q.others = append(q.others, t)
	}
	return t
}

// withdraw gives up the ticket, unless a group has taken it.
func (q *queue) withdraw(t *ticket) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.withdrawn = t.group == nil
	return t.withdrawn
}

// abandon ends the group's attempt once no one waits for it.
func (q *queue) abandon(g *group) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g.waiting--
	if g.waiting == 0 {
		g.cancel()
	}
}

// inLane calls f in a lane that the caller has, and passes the lane on.
func (q *queue) inLane(f func()) {
	stalled := time.AfterFunc(stall, q.passLane)
	f()
	if stalled.Stop() {
		q.passLane()
	}
}

func (q *queue) passLane() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.renewals)+len(q.others) == 0 {
		q.freeLanes++
		return
	}
	go q.inLane(q.sendGroup)
}

// sendGroup sends the writes that are next, and answers their callers. It takes
// them only when it has a connection, so that until then they can be withdrawn.
func (q *queue) sendGroup() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	connecting, stop := context.WithTimeout(q.store.life, q.store.patience)
	defer stop()
	var g *group
	err := q.store.promptly(connecting, func(conn *pgx.Conn) error {
		g = q.take(cancel)
		if len(g.tickets) == 0 {
			return nil
		}
		writes := make([]*write, len(g.tickets))
		for i, t := range g.tickets {
			writes[i] = t.write
		}
		return q.store.send(ctx, conn, writes)
	})
	if g == nil { // there is no connection, which those who are next must hear
		g = q.take(cancel)
	}
	for _, t := range g.tickets {
		t.done <- err
	}
}

// take makes a group of the tickets that are next.
func (q *queue) take(cancel context.CancelFunc) *group {
	q.mu.Lock()
	defer q.mu.Unlock()
	g, weight := &group{cancel: cancel}, 0
	for _, line := range []*[]*ticket{&q.renewals, &q.others} {
		for len(*line) > 0 && weight < groupWeight {
			t := (*line)[0]
			(*line)[0] = nil // the array outlives this ticket
			*line = (*line)[1:]
			if !t.withdrawn {
				t.group = g
				g.tickets = append(g.tickets, t)
				weight += t.write.weight()
			}
		}
	}
	g.waiting = len(g.tickets)
	return g
}
