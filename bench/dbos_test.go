package bench

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

// A dbosDatabase makes an empty database, and returns its URL for DBOS.
type dbosDatabase func(testing.TB) string

func dbosOnPostgres(tb testing.TB) string { return server.DSN(tb) }

func dbosOnSQLite(tb testing.TB) string { return "sqlite:" + filepath.Join(tb.TempDir(), "dbos.db") }

// dbosFiveSteps is the workflow that does what fiveSteps does.
func dbosFiveSteps(workflow dbos.Context, n int) (int, error) {
	for range durableSteps {
		next, err := dbos.RunAsStep(workflow, func(context.Context) (int, error) { return n + 1, nil })
		if err != nil {
			return 0, err
		}
		n = next
	}
	return n, nil
}

// launchDBOS starts DBOS with its default settings, until the test ends.
func launchDBOS(tb testing.TB, database dbosDatabase) dbos.Context {
	app := must(dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: database(tb), Logger: slog.New(slog.DiscardHandler)}))
	dbos.RegisterWorkflow(app, dbosFiveSteps)
	dbos.RegisterWorkflow(app, dbosNap)
	check(dbos.Launch(app))
	tb.Cleanup(func() { check(dbos.Shutdown(app, time.Minute)) })
	return app
}

// runDBOS runs dbosFiveSteps to its end. An option can send it through a queue.
func runDBOS(app dbos.Context, id string, options ...dbos.WorkflowOption) int {
	handle := must(dbos.RunWorkflow(app, dbosFiveSteps, 0, append(options, dbos.WithWorkflowID(id))...))
	return must(handle.GetResult())
}

func dbosRuns(database dbosDatabase, callers int) setup {
	return func(tb testing.TB) func() {
		app := launchDBOS(tb, database)
		return byCallers(callers, func(id string) int { return runDBOS(app, id) })
	}
}

// dbosNap sleeps durably, and returns how late it woke.
func dbosNap(workflow dbos.Context, nap time.Duration) (time.Duration, error) {
	began := time.Now()
	_, err := dbos.Sleep(workflow, nap)
	return time.Since(began) - nap, err
}
