// Package session is one runner's hold on one thread. It keeps the lease alive,
// and joins the writes of concurrent tasks into few commits.
package session

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// ErrClosed is the error for a write after the session has ended.
var ErrClosed = errors.New("the run has ended")

var errPanicked = errors.New("the store panicked")

// A Session is safe for concurrent use. Its first failure is final: no later
// write is attempted, so the store always holds a prefix of what was queued.
type Session struct {
	Lease    checkpoint.Lease
	Previous string // the owner before this one
	// Guard, if set before the first write, is taken to begin a commit. So all that is
	// queued while it is held goes in the same commit. Its holder must not Wait.
	Guard sync.Locker
	// Rider, if set before the first write, returns more ops for each commit. It is told
	// whether the commit is one put, for which stores have a quick way that more would spoil.
	Rider func(isPut bool) []checkpoint.Op

	store  checkpoint.Store
	caller context.Context
	ctx    context.Context // outlives the caller's, so that finished work is stored
	cancel context.CancelFunc
	keeper keeper

	mu       sync.Mutex // guards all below
	flushed  sync.Cond
	abort    func(error)
	batch    checkpoint.Batch
	queued   Ticket
	durable  Ticket
	flushing bool
	reading  int
	closed   bool
	err      error
}

// A Ticket stands for everything queued up to some point.
type Ticket int64

// Open takes the thread's lease. abort is called at most once, when the run must
// stop because a write has failed or the lease cannot be kept.
func Open(ctx context.Context, store checkpoint.Store, thread string, ttl time.Duration, create bool, abort func(error)) (*Session, error) {
	s := &Session{Lease: checkpoint.Lease{Thread: thread, Owner: rand.Text(), TTL: ttl}, store: store, abort: abort, caller: ctx}
	s.flushed.L = &s.mu
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	asked := time.Now()
	var err error
	s.Previous, err = store.Acquire(ctx, s.Lease, create)
	if err != nil {
		if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, checkpoint.ErrNotFound) {
			s.release() // The lease may have been granted all the same.
		}
		s.cancel()
		return nil, err
	}
	s.keeper.start(s, asked)
	return s, nil
}

// OnAbort replaces the func that was given to [Open].
func (s *Session) OnAbort(abort func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abort = abort
}

// Fail ends all writing.
func (s *Session) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(err)
}

// Err returns the session's first failure, if it has had one.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Session) fail(err error) {
	if s.err == nil {
		s.err = err
		s.stopRun(err)
		s.cancel()
		s.flushed.Broadcast()
	}
}

// stopRun is called with mu held.
func (s *Session) stopRun(cause error) {
	if s.abort != nil {
		s.abort(cause)
		s.abort = nil
	}
}

// Queue adds ops to the next commit.
func (s *Session) Queue(ops ...checkpoint.Op) Ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(ops) == 0 {
		return s.queued
	}
	if s.batch.Ops == nil {
		s.batch.Ops = make([]checkpoint.Op, 0, len(ops)+2)
	}
	s.batch.Ops = append(s.batch.Ops, ops...)
	s.queued++
	return s.queued
}

// Amend lets change set the other fields of the next commit.
func (s *Session) Amend(change func(*checkpoint.Batch)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.batch)
	s.queued++
}

// Pending reports whether anything is queued that no commit has taken.
func (s *Session) Pending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.batch.Ops) > 0 || s.batch.Status != ""
}

// Discard forgets what has been queued since the last commit began.
func (s *Session) Discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = checkpoint.Batch{}
}

// Wait returns once the ticket's writes are durable. Whoever finds no commit
// under way makes one for everybody.
func (s *Session) Wait(t Ticket) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.durable < t && s.err == nil {
		switch {
		case s.flushing:
			s.flushed.Wait()
		case s.closed:
			return ErrClosed
		default:
			s.flush()
		}
	}
	return s.err
}

// flush is called with mu held, and lets go of it meanwhile.
func (s *Session) flush() {
	s.flushing = true
	s.mu.Unlock()
	var upTo Ticket
	err := errPanicked
	defer func() {
		s.mu.Lock()
		s.flushing = false
		if err == nil {
			s.durable = upTo
		} else {
			s.fail(err)
		}
		s.flushed.Broadcast()
	}()
	batch, upTo := s.takeBatch()
	err = s.store.Commit(s.ctx, s.Lease, batch)
}

func (s *Session) takeBatch() (checkpoint.Batch, Ticket) {
	if s.Guard != nil {
		s.Guard.Lock()
		defer s.Guard.Unlock()
	}
	if s.Rider != nil {
		s.mu.Lock()
		isPut := s.batch.IsPut()
		s.mu.Unlock()
		s.Queue(s.Rider(isPut)...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := s.batch
	s.batch = checkpoint.Batch{}
	return batch, s.queued
}

// Read is the store's Read for tasks, which must not be cut short when they are
// cancelled. A failure ends the session.
func (s *Session) Read(_ context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	s.countReader(1)
	defer s.countReader(-1)
	info, found, err := s.store.Read(s.ctx, thread, ranges...)
	if err != nil {
		s.Fail(err)
	}
	return info, found, err
}

func (s *Session) countReader(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading += change
}

// TaskStarted tells the session that one more task competes for the processors.
// It returns once the lease is long enough for that. Call TaskEnded afterwards.
func (s *Session) TaskStarted() { s.keeper.addTask() }

// TaskEnded undoes TaskStarted.
func (s *Session) TaskEnded() { s.keeper.tasks.Add(-1) }

// Close commits what is queued and gives up the lease, in one commit. It
// returns the session's first failure, and may be called again.
func (s *Session) Close() error {
	s.keeper.windDown()
	defer s.keeper.timer.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.flushing {
		s.flushed.Wait()
	}
	if s.closed {
		return s.err
	}
	s.closed = true
	defer s.cancel()
	if s.err == nil {
		s.batch.Release = true
		s.flush()
	}
	if s.err != nil {
		s.release()
	}
	return s.err
}

// Delete removes the thread, which ends the session.
func (s *Session) Delete(ctx context.Context) error {
	s.keeper.windDown()
	if err := s.store.Delete(ctx, s.Lease); err != nil {
		return err
	}
	s.keeper.timer.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.cancel()
	return nil
}

// release frees the thread early after a failure. If that fails too, the lease
// runs out by itself.
func (s *Session) release() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), s.Lease.TTL/3)
	defer cancel()
	_ = s.store.Commit(ctx, s.Lease, checkpoint.Batch{Release: true})
}
