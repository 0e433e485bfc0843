package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"
)

var errClosed = errors.New("the store is closed")

// A writer commits changes in groups. It has no goroutine: callers queue their
// changes, and whichever gets the turn commits the whole queue in one
// transaction, and so with one fsync.
type writer struct {
	mu    sync.Mutex
	queue []*change

	turn     chan struct{} // holding its one slot guards the fields below
	conn     *sql.Conn     // nil once closed
	sql      writeStatements
	prepared []*sql.Stmt
	// Values of PRAGMA synchronous: the store's own, and the connection's just now.
	durable, synchronous string
	lastShared           time.Time // when a group of several changes was last committed
}

// A change is one call's work.
type change struct {
	apply  func(*writeStatements) error // runs again if its group is rolled back
	atomic bool                         // apply is one statement, so alone it needs no transaction
	lazy   bool                         // it may reach the disk with a later change
	done   chan error
}

func newWriter(ctx context.Context, db *sql.DB, synchronous string) (*writer, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{turn: make(chan struct{}, 1), conn: conn, durable: synchronous, synchronous: synchronous}
	p := preparer{on: conn.PrepareContext}
	w.sql.prepare(ctx, &p)
	w.prepared = p.made
	if p.err != nil {
		return nil, errors.Join(p.err, w.close())
	}
	return w, nil
}

// do returns once c is durable, or has failed. A change can be cancelled only
// while it is queued, so a context's error means that nothing was written.
func (w *writer) do(ctx context.Context, c *change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start := time.Now()
	c.done = make(chan error, 1)
	w.mu.Lock()
	w.queue = append(w.queue, c)
	w.mu.Unlock()

	var err error
	select {
	case err = <-c.done:
		return err
	case <-ctx.Done():
		err = ctx.Err()
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		if len(c.done) == 0 {
			w.awaitCompany()
			err = whileBusySince(ctx, start, w.flush)
		}
	}
	if err != nil && w.withdraw(c) {
		return err
	}
	return <-c.done
}

// awaitCompany lets the callers of the last group queue their next changes, if they have only
// just been answered. The first of them to come back would otherwise commit alone.
func (w *writer) awaitCompany() {
	if time.Since(w.lastShared) < time.Millisecond {
		runtime.Gosched()
	}
}

// withdraw takes c off the queue, unless a group has already taken it.
func (w *writer) withdraw(c *change) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.Index(w.queue, c)
	if i >= 0 {
		w.queue = slices.Delete(w.queue, i, i+1)
	}
	return i >= 0
}

// flush settles the changes that are queued. If it fails, they are all still queued.
func (w *writer) flush() error {
	if w.conn == nil {
		return errClosed
	}
	w.mu.Lock()
	var only *change // if there is one it is the caller's own, so no one else withdraws it
	if len(w.queue) == 1 {
		only = w.queue[0]
	}
	lazy := !slices.ContainsFunc(w.queue, needsSync)
	w.mu.Unlock()
	if err := w.setSynchronous(lazy); err != nil {
		return err
	}

	if only != nil && only.atomic {
		err := only.apply(&w.sql)
		if isBusy(err) {
			return err
		}
		w.withdraw(only)
		only.done <- err
		return nil
	}
	if err := exec(w.sql.begin); err != nil {
		return err
	}
	group := w.take(lazy)
	w.settle(group)
	if len(group) > 1 {
		w.lastShared = time.Now()
	}
	return nil
}

func needsSync(c *change) bool { return !c.lazy }

// take empties the queue. A lazy transaction stops short of a change that needs
// an fsync, which came after flush looked, and whose caller will take a turn.
func (w *writer) take(lazy bool) []*change {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := slices.IndexFunc(w.queue, needsSync)
	if !lazy || n < 0 {
		n = len(w.queue)
	}
	group := w.queue[:n]
	w.queue = slices.Clone(w.queue[n:])
	return group
}

// setSynchronous says whether the next transaction waits for the disk. The log is
// one file, so the next fsync by any process covers those that did not.
func (w *writer) setSynchronous(lazy bool) error {
	want := w.durable
	if lazy {
		want = "NORMAL"
	}
	if want == w.synchronous {
		return nil
	}
	// A pragma acts when it is compiled, so it cannot be prepared.
	if _, err := w.conn.ExecContext(context.Background(), `PRAGMA synchronous = `+want); err != nil {
		return err
	}
	w.synchronous = want
	return nil
}

// settle applies the group in the open transaction, and answers each caller.
func (w *writer) settle(group []*change) {
	results := make([]error, len(group))
	err := w.attempt(group, results)
	for i, c := range group {
		switch {
		case err == nil:
			c.done <- results[i]
		case len(group) == 1:
			c.done <- err
		default:
			// One change may be to blame, such as one too big for the disk, so
			// each tries again alone.
			if err := whileBusy(context.Background(), func() error { return exec(w.sql.begin) }); err != nil {
				for _, c := range group[i:] {
					c.done <- err
				}
				return
			}
			w.settle(group[i : i+1])
		}
	}
}

// attempt ends the open transaction, with all of the group in it or none.
func (w *writer) attempt(group []*change, results []error) (err error) {
	defer func() {
		if err != nil {
			_ = exec(w.sql.rollback) // SQLite may have done so already
		}
	}()
	for i, c := range group {
		results[i] = c.apply(&w.sql)
		if results[i] != nil && !refused(results[i]) {
			return results[i]
		}
	}
	return exec(w.sql.commit)
}

func (w *writer) close() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	if w.conn == nil {
		return nil
	}
	var err error
	for _, stmt := range w.prepared {
		err = errors.Join(err, stmt.Close())
	}
	err = errors.Join(err, w.conn.Close())
	w.conn = nil
	return err
}
