package runnertest

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

type bulkyToken struct{ Text string }

func (bulkyToken) Transient() bool { return true }

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It is not parallel, since it weighs the whole process.
func TestStalledListenerHoldsLittleMemory(t *testing.T) {
	const emitted, most = 64 << 20, 16 << 20
	r := &rig{T: t, Site: inMemory(t), ctx: t.Context()}
	slow := newLatch()
	h := r.host(chain("g", slow.node, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		text := strings.Repeat("x", 32<<10)
		for range emitted / len(text) {
			graph.Emit(ctx, bulkyToken{text})
		}
		return nil, nil
	}))
	run, before := h.say("t", "hi"), liveBytes()
	for _, err := range h.Join(r.ctx, "t", run.ID, 0) {
		r.ok(err)
		close(slow.open)
		h.ends(run, runner.Done)
		if held := liveBytes() - before; held > most {
			t.Errorf("%d of %d bytes are held", held, emitted)
		}
		break
	}
}
