// Package thread owns a stored thread. A [Thread] is one that is open: it holds
// the lease, the tree of unfinished [Work], the replies and the journal, behind one
// lock. Every change that it makes in memory it also queues for the store, in the
// same order, so the two never disagree.
//
// It knows records, and nothing of nodes or Go types. A [Reader], a [History] and
// [Load] read a thread without opening it, and [PostAnswers] writes to its inbox.
package thread

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
)

// DefaultLease is how long a dead runner keeps its thread busy.
const DefaultLease = 6 * time.Second

// A Ticket stands for all that has been queued up to some point: see [Thread.Wait].
type Ticket = session.Ticket

// A Thread is safe for concurrent use, but for the methods that say otherwise.
type Thread struct {
	*Head
	Journal Journal
	Inbox   Inbox
	Graph   string // the name that is stored with each status

	store   checkpoint.Store
	session *session.Session // nil if nothing is stored
	cache   *Cache
	current bool // it has been released, and its head is just what the store holds

	mu sync.Mutex // guards the head, and keeps the queue in the order of its changes
}

// Options say how to open a thread.
type Options struct {
	Lease    time.Duration
	BusyWait time.Duration // how long to wait for another holder
	Create   bool          // the thread need not exist, nor have had input
	Unbegun  bool          // it must exist, but need not have had input
	Cache    *Cache
	// Also, if set, reads a host's own records once the thread is held, with the head's if it can.
	Also *Reading
}

// A Reading is some ranges of a thread, and what was found in them.
type Reading struct {
	Ranges []checkpoint.Range
	Info   checkpoint.Thread
	Found  [][]checkpoint.Record
}

func newThread(h *Head) *Thread {
	t := &Thread{Head: h}
	t.Journal.thread, t.Inbox.thread = t, t
	return t
}

// Unstored returns a thread that keeps its work and journal only in memory. Its ID
// is random, so that its tasks' keys are like no others.
func Unstored() *Thread {
	t := newThread(newHead(rand.Text()))
	t.journal.complete = true
	return t
}

// View returns a thread that shows a loaded head, and stores nothing.
func View(store checkpoint.Store, h *Head) *Thread {
	t := newThread(h)
	t.store = store
	return t
}

// Open takes a thread's lease, and finds its head in the cache or the store.
func Open(ctx context.Context, store checkpoint.Store, id string, o Options) (*Thread, error) {
	held, err := acquire(ctx, store, id, o)
	if err != nil {
		return nil, err
	}
	t := newThread(o.Cache.take(held.Previous))
	t.store, t.session, t.cache = store, held, o.Cache
	held.Guard = &t.mu
	also := cmp.Or(o.Also, &Reading{})
	switch {
	case t.Head != nil:
		t.mail.fresh, t.mail.taken = false, false
	case held.Previous == "":
		t.Head = newHead(id)
		t.mail.fresh = true
	default:
		t.Head = newHead(id)
		also.Found, err = t.load(ctx, t.Reader(), also.Ranges...)
		also.Info = t.Info
	}
	if err == nil && len(also.Found) < len(also.Ranges) {
		also.Info, also.Found, err = t.Reader().Read(ctx, also.Ranges...)
	}
	if err == nil && t.Root.Last == nil && !o.Create && !o.Unbegun {
		err = checkpoint.ErrNotFound
	}
	if err != nil {
		_ = held.Close() // Nothing was written, and the lease runs out by itself.
		return nil, err
	}
	t.Graph = t.Info.Graph
	return t, nil
}

