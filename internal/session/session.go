// Package session is one runner's hold on one thread. It keeps the lease alive,
// and joins the writes of concurrent tasks into few commits.
package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// ErrClosed is the error for a write after the session has ended.
var ErrClosed = errors.New("the run has ended")

var errPanicked = errors.New("the store panicked")

// closeTimeout bounds the last commit, and any commit once the caller has gone.
const closeTimeout = time.Minute

// A Session is safe for concurrent use. Its first failure is final: no later
// write is attempted, so the store always holds a prefix of what was queued.
type Session struct {
	Lease    checkpoint.Lease
	Previous string // the owner before this one
	Graph    string // the name stored with each status

	store  checkpoint.Store
	ctx    context.Context // outlives the caller's, so that finished work is stored
	cancel context.CancelFunc
	failed func(error)
	caller context.Context

	mu       sync.Mutex
	flushed  sync.Cond
	batch    checkpoint.Batch
	queued   Ticket
	durable  Ticket
	flushing bool
	reading  int
	closed   bool
	err      error

	beatMu  sync.Mutex // held while a renewal is under way
	beat    *time.Timer
	ending  bool // the timer no longer renews, but bounds the last commit
	renewed time.Time
	watched Ticket        // what was durable when progress was last seen
	stalled time.Duration // how long a cancelled caller has waited for one commit
}

// A Ticket stands for everything queued up to some point.
type Ticket int64

// Open takes the thread's lease. failed is called at most once, when a write
// fails or the lease is lost.
func Open(ctx context.Context, store checkpoint.Store, thread string, ttl time.Duration, create bool, failed func(error)) (*Session, error) {
	s := &Session{Lease: checkpoint.Lease{Thread: thread, Owner: rand.Text(), TTL: ttl}, store: store, failed: failed, caller: ctx, renewed: time.Now()}
	s.flushed.L = &s.mu
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	var err error
	if s.Previous, err = store.Acquire(ctx, s.Lease, create); err != nil {
		if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, checkpoint.ErrNotFound) {
			s.release(ttl / 3) // the lease may have been granted all the same
		}
		s.cancel()
		return nil, err
	}
	s.beatMu.Lock()
	defer s.beatMu.Unlock()
	s.beat = time.AfterFunc(ttl/3, s.renew)
	return s, nil
}

func (s *Session) renew() {
	s.beatMu.Lock()
	defer s.beatMu.Unlock()
	if s.ending {
		if time.Since(s.renewed) >= closeTimeout { // not a beat that was already due
			s.cancel()
		}
		return
	}
	if s.hangs() {
		s.Fail(errors.New("the run was cancelled, and a call to the store did not return"))
		return
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.ctx, max(time.Until(s.renewed.Add(s.Lease.TTL)), s.Lease.TTL/6)) // the floor is for a process that woke late
	defer cancel()
	switch err := s.store.Commit(ctx, s.Lease, checkpoint.Batch{Renew: true}); {
	case err == nil:
		s.renewed = began
		s.beat.Reset(s.Lease.TTL / 3)
	case errors.Is(err, checkpoint.ErrLeaseLost):
		s.Fail(err)
	case time.Since(s.renewed) >= s.Lease.TTL:
		s.Fail(fmt.Errorf("%w: it could not be renewed: %w", checkpoint.ErrLeaseLost, err))
	default:
		s.beat.Reset(s.Lease.TTL / 12)
	}
}

// hangs reports whether the store has kept a cancelled caller waiting too long.
func (s *Session) hangs() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.flushing && s.reading == 0 || s.durable != s.watched || s.caller.Err() == nil {
		s.watched, s.stalled = s.durable, 0
		return false
	}
	s.stalled += time.Since(s.renewed)
	return s.stalled >= closeTimeout
}

// Fail ends all writing.
func (s *Session) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(err)
}

func (s *Session) fail(err error) {
	if s.err == nil {
		s.err = err
		s.failed(err)
		s.cancel()
		s.flushed.Broadcast()
	}
}

// Queue adds ops, and a status if it is not empty, to the next commit.
func (s *Session) Queue(status checkpoint.Status, ops ...checkpoint.Op) Ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	if status != "" {
		s.batch.Status, s.batch.Graph = status, s.Graph
	} else if len(ops) == 0 {
		return s.queued
	}
	if s.batch.Ops == nil && len(ops) > 0 {
		s.batch.Ops = make([]checkpoint.Op, 0, len(ops)+2)
	}
	s.batch.Ops = append(s.batch.Ops, ops...)
	s.queued++
	return s.queued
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
	batch, upTo := s.batch, s.queued
	s.batch, s.flushing = checkpoint.Batch{}, true
	err := errPanicked
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		if s.flushing = false; err != nil {
			s.fail(err)
		} else {
			s.durable = upTo
		}
		s.flushed.Broadcast()
	}()
	err = s.store.Commit(s.ctx, s.Lease, batch)
}

// Read reads one range. A failure ends the session.
func (s *Session) Read(r checkpoint.Range) ([]checkpoint.Record, error) {
	s.addReader(1)
	defer s.addReader(-1)
	_, found, err := s.store.Read(s.ctx, s.Lease.Thread, r)
	if err != nil {
		s.Fail(err)
		return nil, err
	}
	return found[0], nil
}

func (s *Session) addReader(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reading += n
}

// Close commits what is queued and gives up the lease, in one commit. It
// returns the session's first failure, and may be called again.
func (s *Session) Close() error {
	s.stopRenewing()
	defer s.beat.Stop()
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
		s.release(s.Lease.TTL / 3)
	}
	return s.err
}

// Delete removes the thread, which ends the session.
func (s *Session) Delete(ctx context.Context) error {
	s.stopRenewing()
	if err := s.store.Delete(ctx, s.Lease); err != nil {
		return err
	}
	s.beat.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.cancel()
	return nil
}

func (s *Session) stopRenewing() {
	s.beatMu.Lock()
	defer s.beatMu.Unlock()
	if !s.ending {
		s.ending, s.renewed = true, time.Now()
		s.beat.Reset(closeTimeout)
	}
}

// release frees the thread early after a failure. If that fails too, the lease
// runs out by itself.
func (s *Session) release(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), timeout)
	defer cancel()
	_ = s.store.Commit(ctx, s.Lease, checkpoint.Batch{Release: true})
}
