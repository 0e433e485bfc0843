package encrypted_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/pgmemory"
	"github.com/superstep/superstep/memory/sqlitememory"
)

var server pgtest.Server

func TestMain(m *testing.M) {
	defer server.Close()
	m.Run()
}

var oldKey, newKey, plaintext = keyOf("old"), keyOf("new"), encrypted.Plaintext()

func keyOf(name string) encrypted.Key {
	secret := sha256.Sum256([]byte(name))
	key, err := encrypted.NewKey(secret[:])
	if err != nil {
		panic(err)
	}
	return key
}

func wrap(tb testing.TB, inner checkpoint.Store, key encrypted.Key, others ...encrypted.Key) *encrypted.Store {
	tb.Helper()
	store, err := encrypted.Open(tb.Context(), inner, key, others...)
	expect.NoError(tb, err)
	return store
}

// A database is a real one, and a view of its files.
type database struct {
	store      checkpoint.Store
	openMemory func(threads checkpoint.Store, opts ...memory.Option) (*memory.Store, error)
	// contents returns the bytes of the files that hold its data.
	contents func() []byte
	// log returns those of PostgreSQL's write-ahead log. SQLite's is in contents.
	log func() []byte
}

var databases = map[string]func(testing.TB) database{"sqlite": newSQLite, "postgres": newPostgres}

func eachDatabase(t *testing.T, test func(*testing.T, database)) {
	for name, open := range databases {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func newSQLite(tb testing.TB) database {
	folder := tb.TempDir()
	store, err := sqlite.Open(tb.Context(), filepath.Join(folder, "runs.db"))
	expect.NoError(tb, err)
	tb.Cleanup(func() { _ = store.Close() })
	return database{
		store: store,
		openMemory: func(threads checkpoint.Store, opts ...memory.Option) (*memory.Store, error) {
			return sqlitememory.Open(tb.Context(), threads, opts...)
		},
		contents: func() []byte { return readFolder(tb, folder) },
		log:      func() []byte { return nil },
	}
}

func newPostgres(tb testing.TB) database {
	store, err := postgres.Open(tb.Context(), server.DSN(tb))
	expect.NoError(tb, err)
	tb.Cleanup(func() { _ = store.Close() })
	read := func(pathSQL string) []byte {
		var folder string
		expect.NoError(tb, store.Do(tb.Context(), func(conn *pgx.Conn) error {
			for _, statement := range []string{`ANALYZE`, `CHECKPOINT`} { // the planner keeps samples of values
				_, err := conn.Exec(tb.Context(), statement)
				expect.NoError(tb, err)
			}
			return conn.QueryRow(tb.Context(), `SELECT current_setting('data_directory') || `+pathSQL).Scan(&folder)
		}))
		return readFolder(tb, folder)
	}
	return database{
		store: store,
		openMemory: func(threads checkpoint.Store, opts ...memory.Option) (*memory.Store, error) {
			return pgmemory.Open(tb.Context(), threads, opts...)
		},
		contents: func() []byte { return read(`'/base/' || oid FROM pg_database WHERE datname = current_database()`) },
		log:      func() []byte { return read(`'/pg_wal'`) },
	}
}

func readFolder(tb testing.TB, folder string) []byte {
	entries, err := os.ReadDir(folder)
	expect.NoError(tb, err)
	var all bytes.Buffer
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if !errors.Is(err, os.ErrNotExist) {
			expect.NoError(tb, err)
		}
		all.Write(data)
	}
	return all.Bytes()
}
