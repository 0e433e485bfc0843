package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("down")

// A gated store calls before ahead of each commit that has ops.
type gated struct {
	checkpoint.Store
	before func(context.Context, checkpoint.Batch) error
}

func (g gated) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if len(batch.Ops) > 0 {
		if err := g.before(ctx, batch); err != nil {
			return err
		}
	}
	return g.Store.Commit(ctx, lease, batch)
}

func put(key string) checkpoint.Op { return checkpoint.Op{Key: key, Value: []byte("v")} }

// wantFreed checks that the lease is given up, and which keys are stored.
func wantFreed(t *testing.T, store checkpoint.Store, want ...string) {
	t.Helper()
	info, found, err := store.Read(t.Context(), "t", checkpoint.Range{From: "a", To: "z"})
	expect.NoError(t, err)
	var keys []string
	for _, r := range found[0] {
		keys = append(keys, r.Key)
	}
	if diff := cmp.Diff(want, keys); diff != "" || info.Leased {
		t.Errorf("leased: %v; keys (-want +got):\n%s", info.Leased, diff)
	}
}

func TestWritersShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		open := make(chan struct{})
		s, err := Open(t.Context(), gated{checkpoint.NewMemory(), func(_ context.Context, b checkpoint.Batch) error {
			sizes = append(sizes, len(b.Ops))
			<-open
			return nil
		}}, "t", time.Minute, true, func(err error) { t.Error(err) })
		expect.NoError(t, err)
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				if err := s.Wait(s.Queue(put(fmt.Sprint("k", i)))); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		close(open)
		writers.Wait()
		expect.NoError(t, s.Close())
		if diff := cmp.Diff([]int{1, 19}, sizes); diff != "" {
			t.Errorf("commits (-want +got):\n%s", diff)
		}
	})
}

func TestFirstFailureIsFinal(t *testing.T) {
	store, failures := checkpoint.NewMemory(), 0
	s, err := Open(t.Context(), gated{store, func(_ context.Context, b checkpoint.Batch) error {
		if b.Ops[0].Key == "b" {
			return errDown
		}
		return nil
	}}, "t", time.Minute, true, func(error) { failures++ })
	expect.NoError(t, err)
	expect.NoError(t, s.Wait(s.Queue(put("a"))))
	for _, err := range []error{s.Wait(s.Queue(put("b"))), s.Wait(s.Queue(put("c"))), s.Close(), s.Close()} {
		if !errors.Is(err, errDown) || failures != 1 {
			t.Errorf("got %v, after %d failures", err, failures)
		}
	}
	wantFreed(t, store, "a")
}

func TestCloseCommitsDespiteCancellation(t *testing.T) {
	store := checkpoint.NewMemory()
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Open(ctx, store, "t", time.Minute, true, func(err error) { t.Error(err) })
	cancel()
	expect.NoError(t, err)
	s.Queue(put("a"))
	expect.NoError(t, s.Close())
	if err := s.Wait(s.Queue(put("late"))); !errors.Is(err, ErrClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
	wantFreed(t, store, "a")
}

func TestCloseGivesUpOnAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		s, err := Open(t.Context(), gated{store, func(ctx context.Context, _ checkpoint.Batch) error { <-ctx.Done(); return ctx.Err() }},
			"t", time.Hour, true, func(error) {})
		expect.NoError(t, err)
		began := time.Now()
		s.Queue(put("a"))
		if err := s.Close(); err == nil || time.Since(began) > 2*time.Minute {
			t.Errorf("Close gave %v after %v", err, time.Since(began))
		}
		wantFreed(t, store)
	})
}
