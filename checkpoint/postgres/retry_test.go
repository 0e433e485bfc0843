package postgres

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
)

// bothWays runs f with the prepared put, and with the function alone.
func bothWays(t *testing.T, f func(t *testing.T, dsn string)) {
	for _, mode := range []string{"cache_statement", "exec"} {
		t.Run(mode, func(t *testing.T) { f(t, server.DSN(t)+"&default_query_exec_mode="+mode) })
	}
}

func TestOneRoundTripEach(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		p := newProxy(t, dsn)
		s := open(t, p.dsn)
		expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "warm"), step(0, message)))
		before := p.requests.Load()
		lease := acquire(t, s, "t")
		expect.NoError(t, s.Commit(t.Context(), lease, step(0, message)))
		expect.NoError(t, s.Commit(t.Context(), lease, checkpoint.Batch{Ops: append(step(1, message).Ops, checkpoint.Op{Key: "p", End: "q"}), Status: checkpoint.Done}))
		_, _, err := s.Read(t.Context(), "t", steps, steps)
		expect.NoError(t, err)
		expect.NoError(t, s.Delete(t.Context(), lease))
		if got := p.requests.Load() - before; got != 5 {
			t.Errorf("5 calls took %d round trips", got)
		}
	})
}

func TestLostReplies(t *testing.T) {
	p := newProxy(t, server.DSN(t))
	s := open(t, p.dsn)
	expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "t"), checkpoint.Batch{Release: true}))
	lease := checkpoint.Lease{Thread: "t", Owner: "next", TTL: time.Hour}
	p.dropReply.Store(true)
	if previous, err := s.Acquire(t.Context(), lease, false); previous != "owner" || err != nil {
		t.Fatalf("Acquire gave %q, %v; want the owner before its first attempt", previous, err)
	}
	for n := range 4 {
		p.dropReply.Store(n%2 == 1)
		expect.NoError(t, s.Commit(t.Context(), lease, step(n, message)))
	}
	p.dropReply.Store(true)
	if got := stored(t, s, "t"); len(got) != 4 {
		t.Errorf("%d records, want 4", len(got))
	}
	p.dropReply.Store(true)
	expect.NoError(t, s.Delete(t.Context(), lease))
}

func TestLateAttemptDoesNotUndoLaterCommits(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		p := newProxy(t, dsn)
		s := open(t, p.dsn)
		lease := acquire(t, s, "t")
		expect.NoError(t, s.Commit(t.Context(), lease, step(0, []byte("first"))))
		p.delay.Store(true)
		expect.NoError(t, s.Commit(t.Context(), lease, step(0, []byte("second"))))
		expect.NoError(t, s.Commit(t.Context(), lease, step(0, []byte("third"))))
		(<-p.held)()
		if got := stored(t, s, "t"); string(got[0].Value) != "third" {
			t.Errorf("the record is %q, want the last one committed", got[0].Value)
		}
	})
}

func TestPitfallConnectionDroppedDuringASlowNode(t *testing.T) {
	direct := server.DSN(t)
	for thread, dsn := range map[string]string{"direct": direct, "pooled": pgtest.PgBouncer(t, direct)} {
		s := open(t, dsn)
		lease := acquire(t, s, thread)
		if held := s.pool.Stat().AcquiredConns(); held != 0 {
			t.Errorf("%s: a lease holds %d connections", thread, held)
		}
		run(t, direct, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
		expect.NoError(t, s.Commit(t.Context(), lease, step(0, message)))
		if got := stored(t, s, thread); len(got) != 1 {
			t.Errorf("%s: %d records, want 1", thread, len(got))
		}
	}
}

func TestHostResetsItsSessions(t *testing.T) {
	s := open(t, server.DSN(t)+"&pool_max_conns=1")
	lease := acquire(t, s, "t")
	for n := range 3 {
		expect.NoError(t, s.Commit(t.Context(), lease, step(n, message)))
		_, err := s.pool.Exec(t.Context(), `DISCARD ALL`)
		expect.NoError(t, err)
	}
	if got := stored(t, s, "t"); len(got) != 3 {
		t.Errorf("%d records, want 3", len(got))
	}
}

func TestNothingIsPreparedBehindAPooler(t *testing.T) {
	s := open(t, pgtest.PgBouncer(t, server.DSN(t)))
	expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "t"), step(0, message)))
	for range 6 { // the pooler takes its server connections in turn
		var n int
		expect.NoError(t, s.pool.QueryRow(t.Context(), `SELECT count(*) FROM pg_prepared_statements`, unprepared).Scan(&n))
		if n != 0 {
			t.Fatalf("%d statements were left for other clients", n)
		}
	}
}

