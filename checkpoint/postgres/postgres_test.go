package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/checkpointtest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
)

var server pgtest.Server

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		server.Close()
		os.Exit(status)
	}))
}

var steps = checkpoint.Range{From: "c", To: "d"}

func open(tb testing.TB, dsn string, opts ...Option) *Store {
	tb.Helper()
	s, err := Open(tb.Context(), dsn, opts...)
	expect.NoError(tb, err)
	tb.Cleanup(func() { expect.NoError(tb, s.Close()) })
	return s
}

// run runs a script as a host's own code would, and returns its last value.
func run(tb testing.TB, dsn, script string) (last string) {
	tb.Helper()
	conn, err := pgx.Connect(tb.Context(), dsn)
	expect.NoError(tb, err)
	defer conn.Close(tb.Context())
	results, err := conn.PgConn().Exec(tb.Context(), script).ReadAll()
	expect.NoError(tb, err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}

func acquire(tb testing.TB, s *Store, thread string) checkpoint.Lease {
	tb.Helper()
	lease := checkpoint.Lease{Thread: thread, Owner: "owner", TTL: time.Hour}
	_, err := s.Acquire(tb.Context(), lease, true)
	expect.NoError(tb, err)
	return lease
}

// step is the batch that a run commits at its nth step.
func step(n int, value []byte) checkpoint.Batch {
	return checkpoint.Batch{Ops: []checkpoint.Op{{Key: string(binary.BigEndian.AppendUint64([]byte("c"), uint64(n))), Value: value}}}
}

func stored(tb testing.TB, s *Store, thread string) []checkpoint.Record {
	tb.Helper()
	_, found, err := s.Read(tb.Context(), thread, steps)
	expect.NoError(tb, err)
	return found[0]
}

func TestContract(t *testing.T) {
	expect.NoError(t, checkpointtest.Check(t.Context(), open(t, server.DSN(t))))
}

func TestPitfallTransactionPooler(t *testing.T) {
	pool, err := pgxpool.New(t.Context(), pgtest.PgBouncer(t, server.DSN(t))) // pgx's defaults prepare statements
	expect.NoError(t, err)
	defer pool.Close()
	var s *Store
	for range 4 {
		s, err = OpenPool(t.Context(), pool, WithSchema("pooled"))
		expect.NoError(t, err)
	}
	expect.NoError(t, checkpointtest.Check(t.Context(), s))
}

func TestContractWhateverTheDatabaseSettings(t *testing.T) {
	dsn := server.DSN(t)
	run(t, dsn, `CREATE DATABASE odd TEMPLATE template0 ENCODING 'LATIN1'`)
	defer run(t, dsn, `DROP DATABASE odd WITH (FORCE)`)
	s := open(t, dsn+"&dbname=odd&default_transaction_isolation=serializable&standard_conforming_strings=off&timezone=Asia/Tokyo")
	expect.NoError(t, checkpointtest.Check(t.Context(), s))
}

func TestPitfallConcurrentSetUp(t *testing.T) {
	direct := server.DSN(t)
	for schema, dsn := range map[string]string{
		"direct":       direct,
		"pooled":       pgtest.PgBouncer(t, direct),
		"serializable": direct + "&default_transaction_isolation=serializable",
	} {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				s, err := Open(t.Context(), dsn, WithSchema(schema))
				if err == nil {
					err = s.Close()
				}
				if err != nil {
					t.Errorf("%s: %v", schema, err)
				}
			})
		}
		wg.Wait()
	}
}

func TestSchemasAreSeparateAndNamedLiterally(t *testing.T) {
	dsn := server.DSN(t)
	names := []string{"runs", "Runs", `a"b'c\d; $$ $1 @.%s`, "図", strings.Repeat("x", 63)}
	for _, name := range names {
		s := open(t, dsn, WithSchema(name))
		expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "t"), step(0, []byte(name))))
	}
	for _, name := range names {
		if got := stored(t, open(t, dsn, WithSchema(name)), "t"); len(got) != 1 || string(got[0].Value) != name {
			t.Errorf("schema %q holds %q", name, got)
		}
	}
	for _, name := range []string{"", strings.Repeat("x", 64), "a\x00", "\xff"} {
		if _, err := Open(t.Context(), dsn, WithSchema(name)); err == nil || !strings.Contains(err.Error(), "cannot name a schema") {
			t.Errorf("schema %q: got %v", name, err)
		}
	}
}

func TestDefaultSchemaFollowsTheSearchPath(t *testing.T) {
	dsn := server.DSN(t)
	if _, err := Open(t.Context(), dsn+"&search_path=app"); err == nil || !strings.Contains(err.Error(), "WithSchema") {
		t.Errorf("with no schema on the path: %v", err)
	}
	run(t, dsn, `CREATE SCHEMA app`)
	acquire(t, open(t, dsn+"&search_path=first,app"), "t")
	run(t, dsn, `CREATE SCHEMA first`)
	acquire(t, open(t, dsn+"&search_path=first,app"), "u")
	if got := run(t, dsn, `SELECT count(*) FROM app.superstep_threads`); got != "2" {
		t.Errorf("schema app has %s threads, want 2", got)
	}
}

