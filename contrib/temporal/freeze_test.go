//go:build unix

package temporal_test

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
)

func TestPitfallFrozenWorkerCannotCommitWhenItWakes(t *testing.T) {
	t.Parallel()
	// Each poll that the frozen worker left open swallows an attempt, so keep them short.
	f, g := newRig(t, temporal.WithHeartbeatTimeout(3*time.Second)).fleet(), probe{}.signed()
	frozen := f.add()
	f.setTrap("t", "b")
	thread := f.start(g, "t")
	f.trapped("t")
	f.ok(f.workers[frozen].Process.Signal(syscall.SIGSTOP))

	heir := strconv.Itoa(f.add())
	f.finishes(thread, "a", heir, "c")
	history := func() (all []graph.Checkpoint) {
		for c, err := range graph.Stored(f.store, "t").History(f.ctx, 0) {
			f.ok(err)
			all = append(all, c)
		}
		return all
	}
	before := history()

	f.release(frozen)
	f.ok(f.workers[frozen].Process.Signal(syscall.SIGCONT))
	f.await(func(n note) bool { return n.What == "fenced" && n.Worker == frozen })
	f.equal(history(), before)
	f.finishes(thread, "a", heir, "c")
	f.checkNothingRanAgain()
}
