package durability

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/state"
)

var server pgtest.Server

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := playRole(role, os.Getenv(placeVariable), os.Args[1:]); err != nil {
			fmt.Println("error", err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(suite{m})
}

type suite struct{ *testing.M }

func (s suite) Run() int {
	defer server.Close()
	return s.M.Run()
}

type database interface {
	checkpoint.Store
	io.Closer
}

// openPlace opens a DSN or the path of a file.
func openPlace(ctx context.Context, place string) (database, error) {
	if strings.HasPrefix(place, "postgres") {
		return postgres.Open(ctx, place)
	}
	return sqlite.Open(ctx, place)
}

func open(t *testing.T, place string) checkpoint.Store {
	t.Helper()
	store, err := openPlace(t.Context(), place)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func onDatabases(t *testing.T, test func(t *testing.T, place string)) {
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, filepath.Join(t.TempDir(), "runs.db")) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, server.DSN(t)) })
}

func onStores(t *testing.T, test func(t *testing.T, store checkpoint.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, checkpoint.NewMemory()) })
	onDatabases(t, func(t *testing.T, place string) { test(t, open(t, place)) })
}

var must, wantError = expect.NoError, expect.ErrorIs

var byChannel = cmp.Transformer("channels", func(s state.Snapshot) map[string]any { return maps.Collect(s.All()) })

// taskDetails differ from run to run, or are absent from format 1. The tests of package
// graph check them.
var taskDetails = cmpopts.IgnoreFields(graph.TaskSummary{}, "ID", "In", "Started", "Inner", "Result", "Send", "Args")

func same[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, byChannel, taskDetails); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantPause(t testing.TB, err error) []graph.Interrupt {
	t.Helper()
	return expect.ErrorAs[*graph.Paused](t, err).Interrupts
}

func compile(t testing.TB, b *graph.Builder, store checkpoint.Store, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(graph.WithCheckpointer(store), graph.WithOptions(options...))
	must(t, err)
	return g
}

// chain joins nodes in a line from Start to End.
func chain(b *graph.Builder, nodes ...string) *graph.Builder {
	from := graph.Start
	for _, to := range nodes {
		b, from = b.AddEdge(from, to), to
	}
	return b.AddEdge(from, graph.End)
}

func writes(update ...state.Write) graph.NodeFunc {
	return func(context.Context, state.Snapshot) (state.Update, error) { return update, nil }
}

func history(t testing.TB, thread *graph.StoredThread) (all []graph.Checkpoint) {
	t.Helper()
	for c, err := range thread.History(context.Background(), 0) {
		must(t, err)
		all = append(all, c)
	}
	return all
}
