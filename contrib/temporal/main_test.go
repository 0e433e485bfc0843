package temporal_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/internal/temporaltest"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/state"
)

var (
	sharedPostgres pgtest.Server
	sharedTemporal temporaltest.Server
)

func TestMain(m *testing.M) {
	if config := os.Getenv(workerVariable); config != "" {
		if err := serve(config); err != nil {
			fmt.Fprintln(os.Stderr, "worker:", err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(servers{m})
}

type servers struct{ *testing.M }

func (s servers) Run() int {
	defer sharedPostgres.Close()
	defer sharedTemporal.Close()
	return s.M.Run()
}

// A rig is a task queue and a database of one test's own.
type rig struct {
	testing.TB
	*temporal.Client
	ctx   context.Context // ends long after any test should have
	conn  client.Client
	store *postgres.Store

	address, dsn, queue string
}

func newRig(tb testing.TB, options ...temporal.Option) *rig {
	return rigOn(tb, &sharedTemporal, &sharedPostgres, options...)
}

func rigOn(tb testing.TB, ts *temporaltest.Server, ps *pgtest.Server, options ...temporal.Option) *rig {
	tb.Helper()
	r := &rig{TB: tb, conn: ts.Dial(tb), address: ts.Address(tb), dsn: ps.DSN(tb), queue: rand.Text()}
	var cancel func()
	r.ctx, cancel = context.WithTimeout(tb.Context(), 8*time.Minute)
	tb.Cleanup(cancel)
	var err error
	r.store, err = postgres.Open(r.ctx, r.dsn)
	r.ok(err)
	tb.Cleanup(func() { r.store.Close() })
	r.Client, err = temporal.New(r.conn, r.queue, r.store, options...)
	r.ok(err)
	return r
}

// work runs a worker in this process, until stop is called or the test ends.
func (r *rig) work(options worker.Options, graphs ...*graph.Graph) (stop func()) {
	r.Helper()
	w, err := r.NewWorker(options, graphs...)
	r.ok(err)
	r.ok(w.Start())
	stop = sync.OnceFunc(w.Stop)
	r.Cleanup(stop)
	return stop
}

func (r *rig) ok(err error) {
	r.Helper()
	expect.NoError(r, err)
}

func (r *rig) is(err, want error) {
	r.Helper()
	expect.ErrorIs(r, err, want)
}

func (r *rig) equal(got, want any) {
	r.Helper()
	expect.Equal(r, got, want)
}

func (r *rig) start(g *graph.Graph, id string, input ...state.Write) *temporal.Thread {
	r.Helper()
	t := r.Thread(g, id)
	r.ok(t.Start(r.ctx, input))
	return t
}

// finishes waits for the thread to be done, with that trail.
func (r *rig) finishes(t *temporal.Thread, want ...string) state.Snapshot {
	r.Helper()
	out, err := t.Wait(r.ctx)
	r.ok(err)
	r.equal(toy.Trail.Get(out), want)
	return out
}

func (r *rig) failure(t *temporal.Thread) error {
	_, err := t.Wait(r.ctx)
	return err
}

func (r *rig) pauses(t *temporal.Thread) *graph.Paused {
	r.Helper()
	return expect.ErrorAs[*graph.Paused](r, r.failure(t))
}

// reaches waits for a status of which the servers give no notice.
func (r *rig) reaches(t *temporal.Thread, wanted func(temporal.Status) bool) {
	r.Helper()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		s, err := t.Status(r.ctx)
		if r.ok(err); wanted(s) {
			return
		}
	}
}

func hasStatus(want checkpoint.Status) func(temporal.Status) bool {
	return func(s temporal.Status) bool { return s.Status == want }
}

func unscheduled(s temporal.Status) bool { return !s.Scheduled }

// restsAs also asks for a status, since a thread is unscheduled at its start too if
// Temporal was slow to take the signal.
func restsAs(want checkpoint.Status) func(temporal.Status) bool {
	return func(s temporal.Status) bool { return s.Status == want && !s.Scheduled }
}

func (r *rig) receive(c <-chan struct{}) {
	r.Helper()
	select {
	case <-c:
	case <-r.ctx.Done():
		r.Fatal("the signal never came")
	}
}

func answer(p *graph.Paused, value string) graph.Answer {
	return toy.Confirm.Answer(p.Interrupts[0].ID, value)
}
