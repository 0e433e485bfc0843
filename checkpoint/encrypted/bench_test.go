package encrypted_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

const steps = 50

// chat returns a func that runs a new thread, each of whose steps adds 1 KB.
func chat(tb testing.TB, store checkpoint.Store) func() {
	log := state.Reduced("log", reducer.Append[string]())
	count := state.Value[int]("count")
	text := strings.Repeat("0123456789", 100)
	g, err := graph.New(log, count).
		AddNode("say", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{log.Write([]string{rand.Text() + text}), count.Write(count.Get(s) + 1)}, nil
		}).
		AddEdge(graph.Start, "say").
		AddConditionalEdges("say", func(s state.Snapshot) string {
			if count.Get(s) < steps {
				return "say"
			}
			return graph.End
		}, "say", graph.End).
		Compile(graph.WithCheckpointer(store))
	expect.NoError(tb, err)
	return func() {
		_, err := g.Thread(rand.Text()).Invoke(tb.Context(), state.Update{count.Write(0)})
		expect.NoError(tb, err)
	}
}

// BenchmarkDurableStep runs with and without encryption in turns, so that both see
// the same noise.
func BenchmarkDurableStep(b *testing.B) {
	for name, open := range databases {
		b.Run(name, func(b *testing.B) {
			inner := open(b).store
			runSealed, runClear := chat(b, wrap(b, inner, newKey)), chat(b, inner)
			var plain, sealed time.Duration
			for b.Loop() {
				start := time.Now()
				runClear()
				middle := time.Now()
				runSealed()
				plain += middle.Sub(start)
				sealed += time.Since(middle)
			}
			b.ReportMetric(float64(sealed)/float64(b.N*steps), "ns/op")
			b.ReportMetric(float64(sealed)/float64(plain), "x-plain")
		})
	}
}

// counting counts the calls that cost a round trip.
type counting struct {
	checkpoint.Store
	calls int
}

func (c *counting) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	c.calls++
	return c.Store.Commit(ctx, lease, batch)
}

func (c *counting) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	c.calls++
	return c.Store.Read(ctx, thread, ranges...)
}

func TestEncryptionAddsNoCallToARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // no lease is renewed in no time
		plain, sealed := &counting{Store: checkpoint.NewMemory()}, &counting{Store: checkpoint.NewMemory()}
		store := wrap(t, sealed, newKey)
		sealed.calls = 0
		chat(t, plain)()
		chat(t, store)()
		if sealed.calls != plain.calls || plain.calls < steps {
			t.Errorf("a run makes %d calls, and %d with encryption", plain.calls, sealed.calls)
		}
	})
}
