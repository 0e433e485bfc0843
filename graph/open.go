package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
)

// A head is a thread as it now stands. Whoever changes it queues the same change
// for the store.
type head struct {
	id      string
	graph   string
	status  checkpoint.Status
	last    *record.Checkpoint // nil if it has never had input
	work    *record.Work
	schemas map[uint64][]byte

	// The state at last, once a graph has decoded it.
	decoded bool
	state   channel.Snapshot
	gauge   record.Gauge
	stale   bool // it was stored with other channels or types, so store it whole

	owner string // the lease under which it was cached
}

func loadHead(ctx context.Context, store checkpoint.Store, id string) (*head, checkpoint.Thread, error) {
	loaded, err := session.LoadHead(ctx, store, id)
	if err != nil {
		return nil, checkpoint.Thread{}, err
	}
	h := &head{id: id, graph: loaded.Thread.Graph, status: loaded.Thread.Status, last: loaded.Last, work: loaded.Work}
	for _, r := range loaded.Schemas {
		var text record.Blob
		if err := record.Decode(r, &text); err != nil {
			return nil, loaded.Thread, err
		}
		put(&h.schemas, uint64(record.Number(r.Key[len(record.Schemas):])), []byte(text))
	}
	return h, loaded.Thread, nil
}

// An openThread is a head whose lease is held.
type openThread struct {
	*session.Session
	*head
	store             checkpoint.Store
	run, branch, salt int64 // those of last, for tasks to read while it moves on

	cache *cache

	// By interrupt ID, and guarded by run.mu.
	replies map[string]*record.Reply // those given to this call
	taken   map[string]bool          // false if a task refused the answer, and none took it
}

func (s *StoredThread) acquire(ctx context.Context, create bool, failed func(error)) (*session.Session, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	for waited := time.Duration(0); ; {
		held, err := session.Open(ctx, s.store, s.id, s.lease, create, failed)
		switch {
		case errors.Is(err, checkpoint.ErrNotFound):
			return nil, s.fail(fmt.Errorf("%w; a thread begins with Invoke", err))
		case !errors.Is(err, checkpoint.ErrBusy):
			return held, s.fail(err)
		case waited >= s.busyWait:
			return nil, s.fail(fmt.Errorf("%w: another call is running it, or its runner died within the last %v; try again, or give graph.WithBusyWait", err, s.lease))
		}
		pause := min(waited/4+5*time.Millisecond, 250*time.Millisecond, s.busyWait-waited)
		select {
		case <-time.After(pause):
			waited += pause
		case <-ctx.Done():
			return nil, s.fail(withCause(ctx, err))
		}
	}
}

// open takes the thread's lease and finds its head, which may be in the cache.
func (s *StoredThread) open(ctx context.Context, create bool, known *cache, failed func(error)) (*openThread, error) {
	held, err := s.acquire(ctx, create, failed)
	if err != nil {
		return nil, err
	}
	t := &openThread{Session: held, store: s.store, cache: known}
	if held.Previous == "" {
		t.head = &head{id: s.id, work: &record.Work{Key: record.Pending}}
	} else if t.head = known.take(held.Previous); t.head == nil {
		t.head, _, err = loadHead(ctx, s.store, s.id)
	}
	if err == nil && t.last == nil && !create {
		err = checkpoint.ErrNotFound
	}
	if err != nil {
		_ = held.Close() // nothing was written, and the lease runs out by itself
		return nil, s.fail(err)
	}
	if held.Graph = t.graph; t.last != nil {
		t.run, t.branch, t.salt = t.last.Run, t.last.Branch, t.last.Salt
	}
	return t, nil
}

func (t *openThread) setStatus(status checkpoint.Status) {
	if t.status != status || t.graph != t.Graph {
		t.status, t.graph = status, t.Graph
		t.Queue(status)
	}
}

// hold runs use with the thread open and the root frame at its head. A refusal
// leaves the thread as it was. An error from the store outranks either.
func (r *run) hold(ctx context.Context, s *StoredThread, create bool, use func() (refusal, outcome error)) error {
	g := r.root.g
	t, err := s.open(ctx, create, g.cache, r.abort)
	if err != nil {
		return err
	}
	defer t.Close()
	r.thread, t.Graph = t, cmp.Or(g.name, t.graph)
	var outcome error
	refusal := r.root.restore(ctx, t.store, t.head)
	if refusal == nil {
		refusal, outcome = use()
	}
	if err := t.Close(); err != nil {
		return s.fail(err)
	}
	if refusal != nil {
		return s.fail(refusal)
	}
	t.owner = t.Lease.Owner
	g.cache.keep(t.head)
	return outcome
}

// append makes c the thread's latest checkpoint, and queues it with ops.
func (t *openThread) append(c *record.Checkpoint, status checkpoint.Status, ops []checkpoint.Op) session.Ticket {
	if c.Time = time.Now().UnixMicro(); c.Whole {
		c.Base = c.ID
	}
	op := c.Put()
	t.gauge.Add(c, len(op.Value))
	if c.Finished() {
		status = checkpoint.Done
	}
	if t.last = c; status == t.status && c.Kind == record.Step {
		status = ""
	} else {
		t.status, t.graph = status, t.Graph
	}
	return t.Queue(status, append(ops, op)...)
}

// check refuses a thread that no store could hold.
func (s *StoredThread) check() error {
	if s.store == nil {
		return fmt.Errorf("%w: thread %q has no store; compile the graph with graph.WithCheckpointer", ErrNoThread, s.id)
	}
	if !validName(s.id) || len(s.id) > checkpoint.MaxThreadID {
		return fmt.Errorf("%w: a thread's ID must be text of 1 to %d bytes with no NUL, not %.40q", ErrInvalid, checkpoint.MaxThreadID, s.id)
	}
	return nil
}

func (s *StoredThread) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("thread %q: %w", s.id, err)
}
