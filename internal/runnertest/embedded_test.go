package runnertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/runner"
)

var server pgtest.Server

func TestMain(m *testing.M) {
	database := os.Getenv(databaseVariable)
	if database == "" {
		goleak.VerifyTestMain(withServer{m})
		return
	}
	err := serve(database)
	if err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		os.Exit(1)
	}
}

type withServer struct{ *testing.M }

func (w withServer) Run() int {
	defer server.Close()
	return w.M.Run()
}

type closingStore interface {
	checkpoint.Store
	Close() error
}

// open takes the URL of a PostgreSQL database, or the path of an SQLite file.
func open(ctx context.Context, database string) (closingStore, error) {
	if strings.HasPrefix(database, "postgres") {
		return postgres.Open(ctx, database)
	}
	return sqlite.Open(ctx, database)
}

func newFile(t *testing.T) string     { return filepath.Join(t.TempDir(), "runs.db") }
func newDatabase(t *testing.T) string { return server.DSN(t) }

func siteOn(t *testing.T, database string) Site {
	return Site{Start: runner.Start, Open: func() checkpoint.Store {
		store, err := open(t.Context(), database)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { store.Close() })
		return store
	}}
}

func inMemory(*testing.T) Site {
	store := checkpoint.NewMemory()
	return Site{Start: runner.Start, Open: func() checkpoint.Store { return store }, TokensCross: true}
}

func TestMemory(t *testing.T) { Run(t, inMemory) }

func TestSQLite(t *testing.T) {
	Run(t, func(t *testing.T) Site { return siteOn(t, newFile(t)) })
}

func TestPostgres(t *testing.T) {
	Run(t, func(t *testing.T) Site {
		site := siteOn(t, newDatabase(t))
		site.TokensCross = true
		return site
	})
}
