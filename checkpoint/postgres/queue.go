package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// groupWeight bounds a group: about 250 usual steps, and a few milliseconds.
	groupWeight = 1 << 20
	// stall is how long a group may keep its lane. One that takes longer may be on
	// a dead connection, so it goes on without holding up those behind it.
	stall = time.Second
)

// A call is a read or a write that can share a round trip with others.
type call interface {
	weight() int  // estimates the server's work, in bytes
	urgent() bool // it goes ahead of others
}

// A queue gathers calls into groups. It has a few lanes, each of which carries one
// group at a time. A call that finds a free lane goes at once, on its caller's
// goroutine. The others wait, and go together when a lane comes free. So no call
// waits for company, and an idle queue has no goroutine.
type queue[C call] struct {
	store  *Store
	borrow func(context.Context, func(*pgx.Conn) error) error // gets a connection
	send   func(context.Context, *pgx.Conn, []C) error
	// linger is how long a caller who gives up still waits for a call that is on its way.
	// Were a writer to go on at once, its next write might overtake this one.
	linger time.Duration

	mu             sync.Mutex // guards these, and the tickets and groups
	freeLanes      int        // 0 while any call waits
	urgent, others []*ticket[C]
}

// A ticket is a call's place in the queue.
type ticket[C call] struct {
	call      C
	done      chan error
	group     *group[C] // once it is in one
	withdrawn bool
}

// A group is the tickets of one transaction.
type group[C call] struct {
	tickets []*ticket[C]
	waiting int // callers who have not given up
	cancel  context.CancelFunc
}

// writeLanes leaves half of the pool for reads. Two lanes let the server work on one
// group while another waits for the disk, and many would make the groups small.
func writeLanes(pool *pgxpool.Pool) int { return min(max(int(pool.Config().MaxConns)/2, 1), 8) }

// readLanes is fewer, since reads wait for no disk.
func readLanes(pool *pgxpool.Pool) int { return max(writeLanes(pool)/2, 1) }

// do makes one attempt at the call. If it returns with ctx ended, another
// goroutine may still have c.
func (q *queue[C]) do(ctx context.Context, c C) (err error) {
	t := q.join(c)
	if t == nil {
		q.inLane(func() {
			err = q.borrow(ctx, func(conn *pgx.Conn) error { return q.send(ctx, conn, []C{c}) })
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
	select {
	case err := <-t.done:
		return err
	case <-time.After(q.linger):
		q.abandon(t.group)
		return ctx.Err()
	}
}

// join queues the call, or takes a free lane for it and returns nil.
func (q *queue[C]) join(c C) *ticket[C] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.freeLanes > 0 {
		q.freeLanes--
		return nil
	}
	t := &ticket[C]{call: c, done: make(chan error, 1)}
	if c.urgent() {
		q.urgent = append(q.urgent, t)
	} else {
		q.others = append(q.others, t)
	}
	return t
}

// withdraw gives up the ticket, unless a group has taken it.
func (q *queue[C]) withdraw(t *ticket[C]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.withdrawn = t.group == nil
	return t.withdrawn
}

// abandon ends the group's attempt once no one waits for it.
func (q *queue[C]) abandon(g *group[C]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	g.waiting--
	if g.waiting == 0 {
		g.cancel()
	}
}

// inLane calls f in a lane that the caller has, and passes the lane on.
func (q *queue[C]) inLane(f func()) {
	stalled := time.AfterFunc(stall, q.passLane)
	f()
	if stalled.Stop() {
		q.passLane()
	}
}

func (q *queue[C]) passLane() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.urgent)+len(q.others) == 0 {
		q.freeLanes++
		return
	}
	go q.inLane(q.sendGroup)
}

// sendGroup sends the calls that are next, and answers their callers. It takes
// them only when it has a connection, so that until then they can be withdrawn.
func (q *queue[C]) sendGroup() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	connecting, stop := context.WithTimeout(q.store.life, q.store.patience)
	defer stop()
	var g *group[C]
	err := q.borrow(connecting, func(conn *pgx.Conn) error {
		g = q.take(cancel)
		if len(g.tickets) == 0 {
			return nil
		}
		calls := make([]C, len(g.tickets))
		for i, t := range g.tickets {
			calls[i] = t.call
		}
		return q.send(ctx, conn, calls)
	})
	if g == nil { // there is no connection, which those who are next must hear
		g = q.take(cancel)
	}
	for _, t := range g.tickets {
		t.done <- err
	}
}

// take makes a group of the tickets that are next.
func (q *queue[C]) take(cancel context.CancelFunc) *group[C] {
	q.mu.Lock()
	defer q.mu.Unlock()
	g, weight := &group[C]{cancel: cancel}, 0
	for _, line := range []*[]*ticket[C]{&q.urgent, &q.others} {
		for len(*line) > 0 && weight < groupWeight {
			t := (*line)[0]
			(*line)[0] = nil // the array outlives this ticket
			*line = (*line)[1:]
			if !t.withdrawn {
				t.group = g
				g.tickets = append(g.tickets, t)
				weight += t.call.weight()
			}
		}
	}
	g.waiting = len(g.tickets)
	return g
}
