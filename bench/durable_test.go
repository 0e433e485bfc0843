package bench

import (
	"crypto/rand"
	"sync"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
)

const (
	durableSteps = 5
	// runsEach is how many runs a caller makes in turn, so that callers drift apart.
	runsEach = 10
)

// durableRows compares short runs, each on a new thread, with DBOS's workflows.
// DBOS opens SQLite without fsync, so we do too.
func durableRows() []row {
	noFsync := onSQLite(sqlite.WithoutFsync())
	compare := func(name string, callers int, ours opener, theirs dbosDatabase, target float64) row {
		return row{name: name, units: callers * runsEach, ours: durableRuns(ours, callers), dbos: dbosRuns(theirs, callers), overDBOS: target}
	}
	return []row{
		compare("Durable run of five steps, PostgreSQL, one caller", 1, onPostgres, dbosOnPostgres, 2.5),
		compare("Durable run of five steps, PostgreSQL, 64 callers", 64, onPostgres, dbosOnPostgres, 4),
		compare("Durable run of five steps, SQLite without fsync, one caller", 1, noFsync, dbosOnSQLite, 3.6),
		compare("Durable run of five steps, SQLite without fsync, 64 callers", 64, noFsync, dbosOnSQLite, 14),
	}
}

// byCallers returns the work of several callers at once, who each make runsEach
// runs in turn. run gets a new ID, and returns what its steps counted to.
func byCallers(callers int, run func(id string) int) (work func()) {
	return func() {
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				for range runsEach {
					expect(run(rand.Text()), durableSteps)
				}
			})
		}
		group.Wait()
	}
}

// fiveSteps is a chain that counts its steps.
func fiveSteps(store checkpoint.Store) *graph.Graph {
	b := graph.New(count)
	last := line(b, graph.Start, names(durableSteps), plusOne)
	return must(b.AddEdge(last, graph.End).Compile(graph.WithName("five steps"), graph.WithCheckpointer(store)))
}

func durableRuns(open opener, callers int) setup {
	return func(tb testing.TB) func() {
		g := fiveSteps(open(tb))
		return byCallers(callers, func(id string) int { return count.Get(must(g.Thread(id).Invoke(ctx, nil))) })
	}
}
