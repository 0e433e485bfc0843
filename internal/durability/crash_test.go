package durability

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/state"
)

// A failure says how the Nth store call goes wrong.
type failure struct {
	after   bool // it takes effect all the same
	fatal   bool // so does every later call, and the lease is left behind
	watched bool // someone listens, which changes when commits are made
	calls   bool // the job calls its inner graphs
	inbox   bool // its questions are answered while it is busy
}

// failAt runs a job whose Nth call fails, resumes it, and reports whether there was such a call.
func (f failure) failAt(t *testing.T, store checkpoint.Store, n, size int, want state.Snapshot) bool {
	var mu sync.Mutex
	var lease checkpoint.Lease
	calls, id, w := 0, fmt.Sprintf("%+v %d", f, n), newWitness(t)
	failing := &tap{Store: store, around: func(_ context.Context, c call) error {
		mu.Lock()
		defer mu.Unlock()
		if calls++; calls == n && !f.after || calls > n && f.fatal {
			return errStore
		}
		err := c.do()
		if c.method == "Acquire" && err == nil {
			lease = c.lease
		}
		if calls == n {
			return errStore
		}
		return err
	}}
	j, options := job{say: w.say, calls: f.calls}, []graph.Option{graph.WithLease(time.Hour), graph.WithPauseBefore("close")}
	if f.watched {
		options = append(options, j.watch())
	}
	var acknowledged []string
	var approver graph.Option
	var approversError error
	if f.inbox {
		approver = approve(graph.Stored(failing, id), func(id string, err error) {
			if err == nil {
				acknowledged = append(acknowledged, id)
			}
			approversError = errors.Join(approversError, err)
		})
	}
	_, err := finish(t.Context(), func() *graph.Thread { return j.thread(t, failing, id, options...).With(approver) }, size)
	if calls < n {
		must(t, err)
		same(t, "whether the inbox was used", f.inbox, len(acknowledged) > 0)
		return false
	}
	wantError(t, errors.Join(err, approversError), errStore)
	if f.fatal && lease.Owner != "" {
		must(t, store.Commit(t.Context(), lease, checkpoint.Batch{Release: true}))
	}
	w.inspect(dump(t, store, id))
	got, err := finish(t.Context(), always(j.thread(t, store, id, options...)), size)
	if same(t, id, nil, err); t.Failed() {
		t.Fatal("in", id)
	}
	same(t, id, want, got)
	wantFromInbox(t, graph.Stored(store, id), acknowledged)
	return true
}

func (f failure) failEach(t *testing.T, store checkpoint.Store, size int) {
	n, want := 1, cleanRun(t, size)
	for f.failAt(t, store, n, size, want) {
		n++
	}
	if n < 30*size {
		t.Errorf("only %d calls were made", n)
	}
}

func TestPitfallCrashAtEveryStoreCall(t *testing.T) {
	t.Parallel()
	for i := range 8 {
		failure{after: i&1 > 0, fatal: i&2 > 0, watched: i&4 > 0}.failEach(t, checkpoint.NewMemory(), 2)
	}
	onDatabases(t, func(t *testing.T, place string) {
		store := open(t, place)
		failure{fatal: true, watched: true}.failEach(t, store, 1)
		failure{fatal: true, after: true}.failEach(t, store, 1)
	})
}

func TestCrashAtEveryStoreCallWithCalledGraphsAndTheInbox(t *testing.T) {
	t.Parallel()
	for i := 4; i < 16; i++ {
		failure{after: i&1 > 0, fatal: i&2 > 0, calls: i&4 > 0, inbox: i&8 > 0, watched: i&8 > 0}.failEach(t, checkpoint.NewMemory(), 1)
	}
	onDatabases(t, func(t *testing.T, place string) {
		failure{fatal: true, after: true, calls: true, inbox: true}.failEach(t, open(t, place), 1)
	})
}

func TestGraphtestCrashPassesTheJob(t *testing.T) {
	build := func() (*graph.Graph, error) { return quiet().build(nil) }
	must(t, graphtest.Crash(t.Context(), build, state.Update{rounds.Write(2)}, graphtest.Answers(answerTo)))
}

func TestCancellingAtEveryPieceOfWork(t *testing.T) {
	cancelAtEveryPiece(t, false)
	cancelAtEveryPiece(t, true)
}