// A deferred trigger runs at the commit, after the server has sent its row.
func TestCommitIsSynchronousAndItsFailureIsSeen(t *testing.T) {
	bothWays(t, func(t *testing.T, dsn string) {
		s := open(t, dsn+"&synchronous_commit=off")
		run(t, dsn, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
				$$BEGIN RAISE disk_full USING MESSAGE = 'synchronous_commit is ' || current_setting('synchronous_commit'); END$$;
			CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON superstep_records INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)
		err := s.Commit(t.Context(), acquire(t, s, "t"), step(0, message))
		if err == nil || !strings.Contains(err.Error(), "synchronous_commit is on") || strings.Contains(err.Error(), "gave up") {
			t.Errorf("got %v, want the trigger's error at once", err)
		}
	})
}

// A session that began on a read-only server stays so, as on a primary that was demoted.
func TestSwitchover(t *testing.T) {
	for _, settings := range []string{"", "&target_session_attrs=read-write"} {
		dsn := server.DSN(t)
		p := newProxy(t, dsn)
		s := open(t, p.dsn+settings)
		lease := acquire(t, s, "t")
		admin := connect(t, dsn, ``)
		alter := `ALTER DATABASE ` + admin.Config().Database + ` SET default_transaction_read_only = `
		_, err := admin.Exec(t.Context(), alter+`on`)
		expect.NoError(t, err)
		s.pool.Reset()

		before := p.requests.Load()
		ended := make(chan error, 1)
		go func() { ended <- s.Commit(t.Context(), lease, step(0, message)) }()
		for len(ended) == 0 && p.requests.Load() < before+60 { // several connections' worth
			time.Sleep(time.Millisecond)
		}
		_, err = admin.Exec(t.Context(), alter+`off`)
		expect.NoError(t, errors.Join(err, <-ended))
		if got := stored(t, s, "t"); len(got) != 1 {
			t.Errorf("%d records, want 1", len(got))
		}
	}
}

func TestServerCrash(t *testing.T) {
	private := pgtest.New(t)
	dsn := private.DSN(t)
	s := open(t, dsn)
	s.patience = 5 * time.Minute // recovery is slow on a busy disk
	lease := acquire(t, s, "t")
	var restarted atomic.Bool
	var acknowledged int
	busy, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		for last := false; !last && err == nil; acknowledged++ {
			if last = restarted.Load(); acknowledged == 20 {
				close(busy)
			}
			err = s.Commit(t.Context(), lease, step(acknowledged, message))
		}
		ended <- err
	}()
	select {
	case <-busy:
	case err := <-ended:
		t.Fatal(err)
	}
	private.Restart(t)
	restarted.Store(true)
	expect.NoError(t, <-ended)
	if got := len(stored(t, s, "t")); got != acknowledged {
		t.Errorf("%d commits were acknowledged and %d are stored", acknowledged, got)
	}

	private.Stop(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := s.Commit(ctx, lease, checkpoint.Batch{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a deadline: %v", err)
	}
	s.patience = 20 * time.Millisecond
	if _, _, err := s.Read(t.Context(), "t"); err == nil || !strings.Contains(err.Error(), "gave up") {
		t.Errorf("with the server down: %v", err)
	}
	if _, err := Open(t.Context(), dsn); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("Open with the server down: %v", err)
	}
}
