package runnertest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A faultyStore fails at one write, before or after it has taken effect.
type faultyStore struct {
	checkpoint.Store
	fault
	writes atomic.Int64
}

type fault struct {
	at      int64
	applied bool // the write is stored, but its reply is lost
	fatal   bool // all later writes fail too, as if the process had died
}

func (s *faultyStore) write(do func() error) error {
	n := s.writes.Add(1)
	switch {
	case n < s.at || n > s.at && !s.fatal:
		return do()
	case n == s.at && s.applied:
		return errors.Join(do(), errDead)
	}
	return errDead
}

func (s *faultyStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, _ error) {
	err := s.write(func() (err error) {
		previous, err = s.Store.Acquire(ctx, lease, create)
		return err
	})
	return previous, err
}

func (s *faultyStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	return s.write(func() error { return s.Store.Commit(ctx, lease, batch) })
}

func (s *faultyStore) Post(ctx context.Context, thread string, post checkpoint.Post) (info checkpoint.Thread, _ error) {
	err := s.write(func() (err error) {
		info, err = s.Store.Post(ctx, thread, post)
		return err
	})
	return info, err
}

func TestFaultAtEveryWrite(t *testing.T) { failEachWrite(t) }

// While an observer dawdles, the thread's status is stored ahead of its run's.
func TestFaultBetweenAThreadsStatusAndItsRuns(t *testing.T) {
	failEachWrite(t, graph.WithObserver(func(_ context.Context, e graph.Event) {
		if e.Kind == graph.RunEnd {
			time.Sleep(100 * time.Millisecond)
		}
	}))
}

func failEachWrite(t *testing.T, options ...graph.Option) {
	for _, f := range []fault{{}, {applied: true}, {fatal: true}, {applied: true, fatal: true}} {
		for reached := true; reached && !t.Failed(); {
			f.at, reached = f.at+1, false // A case that -run leaves out ends the loop.
			t.Run(fmt.Sprintf("%+v", f), func(t *testing.T) {
				virtually(t, func(r *rig) { reached = r.survives(f, options) })
			})
		}
	}
}

// A laggingStore takes a while on the way to each read or write, and on the way back.
type laggingStore struct {
	checkpoint.Store
	mu     sync.Mutex
	random *rand.Rand
}

// lag is mostly short, and sometimes outlasts the runner's timers.
func (s *laggingStore) lag() {
	s.mu.Lock()
	wait := time.Duration(s.random.Int64N(int64(time.Millisecond) << s.random.IntN(8)))
	s.mu.Unlock()
	time.Sleep(wait)
}

func (s *laggingStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	s.lag()
	defer s.lag()
	return s.Store.Acquire(ctx, lease, create)
}

func (s *laggingStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	s.lag()
	defer s.lag()
	return s.Store.Commit(ctx, lease, batch)
}

func (s *laggingStore) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	s.lag()
	defer s.lag()
	return s.Store.Post(ctx, thread, post)
}

func (s *laggingStore) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	s.lag()
	defer s.lag()
	return s.Store.Read(ctx, thread, ranges...)
}

var lagSeeds = flag.Uint64("lag-seeds", 100, "how many timings TestFaultOnALaggingStore tries")

func TestFaultOnALaggingStore(t *testing.T) {
	for seed := range *lagSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			virtually(t, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				f := fault{at: 1 + random.Int64N(70), applied: seed&1 == 0, fatal: seed&2 == 0}
				store := &laggingStore{Store: r.Open(), random: random}
				r.Open = func() checkpoint.Store { return store }
				r.survives(f, nil)
			})
		})
	}
}

// survives takes a thread through each kind of request, and reports whether the fault came.
func (r *rig) survives(f fault, options []graph.Option) bool {
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Minute)
	defer cancel()
	r.ctx = ctx
	g := chain("g", on("full", sleep(time.Second)), on("woke", listen(year)), on("paid", ask), on("c", ask)).With(options...)
	store := &faultyStore{Store: r.Open(), fault: f}
	frail, sound := r.hostOn(store, []*graph.Graph{g}), r.client(g)
	// The heir comes late, so that until the fault all work is the frail process's.
	watching := make(chan struct{})
	defer func() {
		cancel()
		<-watching
	}()
	go func() {
		defer close(watching)
		for !pause(ctx.Done()) {
			if store.writes.Load() >= f.at {
				r.host(g)
				return
			}
		}
	}()
	// A caller whose call fails makes it again, elsewhere.
	call := func(do func(h host) error) {
		r.Helper()
		if do(frail) != nil {
			r.ok(do(sound))
		}
	}
	submit := func(request runner.Request) (run runner.Run) {
		call(func(h host) (err error) {
			run, err = h.Submit(ctx, "t", request)
			return err
		})
		return run
	}
	answer := func(run runner.Run) {
		id := sound.ends(run, runner.Paused).Interrupts[0].ID
		call(func(h host) error {
			err := h.Answer(ctx, "t", confirm.Answer(id, "yes"))
			if errors.Is(err, graph.ErrAnswered) {
				return nil
			}
			return err
		})
	}

	full := submit(runner.Request{Input: says("full"), Key: "1"})
	dropped := submit(runner.Request{Input: says("dropped"), Key: "2"})
	interrupted := submit(runner.Request{Input: says("interrupted"), Key: "3"})
	call(func(h host) error { return h.Cancel(ctx, "t", dropped.ID) })
	call(func(h host) error { return webhook.Send(ctx, h.Runner, "t", "paid", "4") })
	answer(full)
	sound.ends(interrupted, runner.Paused)
	last := submit(runner.Request{Input: says("last"), Key: "5", IfBusy: runner.Interrupt})
	answer(last)
	sound.finishes(last, "full", "woke", "paid", "yes", "d", "interrupted", "a", "b", "c", "last", "a", "b", "c", "yes")

	events := r.collect(sound.Join(ctx, "t", last.ID, 0))
	r.equal(events[len(events)-1].Run.Status, runner.Done)
	sound.ends(full, runner.Done)
	sound.ends(dropped, runner.Cancelled)
	sound.ends(interrupted, runner.Cancelled)
	r.eventually("nothing is due", func() bool { return sound.state("t").Due.IsZero() })
	return store.writes.Load() >= f.at
}

// A lateStore takes a second to reply to a commit.
type lateStore struct{ checkpoint.Store }

func (s lateStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	defer time.Sleep(time.Second)
	return s.Store.Commit(ctx, lease, batch)
}

func TestAVisitThatEndsLateLeavesNoEventsToTheNextThreadOfItsID(t *testing.T) {
	virtually(t, func(r *rig) {
		g := chain("g", on("secret", speak(3)))
		h := r.hostOn(lateStore{r.Open()}, []*graph.Graph{g})
		h.reaches(h.say("t", "secret"), runner.Done)
		r.beginsAnew(h)
	})
}