func TestRenamedSchema(t *testing.T) {
	dsn := server.DSN(t)
	lease := acquire(t, open(t, dsn, WithSchema("old")), "t")
	run(t, dsn, `ALTER SCHEMA old RENAME TO new`)
	s := open(t, dsn, WithSchema("new"))
	expect.NoError(t, s.Commit(t.Context(), lease, step(0, []byte("v"))))
	if got := stored(t, s, "t"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestRoleThatCannotCreate(t *testing.T) {
	admin := server.DSN(t)
	run(t, admin, `CREATE ROLE worker LOGIN PASSWORD 'w'`)
	defer run(t, admin, `DROP OWNED BY worker; DROP ROLE worker`)
	worker := admin + "&user=worker&password=w"
	if _, err := Open(t.Context(), worker, WithSchema("runs")); err == nil || !strings.Contains(err.Error(), "open the store once as") {
		t.Errorf("before set-up: %v", err)
	}
	open(t, admin, WithSchema("runs"))
	run(t, admin, `GRANT USAGE ON SCHEMA runs TO worker; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA runs TO worker`)
	s := open(t, worker, WithSchema("runs"))
	lease := acquire(t, s, "t")
	expect.NoError(t, s.Commit(t.Context(), lease, step(0, []byte("v"))))
	expect.NoError(t, s.Delete(t.Context(), lease))
	if got := run(t, admin, `SELECT count(*) FROM runs.superstep_records`); got != "0" {
		t.Errorf("%s records outlive their thread", got)
	}
}

func TestNewerOrAlteredTables(t *testing.T) {
	dsn := server.DSN(t)
	for want, script := range map[string]string{
		"upgrade":           `UPDATE @.superstep_format SET version = 3; DROP TABLE @.superstep_records`,
		"no known version":  `DELETE FROM @.superstep_format`,
		"superstep_records": `DROP TABLE @.superstep_records`,
		"superstep_format":  `DROP TABLE @.superstep_format`,
		"graph":             `ALTER TABLE @.superstep_threads DROP COLUMN graph`,
	} {
		const schema = "runs"
		open(t, dsn, WithSchema(schema))
		run(t, dsn, qualify(schema, script))
		if _, err := Open(t.Context(), dsn, WithSchema(schema)); !errors.Is(err, checkpoint.ErrFormat) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want ErrFormat and %q", script, err, want)
		}
		run(t, dsn, qualify(schema, `DROP SCHEMA @ CASCADE`))
	}
}

func TestDroppedTableIsNotAMissingThread(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	run(t, dsn, `DROP TABLE superstep_records`)
	if _, _, err := s.Read(t.Context(), "t", steps); !errors.Is(err, checkpoint.ErrFormat) {
		t.Errorf("got %v, want ErrFormat", err)
	}
	_, err := s.List(t.Context(), checkpoint.Query{})
	expect.NoError(t, err)
}

func TestCloseLeavesTheHostsPoolOpenAndUnchanged(t *testing.T) {
	pool, err := pgxpool.New(t.Context(), server.DSN(t)+"&pool_max_conns=1&synchronous_commit=off")
	expect.NoError(t, err)
	defer pool.Close()
	s, err := OpenPool(t.Context(), pool)
	expect.NoError(t, err)
	lease := acquire(t, s, "t")
	stored(t, s, "t")
	expect.NoError(t, s.Close())
	if err := s.Commit(context.Background(), lease, checkpoint.Batch{}); !errors.Is(err, errClosed) {
		t.Errorf("Commit after Close: %v", err)
	}
	var got string
	expect.NoError(t, pool.QueryRow(t.Context(), `SELECT concat_ws(' ', current_setting('synchronous_commit'), current_setting('enable_sort'),
		current_setting('idle_in_transaction_session_timeout'), (SELECT count(*) FROM pg_prepared_statements))`, unprepared).Scan(&got))
	if want := "off on 0 0"; got != want {
		t.Errorf("the session has %q, want %q", got, want)
	}
	if _, err := OpenPool(t.Context(), nil); err == nil {
		t.Error("a nil pool was accepted")
	}
}

func TestReadsUseAnIndexAndNeverSort(t *testing.T) {
	dsn := server.DSN(t)
	s := open(t, dsn)
	fill(t, dsn, 10_000)
	latest := &read{thread: "order-1", ranges: []checkpoint.Range{{From: "c", To: "d", Limit: 1}, {From: "c", To: "d", Reverse: true, Limit: 1}}}
	for _, c := range []struct {
		settings string
		query
		index string
	}{
		{noSorting, s.readQuery([]probe{{latest, 0}}), "superstep_records_pkey"},
		{noSorting, s.readQuery([]probe{{latest, 1}}), "superstep_records_pkey"},
		{noCompiling, s.listQuery(checkpoint.Query{Prefix: "order-9", Limit: 50}), "superstep_threads_id_key"},
		{noCompiling, s.listQuery(checkpoint.Query{Status: checkpoint.Paused, Limit: 50}), "superstep_threads_status"},
		{noCompiling, s.listQuery(checkpoint.Query{Order: checkpoint.ByUpdated, Limit: 50}), "superstep_threads_updated"},
		{noCompiling, s.listQuery(checkpoint.Query{Order: checkpoint.ByCreated, Reverse: true, Limit: 50}), "superstep_threads_created"},
		{noCompiling, s.listQuery(checkpoint.Query{Order: checkpoint.ByDue, DueBy: time.Now(), Limit: 50}), "superstep_threads_due"},
	} {
		plan := explain(t, s, c.settings, "EXPLAIN ", c.query)
		if !strings.Contains(plan, c.index) || strings.Contains(plan, "Sort") || strings.Contains(plan, "Seq Scan") {
			t.Errorf("%s:\n%s", c.sql, plan)
		}
	}
}

func explain(t *testing.T, s *Store, settings, command string, q query) (plan string) {
	q.sql = command + q.sql
	q.visit = func(row [][]byte) error {
		plan += string(row[0]) + "\n"
		return nil
	}
	expect.NoError(t, s.once(t.Context(), func(conn *pgx.Conn) error { return s.exchange(t.Context(), conn, snapshot(settings, q)...) }))
	return plan
}
