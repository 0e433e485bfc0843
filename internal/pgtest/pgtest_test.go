package pgtest

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"
)

func query(t *testing.T, dsn, sql string) (answer string, err error) {
	conn, err := pgx.Connect(t.Context(), dsn)
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func TestServer(t *testing.T) {
	s := New(t)
	first, second := s.DSN(t), s.DSN(t)
	want := func(dsn, sql, want string) {
		t.Helper()
		if got, err := query(t, dsn, sql); got != want || err != nil {
			t.Fatalf("%s: got %q, %v; want %q", sql, got, err, want)
		}
	}
	want(first, `CREATE TABLE kept AS SELECT 'yes' AS x; SHOW fsync`, "on")
	want(second, `SELECT to_regclass('kept') IS NULL`, "t")
	t.Run("pooled", func(t *testing.T) {
		if got, err := query(t, PgBouncer(t, first), `SELECT x FROM kept`); got != "yes" {
			t.Errorf("got %q, %v", got, err)
		}
	})
	goleak.VerifyNone(t)

	s.Stop(t)
	if _, err := query(t, first, `SELECT 1`); err == nil {
		t.Error("a stopped server answered")
	}
	s.Restart(t)
	want(first, `SELECT x FROM kept`, "yes")

	dir := s.home.dir
	s.Close()
	if _, err := query(t, first, `SELECT 1`); err == nil {
		t.Error("a closed server answered")
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s after Close: %v", dir, err)
	}
}

// verdict notes how a test would have ended.
type verdict struct {
	testing.TB
	ended chan string
}

func (v verdict) Skip(...any)  { v.ended <- "skip"; runtime.Goexit() }
func (v verdict) Fatal(...any) { v.ended <- "fail"; runtime.Goexit() }

func TestMissingProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		v := verdict{t, make(chan string)}
		go func() { v.ended <- find(v, "pg_ctl") }()
		if got := <-v.ended; got != want {
			t.Errorf("CI=%q: got %q, want %q", ci, got, want)
		}
	}
}