func cancelAtEveryPiece(t *testing.T, calls bool) {
	want := cleanRun(t, 2)
	for n, reached := 1, true; reached; n++ {
		var mu sync.Mutex
		ctx, cancel := context.WithCancel(t.Context())
		store, w, count := checkpoint.NewMemory(), newWitness(t), 0
		j := job{calls: calls, say: func(verb, mark string) {
			w.say(verb, mark)
			mu.Lock()
			defer mu.Unlock()
			if count++; count == n {
				cancel()
			}
		}}
		_, _ = finish(ctx, always(j.thread(t, store, "t", j.watch())), 2) // it ends wherever it is cancelled
		reached = ctx.Err() != nil
		cancel()
		w.inspect(dump(t, store, "t"))
		got, err := finish(t.Context(), always(j.thread(t, store, "t")), 2)
		must(t, err)
		same(t, fmt.Sprint("cancelled at ", n), want, got)
	}
}

func TestPitfallStoreErrorIsNotAnEmptyThread(t *testing.T) {
	store := checkpoint.NewMemory()
	_, err := quiet().thread(t, store, "t").Invoke(t.Context(), state.Update{rounds.Write(1)})
	answer, before := answerTo(wantPause(t, err)[0]), dump(t, store, "t")
	for _, n := range []int{1, 2} { // the head, and then the state
		for _, invoke := range []bool{false, true} {
			reads := 0
			thread := job{say: func(_, mark string) { t.Errorf("%s ran", mark) }}.thread(t, &tap{Store: store, around: func(_ context.Context, c call) error {
				if c.method == "Read" {
					if reads++; reads == n {
						return errStore
					}
				}
				return c.do()
			}}, "t", graph.WithAbandon())
			if invoke {
				_, err = thread.Invoke(t.Context(), nil)
			} else {
				_, err = thread.Resume(t.Context(), answer)
			}
			wantError(t, err, errStore)
			same(t, "the thread", before, dump(t, store, "t"))
		}
	}
}

// disturbedJob calls each func once, from inside the node that has its mark.
func disturbedJob(w *witness, marks map[string]func()) job {
	var mu sync.Mutex
	return job{say: func(verb, mark string) {
		w.say(verb, mark)
		mu.Lock()
		disturb := marks[mark]
		delete(marks, mark)
		mu.Unlock()
		if disturb != nil {
			disturb()
		}
	}}
}

func TestPitfallPostgresRestartsMidRun(t *testing.T) {
	t.Parallel()
	private, w := pgtest.New(t), newWitness(t)
	store := open(t, private.DSN(t))

	// A short outage is ridden out, with no error.
	j := disturbedJob(w, map[string]func(){"#plan.1.0#": func() { private.Restart(t) }})
	got, err := finish(t.Context(), always(j.thread(t, store, "short", j.watch(), graph.WithLease(time.Minute))), 2)
	must(t, err)
	same(t, "after a restart", cleanRun(t, 2), got)

	// One that outlasts the lease stops the run, which is resumed afterwards.
	w = newWitness(t)
	j = disturbedJob(w, map[string]func(){"#close.0.0#": func() { private.Stop(t) }})
	_, err = finish(t.Context(), always(j.thread(t, store, "long", j.watch(), graph.WithLease(2*time.Second))), 2)
	wantError(t, err, checkpoint.ErrLeaseLost)
	private.Restart(t)
	w.inspect(dump(t, store, "long"))
	got, err = persist(t.Context(), j.thread(t, store, "long"), 2)
	must(t, err)
	same(t, "after an outage", cleanRun(t, 2), got)
}

func TestPitfallPostgresBehindAPooler(t *testing.T) {
	t.Parallel()
	// With one connection for eight runs, none can be holding it across a node.
	store := open(t, pgtest.PgBouncer(t, server.DSN(t))+"&pool_max_conns=1")
	const runs = 8
	var inside, all sync.WaitGroup
	inside.Add(runs)
	want := cleanRun(t, 1)
	for i := range runs {
		meet := sync.OnceFunc(func() { inside.Done(); inside.Wait() })
		thread := disturbedJob(newWitness(t), map[string]func(){"#plan.0.0#": meet}).thread(t, store, fmt.Sprint(i))
		all.Go(func() {
			defer meet()
			if got, err := finish(t.Context(), always(thread), 1); err != nil || !got.Equal(want) {
				t.Errorf("run %d: %v, %v", i, got, err)
			}
		})
	}
	all.Wait()
}
