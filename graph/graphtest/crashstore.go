package graphtest

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

var errCrashed = errors.New("graphtest: the process has crashed")

// A crashStore goes down at one call, and fails every call until it is restarted.
type crashStore struct {
	inner checkpoint.Store
	at    int  // the call to go down at; 0 for none
	after bool // that call takes effect, though its caller never hears so

	mu    sync.Mutex
	calls int
	down  bool
	lease checkpoint.Lease // the latest granted
}

func (s *crashStore) do(call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errCrashed
	}
	s.calls++
	if s.calls != s.at {
		return call()
	}
	s.down = true
	if s.after {
		_ = call()
	}
	return errCrashed
}

// restart readies the store for a new process. The old lease ends, and someone
// else takes one, so that no graph can use what it has cached of the thread.
func (s *crashStore) restart(ctx context.Context) error {
	s.down = false
	if s.lease.Owner == "" {
		return nil
	}
	release := checkpoint.Batch{Release: true}
	if err := s.inner.Commit(ctx, s.lease, release); err != nil {
		return err
	}
	s.lease = checkpoint.Lease{Thread: s.lease.Thread, Owner: rand.Text(), TTL: time.Second}
	if _, err := s.inner.Acquire(ctx, s.lease, false); err != nil {
		return err
	}
	return s.inner.Commit(ctx, s.lease, release)
}

func (s *crashStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	err = s.do(func() (err error) {
		previous, err = s.inner.Acquire(ctx, lease, create)
		if err == nil {
			s.lease = lease
		}
		return err
	})
	return previous, err
}

func (s *crashStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	return s.do(func() error { return s.inner.Commit(ctx, lease, batch) })
}

func (s *crashStore) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (info checkpoint.Thread, found [][]checkpoint.Record, err error) {
	err = s.do(func() (err error) { info, found, err = s.inner.Read(ctx, thread, ranges...); return err })
	return info, found, err
}

func (s *crashStore) List(ctx context.Context, query checkpoint.Query) (page []checkpoint.Thread, err error) {
	err = s.do(func() (err error) { page, err = s.inner.List(ctx, query); return err })
	return page, err
}

func (s *crashStore) Delete(ctx context.Context, lease checkpoint.Lease) error {
	return s.do(func() error { return s.inner.Delete(ctx, lease) })
}

func (s *crashStore) Post(ctx context.Context, thread string, post checkpoint.Post) (info checkpoint.Thread, err error) {
	err = s.do(func() (err error) {
		info, err = s.inner.Post(ctx, thread, post)
		return err
	})
	return info, err
}

func (s *crashStore) Count(ctx context.Context, query checkpoint.Query) (counts map[checkpoint.Status]int, err error) {
	err = s.do(func() (err error) {
		counts, err = s.inner.Count(ctx, query)
		return err
	})
	return counts, err
}

// Notify is no place to crash at, since it stores nothing.
func (s *crashStore) Notify(ctx context.Context, notices ...checkpoint.Notice) error {
	return s.inner.Notify(ctx, notices...)
}

func (s *crashStore) Watch(ctx context.Context, hear func(checkpoint.Notice)) error {
	return s.inner.Watch(ctx, hear)
}
