package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/checkpointtest"
	"github.com/superstep/superstep/internal/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var steps = checkpoint.Range{From: "c", To: "d"}

func tempPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "runs.db") }

func open(tb testing.TB, path string, opts ...Option) *Store {
	tb.Helper()
	s, err := Open(tb.Context(), path, opts...)
	expect.NoError(tb, err)
	tb.Cleanup(func() { expect.NoError(tb, s.Close()) })
	return s
}

// openRaw opens the file as a host's own code would.
func openRaw(tb testing.TB, path, script string) *sql.DB {
	tb.Helper()
	db, err := sql.Open("sqlite", dsn(path, options{synchronous: "OFF"}))
	expect.NoError(tb, err)
	db.SetMaxOpenConns(1)
	tb.Cleanup(func() { db.Close() })
	_, err = db.Exec(script)
	expect.NoError(tb, err)
	return db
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

func count(tb testing.TB, s *Store, thread string) int {
	tb.Helper()
	_, found, err := s.Read(tb.Context(), thread, steps)
	expect.NoError(tb, err)
	return len(found[0])
}

func TestContract(t *testing.T) {
	expect.NoError(t, checkpointtest.Check(t.Context(), open(t, tempPath(t))))
}

func TestSettings(t *testing.T) {
	for want, opts := range map[string][]Option{"wal 2": nil, "wal 1": {WithoutFsync()}} {
		var got string
		row := open(t, tempPath(t), opts...).writer.conn.QueryRowContext(t.Context(),
			`SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`)
		expect.NoError(t, row.Scan(&got))
		if got != want {
			t.Errorf("journal mode and synchronous are %q, want %q", got, want)
		}
	}
}

func TestAnyPathIsAPrivateFile(t *testing.T) {
	names := []string{"a b#c%41&d=e.db", "図'é;.db"}
	if runtime.GOOS != "windows" {
		names = append(names, ":memory:", "file:x?mode=memory", "a?_pragma=query_only(1)", "new\nline", `back\slash`)
	}
	for _, name := range names {
		t.Chdir(t.TempDir())
		s := open(t, name)
		expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "t"), step(0, []byte("v"))))
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(name + suffix)
			expect.NoError(t, err)
			if runtime.GOOS != "windows" && info.Mode() != 0o600 {
				t.Errorf("%q has mode %v", name+suffix, info.Mode())
			}
		}
		expect.NoError(t, s.Close())
		if left, _ := os.ReadDir("."); len(left) != 1 {
			t.Errorf("%q: files after Close: %v", name, left)
		}
		if n := count(t, open(t, name), "t"); n != 1 {
			t.Errorf("%q: %d records after reopening", name, n)
		}
	}
}

