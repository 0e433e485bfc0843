package sqlite

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// asGroup makes the calls queue up, so that they are committed together.
func asGroup(s *Store, n int, call func(i int) error) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	s.writer.turn <- struct{}{}
	for i := range n {
		wg.Go(func() { errs[i] = call(i) })
	}
	for queued := 0; queued < n; runtime.Gosched() {
		s.writer.mu.Lock()
		queued = len(s.writer.queue)
		s.writer.mu.Unlock()
	}
	<-s.writer.turn
	wg.Wait()
	return errs
}

func TestCommitsThatArriveTogetherShareAWrite(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	var leases []checkpoint.Lease
	for i := range 64 {
		leases = append(leases, acquire(t, s, strconv.Itoa(i)))
	}
	leases[7].Owner = "stale"
	host := openRaw(t, path, `PRAGMA wal_checkpoint(TRUNCATE)`)
	for i, err := range asGroup(s, len(leases), func(i int) error { return s.Commit(t.Context(), leases[i], step(0, []byte("v"))) }) {
		var want error
		records := 1
		if i == 7 {
			want, records = checkpoint.ErrLeaseLost, 0
		}
		if n := count(t, s, leases[i].Thread); !errors.Is(err, want) || n != records {
			t.Errorf("thread %d: %v and %d records, want %v and %d", i, err, n, want, records)
		}
	}
	var pages int
	expect.NoError(t, host.QueryRow(`PRAGMA wal_checkpoint`).Scan(new(int), &pages, new(int)))
	if pages != 2 {
		t.Errorf("the log grew by %d pages, want one of records and one of their index", pages)
	}
}

func TestOnlyAcquiresGoWithoutFsync(t *testing.T) {
	const normal, full = 1, 2
	s := open(t, tempPath(t))
	wantSynchronous := func(when string, want int) {
		t.Helper()
		var got int
		expect.NoError(t, s.writer.conn.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&got))
		if got != want {
			t.Errorf("%s was written with synchronous = %d, want %d", when, got, want)
		}
	}
	lease := acquire(t, s, "t")
	wantSynchronous("an Acquire", normal)
	expect.NoError(t, s.Commit(t.Context(), lease, step(0, message)))
	wantSynchronous("a step", full)
	acquire(t, s, "u")
	expect.NoError(t, errors.Join(asGroup(s, 2, func(i int) error {
		if i == 0 {
			return s.Commit(t.Context(), lease, step(1, message))
		}
		_, err := s.Acquire(t.Context(), lease, false)
		return err
	})...))
	wantSynchronous("a step with an Acquire", full)

	late := &change{}
	s.writer.queue = []*change{{lazy: true}, late}
	if group := s.writer.take(true); len(group) != 1 || !s.writer.withdraw(late) {
		t.Error("a change that needs an fsync joined a transaction without one")
	}
}

func TestFullDatabaseFailsOnlyTheCommitThatDoesNotFit(t *testing.T) {
	s := open(t, tempPath(t))
	lease := acquire(t, s, "t")
	_, err := s.writer.conn.ExecContext(t.Context(), `PRAGMA max_page_count = 50`)
	expect.NoError(t, err)
	errs := asGroup(s, 8, func(i int) error {
		batch := step(i, message)
		if i == 3 {
			batch.Ops = append(batch.Ops, step(100, make([]byte, 1<<20)).Ops...)
		}
		return s.Commit(t.Context(), lease, batch)
	})
	if code(errs[3]) != sqlite3.SQLITE_FULL {
		t.Errorf("the big commit gave %v", errs[3])
	}
	errs[3] = nil
	expect.NoError(t, errors.Join(errs...))
	if n := count(t, s, "t"); n != 7 {
		t.Errorf("%d records, want 7", n)
	}
}

func TestFileLockedByAnotherProgram(t *testing.T) {
	path := tempPath(t)
	synctest.Test(t, func(t *testing.T) {
		s := open(t, path)
		lease := acquire(t, s, "t")
		host := openRaw(t, path, `BEGIN IMMEDIATE`)
		if n := count(t, open(t, path), "t"); n != 0 { // neither opening nor reading waits
			t.Errorf("%d records", n)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := s.Commit(ctx, lease, step(0, message)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with a deadline: %v", err)
		}
		if err := s.Delete(t.Context(), lease); err == nil || !strings.Contains(err.Error(), "stayed locked") {
			t.Errorf("without a deadline: %v", err)
		}

		done := make(chan error)
		go func() { done <- s.Commit(t.Context(), lease, step(1, message)) }()
		synctest.Wait()
		_, err := host.Exec(`ROLLBACK`)
		expect.NoError(t, errors.Join(err, <-done))
		if n := count(t, s, "t"); n != 1 {
			t.Errorf("%d records, want only the commit that succeeded", n)
		}
	})
}
