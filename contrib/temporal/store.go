package temporal

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// unknownOwner, as a lease's last owner, makes the runner read the thread afresh.
const unknownOwner = "unknown"

// A gatedStore asks admit as soon as it has granted a lease, when no one else can
// change the thread. On a refusal the runner gives the lease back.
type gatedStore struct {
	checkpoint.Store
	admit func(context.Context) error
}

func (s gatedStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	previous, err := s.Store.Acquire(ctx, lease, create)
	if err == nil {
		err = s.admit(ctx)
	}
	return previous, err
}

// An announcedStore commits no change unless announce succeeds.
type announcedStore struct {
	checkpoint.Store
	announce func() error
}

func (s announcedStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if len(batch.Ops) > 0 || batch.Status != "" {
		if err := s.announce(); err != nil {
			return err
		}
	}
	return s.Store.Commit(ctx, lease, batch)
}

// A dryStore takes no lease and writes nothing. It shows whether a change would
// be refused, while someone else holds the thread.
type dryStore struct{ checkpoint.Store }

func (dryStore) Acquire(context.Context, checkpoint.Lease, bool) (string, error) {
	return unknownOwner, nil
}

func (dryStore) Commit(context.Context, checkpoint.Lease, checkpoint.Batch) error { return nil }

// A backoff spaces out the tries at something that is mostly free at once.
type backoff struct{ last time.Duration }

// wait reports false if ctx ended first.
func (b *backoff) wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, 4*time.Millisecond), 500*time.Millisecond)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(b.last - rand.N(b.last/2)):
		return true
	}
}
