package temporal_test

import (
	"strconv"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/internal/temporaltest"
)

// Each server crashes with one thread in a node, one paused, one waiting for its
// deadline, one waiting for a worker, and a client in Wait.
func TestRestartOfEitherServerLosesNothing(t *testing.T) {
	t.Parallel()
	ts, ps := temporaltest.New(t), pgtest.New(t)
	f := rigOn(t, ts, ps).fleet()
	f.config.Slots = 1
	for _, server := range []struct {
		name        string
		stop, start func()
	}{
		{"temporal", ts.Stop, func() { ts.Address(t) }},
		{"postgres", func() { ps.Stop(t) }, func() { ps.Restart(t) }},
	} {
		id := f.add()
		paused, timed := f.start(asking(), server.name+"-paused"), f.start(expiring(), server.name+"-timed")
		question := f.pauses(paused)
		f.reaches(timed, func(s temporal.Status) bool { return s.Status == checkpoint.Paused || s.Status == checkpoint.Done })
		f.setTrap(server.name+"-running", "b")
		running := f.start(probe{}.signed(), server.name+"-running")
		f.trapped(server.name + "-running")
		queued := f.start(idle(1), server.name+"-queued")
		waited := make(chan error, 1)
		go func() { waited <- f.failure(running) }()

		server.stop()
		f.release(id)
		server.start()

		f.ok(<-waited)
		f.finishes(running, "a", strconv.Itoa(id), "c")
		f.finishes(queued, "a")
		f.reaches(timed, func(s temporal.Status) bool { return s.Status == checkpoint.Done })
		f.finishes(timed, "a", "expired")
		f.ok(paused.Resume(f.ctx, answer(question, "yes")))
		f.finishes(paused, "a", "yes")
		f.reaches(paused, unscheduled)
		f.kill(id)
	}
	f.checkNothingRanAgain()
}
