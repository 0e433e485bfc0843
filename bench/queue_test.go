package bench

import (
	"context"
	"crypto/rand"
	"math"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// dbosPolling is how often DBOS looks at its queue and at a result. Its defaults
// are far slower.
const dbosPolling = 10 * time.Millisecond

// queueRows sends the runs of durableRows through package runner, and through a
// queue of DBOS.
func queueRows() []row {
	noFsync := onSQLite(sqlite.WithoutFsync())
	compare := func(name string, callers int, ours opener, theirs dbosDatabase) row {
		return row{name: name, units: callers * runsEach, ours: queuedRuns(ours, callers), dbos: dbosQueuedRuns(theirs, callers), overDBOS: 3}
	}
	start := func(name string, open opener) row {
		return row{name: name, ours: untilFirstNode(open), floor: oneCommit(open), floorIs: "one commit", overFloor: 3}
	}
	return []row{
		compare("Queued run of five steps, PostgreSQL, one caller", 1, onPostgres, dbosOnPostgres),
		compare("Queued run of five steps, PostgreSQL, 64 callers", 64, onPostgres, dbosOnPostgres),
		compare("Queued run of five steps, SQLite without fsync, one caller", 1, noFsync, dbosOnSQLite),
		compare("Queued run of five steps, SQLite without fsync, 64 callers", 64, noFsync, dbosOnSQLite),
		start("From submit to first node, PostgreSQL", onPostgres),
		start("From submit to first node, SQLite", onSQLite()),
	}
}

// startRunner runs g until the test ends.
func startRunner(tb testing.TB, store checkpoint.Store, g *graph.Graph, options ...runner.Option) *runner.Runner {
	r := must(runner.Start(store, []*graph.Graph{g}, options...))
	tb.Cleanup(func() { check(r.Shutdown(ctx)) })
	return r
}

func oneNode(node graph.NodeFunc) *graph.Graph {
	b := graph.New(count).AddNode("only", node).AddEdge(graph.Start, "only").AddEdge("only", graph.End)
	return must(b.Compile(graph.WithName("one node")))
}

// finish waits for a run, and returns what it counted to.
func finish(r *runner.Runner, run runner.Run) int {
	check(must(r.Wait(ctx, run.Thread, run.ID)).Err())
	thread := r.Graph(run.Graph).Thread(run.Thread)
	return count.Get(must(thread.State(ctx)).Values)
}

func queuedRuns(open opener, callers int) setup {
	return func(tb testing.TB) func() {
		store := open(tb)
		r := startRunner(tb, store, fiveSteps(store))
		return byCallers(callers, func(id string) int { return finish(r, must(r.Submit(ctx, id, runner.Request{}))) })
	}
}

func dbosQueuedRuns(database dbosDatabase, callers int) setup {
	return func(tb testing.TB) func() {
		app := launchDBOS(tb, database)
		queue := must(dbos.RegisterQueue(app, "runs", dbos.WithQueueBasePollingInterval(dbosPolling)))
		return byCallers(callers, func(id string) int {
			handle := must(dbos.RunWorkflow(app, dbosFiveSteps, 0, dbos.WithQueue(queue), dbos.WithWorkflowID(id)))
			return must(handle.GetResult(dbos.WithHandlePollingInterval(dbosPolling)))
		})
	}
}

// untilFirstNode keeps each run in its node until the benchmark ends, so that the time
// holds nothing of the end of the run before.
func untilFirstNode(open opener) setup {
	return func(tb testing.TB) func() {
		entered, over := make(chan struct{}, 1), make(chan struct{})
		g := oneNode(func(context.Context, state.Snapshot) (state.Update, error) {
			entered <- struct{}{}
			<-over
			return nil, nil
		})
		r := startRunner(tb, open(tb), g, runner.WithConcurrency(math.MaxInt), runner.WithLease(time.Hour))
		tb.Cleanup(func() { close(over) })
		return func() {
			must(r.Submit(ctx, rand.Text(), runner.Request{}))
			<-entered
		}
	}
}

func oneCommit(open opener) setup {
	return func(tb testing.TB) func() {
		store, lease := open(tb), checkpoint.Lease{Thread: "t", Owner: "bench", TTL: time.Hour}
		must(store.Acquire(ctx, lease, true))
		return func() {
			check(store.Commit(ctx, lease, checkpoint.Batch{Ops: []checkpoint.Op{{Key: rand.Text(), Value: []byte("1")}}}))
		}
	}
}