// acquire is the one place that waits for a busy thread.
func acquire(ctx context.Context, store checkpoint.Store, id string, o Options) (*session.Session, error) {
	left := o.BusyWait
	for tries := 1; ; tries++ {
		held, err := session.Open(ctx, store, id, o.Lease, o.Create, nil)
		switch {
		case errors.Is(err, checkpoint.ErrNotFound):
			return nil, fmt.Errorf("%w; a thread begins with Invoke", err)
		case !errors.Is(err, checkpoint.ErrBusy):
			return held, err
		case left <= 0:
			return nil, fmt.Errorf("%w: another call is running it, or its runner died within the last %v; try again, or give graph.WithBusyWait", err, o.Lease)
		}
		pause := min(backoff.Busy.After(tries), left)
		left -= pause
		if !backoff.Sleep(ctx, pause) {
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// Delete removes a thread without reading it, so that a damaged one can go too.
func Delete(ctx context.Context, store checkpoint.Store, id string, o Options) error {
	held, err := acquire(ctx, store, id, o)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := held.Delete(ctx); err != nil {
		return fmt.Errorf("deleting it: %w", err)
	}
	return nil
}

// Session returns the thread's hold on the store, or nil if it is [Unstored].
func (t *Thread) Session() *session.Session { return t.session }

// Reader returns a reader whose calls end with their context.
func (t *Thread) Reader() Reader { return Reader{t.store, t.Info.ID, t.notePiece} }

// taskReader returns a reader whose calls outlast a task's cancellation, and whose
// failures end the run.
func (t *Thread) taskReader() Reader { return Reader{t.session, t.Info.ID, t.notePiece} }

func (t *Thread) notePiece(digest record.Digest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	set(&t.pieces, digest, true)
}

// Queue adds ops to the next commit. It is for records that lie outside the head.
func (t *Thread) Queue(ops ...checkpoint.Op) Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue(ops...)
}

// queue is called with mu held.
func (t *Thread) queue(ops ...checkpoint.Op) Ticket {
	if t.session == nil {
		return 0
	}
	if !slices.ContainsFunc(ops, worthCutting) {
		return t.session.Queue(ops...)
	}
	var all []checkpoint.Op
	if t.secret == nil {
		t.secret = []byte(rand.Text())
		all = append(all, record.PutBlob(record.Pending+secretTag, t.secret))
	}
	keep := func(digest record.Digest, data []byte) {
		if !t.pieces[digest] {
			set(&t.pieces, digest, true)
			all = append(all, record.PutBlob(record.PieceKey(digest), data))
		}
	}
	for _, op := range ops {
		if worthCutting(op) {
			op = record.CutUp(op, t.secret, keep)
		}
		all = append(all, op)
	}
	return t.session.Queue(all...)
}

// worthCutting leaves out the tree of work, whose pieces would outlast it.
func worthCutting(op checkpoint.Op) bool {
	return len(op.Value) >= record.Large && !strings.HasPrefix(op.Key, record.Pending) && !strings.HasPrefix(op.Key, record.Hosted)
}

// Wait returns once the ticket's changes are durable.
func (t *Thread) Wait(ticket Ticket) error {
	if t.session == nil {
		return nil
	}
	return t.session.Wait(ticket)
}

// Flush returns once all changes so far are durable.
func (t *Thread) Flush() error { return t.Wait(t.Queue()) }

// SetStatus changes the thread's status.
func (t *Thread) SetStatus(status checkpoint.Status) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Info.Status != status || t.Info.Graph != t.Graph {
		t.setStatus(status)
	}
}

func (t *Thread) setStatus(status checkpoint.Status) {
	t.Info.Status, t.Info.Graph = status, t.Graph
	t.session.Amend(func(b *checkpoint.Batch) {
		b.Status, b.Graph = status, t.Graph
		if status == checkpoint.Running { // It is found again if its runner dies.
			b.Schedule, b.Due, b.Seen = true, time.Now(), t.mail.seen
		}
	})
}

// Schedule says when the thread next needs a runner, or never if due is zero. Posts
// beyond the first seen keep it due.
func (t *Thread) Schedule(due time.Time, seen int64) {
	t.session.Amend(func(b *checkpoint.Batch) { b.Schedule, b.Due, b.Seen = true, due, seen })
}

// Schema returns the stored text of a type's schema, or nil.
func (t *Thread) Schema(hash uint64) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.schemas[hash]
}

// AddSchemas stores those of the types that the thread has not yet described.
func (t *Thread) AddSchemas(types []*codec.Type) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, typ := range types {
		if t.schemas[typ.Hash] == nil {
			set(&t.schemas, typ.Hash, typ.Text)
			t.queue(record.PutBlob(record.Numbered(record.Schemas, int64(typ.Hash)), typ.Text))
		}
	}
}

// Reload takes back every change that has not been committed. No task may be running.
func (t *Thread) Reload(ctx context.Context) error {
	t.session.Discard()
	t.Head = newHead(t.Info.ID)
	t.Inbox.uses = nil
	_, err := t.load(ctx, t.Reader())
	if err != nil {
		t.session.Fail(err)
	}
	return err
}

// Delete removes the thread, and ends the hold on it.
func (t *Thread) Delete(ctx context.Context) error {
	return t.session.Delete(ctx)
}

// Release commits what is queued and gives up the lease. It returns the first error from
// the store, if there has been one. The head can still be read, until [Thread.HandOver].
func (t *Thread) Release() error {
	err := t.session.Close()
	t.current = err == nil && t.Root.Last != nil
	return err
}

// HandOver leaves the head of a thread that has been released to the cache. Another call
// may take it at once, so it must not be touched again.
func (t *Thread) HandOver() {
	if t.current {
		t.current = false
		t.cache.keep(t.session.Lease.Owner, t.Head)
	}
}

// Close is Release and then HandOver.
func (t *Thread) Close() error {
	defer t.HandOver()
	return t.Release()
}

// Abandon gives up the lease, and drops what has not been committed. After
// [Thread.Release] it does nothing.
func (t *Thread) Abandon() error {
	t.session.Discard()
	return t.session.Close()
}

// Held is a graph setting. It has a graph's thread use one that its host has opened,
// and leave it open, so that the host's own records share the graph's commits.
type Held struct {
	*Thread
	// KeepBreakpoints is for a resume that no person has asked for.
	KeepBreakpoints bool
	// Accepted is set by the graph once the call's input or resume is stored. An error
	// before that is a refusal, after which the host must reload the thread.
	Accepted bool
}
