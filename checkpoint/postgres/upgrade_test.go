package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	notes = state.Reduced("notes", reducer.Append[string]())
	size  = graph.Question{Name: "size", Prompt: json.RawMessage(`"How many?"`)}
)

// orders is the graph that made the fixture. Each node calls visit first, and the
// question is asked inside a subgraph.
func orders(t *testing.T, store checkpoint.Store, visit func(node string) error) *graph.Graph {
	note := func(node string) graph.NodeFunc {
		return func(context.Context, state.Snapshot) (state.Update, error) {
			return state.Update{notes.Write([]string{node})}, visit(node)
		}
	}
	ask := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		reply, err := graph.Ask(ctx, size)
		return state.Update{notes.Write([]string{string(reply.Value)})}, err
	}
	review, err := graph.New(notes).AddNode("check", note("check")).AddNode("ask", ask).
		AddEdge(graph.Start, "check").AddEdge("check", "ask").AddEdge("ask", graph.End).Compile()
	expect.NoError(t, err)
	g, err := graph.New(notes).AddNode("draft", note("draft")).AddSubgraph("review", review).AddNode("ship", note("ship")).
		AddEdge(graph.Start, "draft").AddEdge("draft", "review").AddEdge("review", "ship").AddEdge("ship", graph.End).
		Compile(graph.WithName("orders"), graph.WithCheckpointer(store), graph.WithLease(time.Second))
	expect.NoError(t, err)
	return g
}

// released returns a database as the first release left it. The fixture is the
// output of pg_dump --inserts, and never changes.
func released(t *testing.T) (dsn string) {
	dump, err := os.ReadFile("testdata/v1.sql")
	expect.NoError(t, err)
	dsn = server.DSN(t)
	run(t, dsn, string(dump))
	return dsn
}

const everyRecord = `SELECT string_agg(r::text, ' ' ORDER BY thread, key) FROM superstep_records r`

func TestReleasedThreadsResume(t *testing.T) {
	dsn := released(t)
	run(t, dsn, `UPDATE superstep_threads SET expires = '-infinity'`) // whatever this machine's clock says
	before := run(t, dsn, everyRecord)
	s := open(t, dsn)
	if after := run(t, dsn, everyRecord); before == "" || after != before {
		t.Errorf("the records were\n%s\nand are\n%s", before, after)
	}
	for _, c := range []struct {
		id     string
		status checkpoint.Status
		isDue  bool
		runs   []string
	}{
		{"paused 図", checkpoint.Paused, true, []string{"ship"}},
		{"crashed", checkpoint.Running, true, []string{"ship"}},
		{"failed", checkpoint.Failed, false, []string{"ship"}},
		{"done", checkpoint.Done, false, nil},
	} {
		info, _, err := s.Read(t.Context(), c.id)
		expect.NoError(t, err)
		if info.Status != c.status || info.Graph != "orders" || !info.Created.Equal(info.Updated) || info.Due.Equal(info.Updated) != c.isDue || info.Due.IsZero() == c.isDue {
			t.Errorf("%s is %+v", c.id, info)
		}
		summary, err := graph.Stored(s, c.id).Summary(t.Context())
		expect.NoError(t, err)
		var answers []graph.Answer
		for _, in := range summary.Interrupts {
			answers = append(answers, graph.Answer{ID: in.ID, Value: json.RawMessage(`3`)})
		}
		var ran []string
		out, err := orders(t, s, func(node string) error {
			ran = append(ran, node)
			return nil
		}).Thread(c.id).Resume(t.Context(), answers...)
		expect.NoError(t, err)
		if want := []string{c.id, "draft", "check", "3", "ship"}; !slices.Equal(notes.Get(out), want) || !slices.Equal(ran, c.runs) {
			t.Errorf("%s ran %q and ended with %q, want %q and %q", c.id, ran, notes.Get(out), c.runs, want)
		}
	}
	acquire(t, s, "new")
}

// awaitLockWaiters returns once n sessions of the database wait for a lock.
func awaitLockWaiters(t *testing.T, dsn, n string) {
	const waiting = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
	for start := time.Now(); run(t, dsn, waiting) != n; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("%s sessions wait, want %s", run(t, dsn, waiting), n)
		}
	}
}

// connect opens a session of the host's, and runs a script in it.
func connect(t *testing.T, dsn, script string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), dsn)
	expect.NoError(t, err)
	t.Cleanup(func() { hangUp(conn) })
	_, err = conn.Exec(t.Context(), script)
	expect.NoError(t, err)
	return conn
}

func TestProcessesUpgradeTogetherAndShutOutTheReleasedVersion(t *testing.T) {
	const (
		oldAcquire = `SELECT superstep_acquire('done', 'old', '1 hour', true, false)`
		oldCommit  = `SELECT superstep_commit('done', 'old', 1, false, '{k}', '{""}', '{v}', '', '', NULL)`
		oldDelete  = `SELECT superstep_delete('done', 'old', false)`
		oldPut     = `INSERT INTO superstep_records SELECT num, 'k', 'v' FROM superstep_threads WHERE id = 'done' AND owner = 'old'`
	)
	dsn := released(t)
	before := run(t, dsn, everyRecord)
	old := connect(t, dsn, oldAcquire)

	// A long read holds the upgrade up, until the others all wait behind it.
	reader := connect(t, dsn, `BEGIN; SELECT FROM superstep_threads`)
	var opens errgroup.Group
	for range 4 {
		opens.Go(func() error {
			s, err := Open(t.Context(), dsn)
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	awaitLockWaiters(t, dsn, "4")
	waited := make(chan error)
	go func() {
		_, err := old.Exec(t.Context(), strings.Replace(oldAcquire, "done", "failed", 1))
		waited <- err
	}()
	awaitLockWaiters(t, dsn, "5")
	hangUp(reader)
	if err := <-waited; err == nil {
		t.Error("an old Acquire that waited for the upgrade succeeded")
	}
	expect.NoError(t, opens.Wait())

	for _, sql := range []string{oldAcquire, oldCommit, oldDelete} {
		if _, err := old.Exec(t.Context(), sql); err == nil || !strings.Contains(err.Error(), "upgrade superstep") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	_, err := old.Exec(t.Context(), oldPut)
	expect.NoError(t, err)
	if run(t, dsn, everyRecord) != before {
		t.Error("the released version changed the records")
	}
	_, err = open(t, dsn).Acquire(t.Context(), checkpoint.Lease{Thread: "done", Owner: "new"}, false)
	if !errors.Is(err, checkpoint.ErrBusy) {
		t.Errorf("while the old runner may still be in a node: got %v, want ErrBusy", err)
	}
}

func TestFailedUpgradeChangesNothing(t *testing.T) {
	const everyThread = `SELECT string_agg(concat(t, f), ' ' ORDER BY num) FROM superstep_threads t, superstep_format f`
	dsn := released(t)
	before := run(t, dsn, `CREATE TABLE superstep_threads_labels (); `+everyThread) // it takes the name of the last index
	if _, err := Open(t.Context(), dsn); err == nil {
		t.Fatal("the upgrade succeeded")
	}
	if after := run(t, dsn, everyThread); after != before {
		t.Errorf("the threads were\n%s\nand are\n%s", before, after)
	}
	run(t, dsn, `DROP TABLE superstep_threads_labels`)
	open(t, dsn)
}
