package postgres

import (
	"context"
	"errors"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
)

// watch returns once the store hears everything.
func watch(t *testing.T, s *Store) (heard chan checkpoint.Notice, ended chan error) {
	heard, ended = make(chan checkpoint.Notice, 10), make(chan error, 1)
	go func() { ended <- s.Watch(t.Context(), func(n checkpoint.Notice) { heard <- n }) }()
	select {
	case <-heard:
	case err := <-ended:
		t.Fatal(err)
	}
	return heard, ended
}

func TestNoticesReachOtherProcessesOfTheSameSchemaOnly(t *testing.T) {
	dsn := server.DSN(t)
	watcher := open(t, dsn+"&pool_max_conns=1")
	heard, _ := watch(t, watcher)
	if held := watcher.pool.Stat().AcquiredConns(); held != 0 {
		t.Errorf("Watch holds %d of the pool's connections", held)
	}
	expect.NoError(t, open(t, dsn, WithSchema("other")).Notify(t.Context(), checkpoint.Notice{Thread: "other"}))
	run(t, dsn, `NOTIFY `+watcher.channel+`, 'not a notice'`)
	p := newProxy(t, dsn)
	s := open(t, p.dsn)
	before := p.requests.Load()
	expect.NoError(t, s.Notify(t.Context(), checkpoint.Notice{Thread: "a"}, checkpoint.Notice{Thread: "b"}))
	if trips := p.requests.Load() - before; trips != 1 {
		t.Errorf("Notify took %d round trips", trips)
	}
	if got := (<-heard).Thread + (<-heard).Thread; got != "ab" {
		t.Errorf("heard %q", got)
	}
}

func TestWatchEndsWhenItStopsHearing(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	_, ended := watch(t, s)
	run(t, dsn, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'`)
	if err := <-ended; err == nil || errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("after its connection dropped: %v", err)
	}
	_, ended = watch(t, s)
	expect.NoError(t, s.Close())
	if err := <-ended; !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestQuietConnectionIsPingedAndGoesOnHearing(t *testing.T) {
	dsn := server.DSN(t)
	conn := connect(t, dsn, `LISTEN c`)
	if heard, err := await(t.Context(), conn, 1); heard != nil || err != nil {
		t.Fatalf("got %v, %v", heard, err)
	}
	run(t, dsn, `NOTIFY c`)
	if heard, err := await(t.Context(), conn, quiet); heard == nil || err != nil {
		t.Errorf("got %v, %v", heard, err)
	}
}

func TestWatchBehindAPooler(t *testing.T) {
	direct := server.DSN(t)
	pooled := open(t, pgtest.PgBouncer(t, direct))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := pooled.Watch(ctx, func(checkpoint.Notice) { cancel() }); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("in transaction mode: got %v, want ErrUnsupported", err)
	}
	heard, _ := watch(t, open(t, pgtest.SessionPgBouncer(t, direct)))
	expect.NoError(t, pooled.Notify(t.Context(), checkpoint.Notice{Thread: "a"}))
	if got := <-heard; got.Thread != "a" {
		t.Errorf("in session mode: heard %q", got)
	}
}