func TestBadPaths(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{"": "path is empty", dir: "not a regular file", filepath.Join(dir, "no", "x.db"): "folder exists"} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) = %v, want %q", path, err, want)
		}
	}
	if _, err := Open(t.Context(), filepath.Join(dir, "no", "x.db")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func TestRefusedFilesAreLeftAlone(t *testing.T) {
	text := func(s string) func(string) {
		return func(path string) { expect.NoError(t, os.WriteFile(path, []byte(s), 0o600)) }
	}
	raw := func(script string) func(string) {
		return func(path string) { expect.NoError(t, openRaw(t, path, script).Close()) }
	}
	altered := func(script string) func(string) {
		return func(path string) {
			expect.NoError(t, open(t, path).Close())
			raw(script)(path)
		}
	}
	for name, c := range map[string]struct {
		make func(path string)
		want string
	}{
		"one byte":       {text("x"), "not a SQLite database"},
		"text":           {text(strings.Repeat("notes\n", 1000)), "not a database"},
		"newer":          {altered(`UPDATE superstep_format SET version = 3; DROP TABLE superstep_records`), "upgrade"},
		"no version":     {altered(`DELETE FROM superstep_format`), "no known version"},
		"dropped table":  {altered(`DROP TABLE superstep_records`), "superstep_records"},
		"dropped column": {altered(`DROP INDEX superstep_threads_graph_due; ALTER TABLE superstep_threads DROP COLUMN graph`), "graph"},
		"same name":      {raw(`CREATE TABLE superstep_threads (x)`), "superstep_format"},
		"UTF-16":         {raw(`PRAGMA encoding = 'UTF-16le'; CREATE TABLE host (x)`), "UTF-16"},
		"truncated": {func(path string) {
			expect.NoError(t, open(t, path).Close())
			expect.NoError(t, os.Truncate(path, 6000))
		}, "malformed"},
	} {
		path := tempPath(t)
		c.make(path)
		before, _ := os.ReadFile(path)
		if _, err := Open(t.Context(), path); !errors.Is(err, checkpoint.ErrFormat) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want ErrFormat and %q", name, err, c.want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestDamagedPageIsNotAMissingThread(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	expect.NoError(t, s.Commit(t.Context(), acquire(t, s, "t"), step(0, []byte("v"))))
	expect.NoError(t, s.Close())
	data, err := os.ReadFile(path)
	expect.NoError(t, err)
	clear(data[2*4096:])
	expect.NoError(t, os.WriteFile(path, data, 0o600))
	if _, _, err := open(t, path).Read(t.Context(), "t", steps); !errors.Is(err, checkpoint.ErrFormat) {
		t.Errorf("got %v, want ErrFormat", err)
	}
}

func TestHostTablesAreUndisturbed(t *testing.T) {
	path := tempPath(t)
	host := openRaw(t, path, `PRAGMA user_version = 7; CREATE TABLE threads (x); INSERT INTO threads VALUES ('mine')`)
	s := open(t, path)
	expect.NoError(t, s.Delete(t.Context(), acquire(t, s, "t")))
	var got string
	expect.NoError(t, host.QueryRow(`SELECT x || user_version FROM threads, pragma_user_version`).Scan(&got))
	if got != "mine7" {
		t.Errorf("the host reads %q", got)
	}
}

func TestConcurrentFirstOpens(t *testing.T) {
	for range 10 {
		path := tempPath(t)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				s, err := Open(t.Context(), path)
				if err == nil {
					err = s.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
}

func TestClosed(t *testing.T) {
	s := open(t, tempPath(t))
	lease := acquire(t, s, "t")
	expect.NoError(t, s.Close())
	_, _, readErr := s.Read(context.Background(), "t")
	_, listErr := s.List(context.Background(), checkpoint.Query{})
	for _, err := range []error{readErr, listErr, s.Commit(t.Context(), lease, step(0, []byte("v")))} {
		if err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("got %v, want an error that says closed", err)
		}
	}
}

func TestFileSize(t *testing.T) {
	path := tempPath(t)
	s := open(t, path, WithoutFsync())
	lease := acquire(t, s, "chat")
	for n := range 5000 {
		expect.NoError(t, s.Commit(t.Context(), lease, step(n, message)))
	}
	expect.NoError(t, s.Close())
	info, err := os.Stat(path)
	expect.NoError(t, err)
	t.Logf("%d bytes", info.Size())
	if info.Size() > 7_500_000 {
		t.Errorf("5,000 steps of %d bytes take %d", len(message), info.Size())
	}
}

func TestQueriesUseAnIndexAndNeverSort(t *testing.T) {
	s := open(t, tempPath(t))
	const byKey = "SEARCH superstep_records USING INDEX sqlite_autoindex_superstep_records_1 (thread=? AND key>? AND key<?)"
	for query, want := range map[string]string{
		selectRecords:           byKey,
		selectRecords + " DESC": byKey,
	} {
		rows, err := s.db.Query("EXPLAIN QUERY PLAN "+query, "a", "b", "c")
		expect.NoError(t, err)
		plan, err := collect(t.Context(), rows, 0, func() (detail string, err error) {
			err = rows.Scan(new(int), new(int), new(int), &detail)
			return detail, err
		})
		expect.NoError(t, err)
		if diff := cmp.Diff([]string{want}, plan); diff != "" {
			t.Errorf("%s:\n%s", query, diff)
		}
	}
}
