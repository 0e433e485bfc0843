package durability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// written counts the bytes that are committed through it, even if they are later deleted.
func written(store checkpoint.Store, bytes *int) *tap {
	return &tap{Store: store, around: func(_ context.Context, c call) error {
		for _, op := range c.batch.Ops {
			*bytes += len(op.Value)
		}
		return c.do()
	}}
}

func TestGrowingListIsWrittenOnceWhereverItIs(t *testing.T) {
	t.Parallel()
	type doc struct{ Notes []string }
	inStruct, underKey := state.Value[doc]("struct"), state.Value[map[string][]string]("map")
	lists := map[string]func(int, state.Snapshot) state.Write{
		"reduced":    func(n int, _ state.Snapshot) state.Write { return trail.Write([]string{kibibyte(n)}) },
		"no reducer": func(n int, s state.Snapshot) state.Write { return copied.Write(append(copied.Get(s), kibibyte(n))) },
		"struct": func(n int, s state.Snapshot) state.Write {
			return inStruct.Write(doc{append(inStruct.Get(s).Notes, kibibyte(n))})
		},
		"map": func(n int, s state.Snapshot) state.Write {
			return underKey.Write(map[string][]string{"k": append(underKey.Get(s)["k"], kibibyte(n))})
		},
	}
	const steps = 300
	channels := []state.AnyChannel{round, rounds, trail, copied, inStruct, underKey}
	for name, step := range lists {
		for depth := range 4 {
			t.Run(fmt.Sprint(name, " at depth ", depth), func(t *testing.T) {
				b := looping(step, inStruct, underKey)
				for range depth {
					b = chain(graph.New(channels...).AddSubgraph("sub", compile(t, b, nil)), "sub")
				}
				store, bytes := checkpoint.NewMemory(), 0
				want, err := compile(t, b, written(store, &bytes), graph.WithStepLimit(steps)).Thread("t").Invoke(t.Context(), state.Update{rounds.Write(steps)})
				must(t, err)
				if ratio := float64(bytes) / (steps << 10); ratio > 1.5 {
					t.Errorf("it wrote %.2f times its payload", ratio)
				}
				thread := compile(t, b, store).Thread("t")
				for _, keep := range []int{9, 1} {
					_, err = thread.Prune(t.Context(), graph.Retention{Count: keep})
					must(t, err)
					got, err := thread.State(t.Context())
					must(t, err)
					same(t, "the state", true, got.Values.Equal(want))
				}
			})
		}
	}
}

// page returns text that shares no stretch with any other seed's.
func page(seed uint64, size int) string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, size)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}

func TestLargeValueIsStoredOnceAndSweptWithItsLastUser(t *testing.T) {
	t.Parallel()
	const size = 200 << 10
	large := page(1, size)
	keep := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{copied.Write([]string{"before", draft.Get(s)})}, graph.Journal(ctx, func(tx *graph.Tx) error {
			graph.RunEntry[string]("a").Put(tx, draft.Get(s))
			graph.RunEntry[map[string]string]("b").Put(tx, map[string]string{"page": draft.Get(s)})
			return nil
		})
	}
	sub := compile(t, chain(graph.New(draft, copied).AddNode("keep", keep), "keep"), nil)
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		thread := func() *graph.Thread {
			return compile(t, chain(graph.New(draft, copied).AddSubgraph("sub", sub), "sub"), store).Thread("t")
		}
		holds := func(pages int) {
			t.Helper()
			same(t, "pages in the store", pages, (dump(t, store, "t").size()+size/2)/size)
		}
		run := func(text string) {
			t.Helper()
			_, err := thread().Invoke(t.Context(), state.Update{draft.Write(text), copied.Write(nil)})
			must(t, err)
		}
		prune := func() {
			t.Helper()
			_, err := thread().Prune(t.Context(), graph.Retention{Count: 1})
			must(t, err)
		}
		run(large)
		for range 3 {
			must(t, thread().Fork(t.Context(), 1))
			_, err := thread().Resume(t.Context())
			must(t, err)
		}
		holds(1)
		run(page(2, size))
		holds(2)
		prune()
		holds(1)
		run("small")
		prune()
		holds(0)
		run(large)
		values, err := thread().Values(t.Context(), 0)
		must(t, err)
		same(t, "the value", true, string(values["draft"]) == `"`+large+`"`)
	})
}

func TestPausedThreadsHoldLittleMemory(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "runs.db"), sqlite.WithoutFsync())
	must(t, err)
	defer store.Close()
	g := compile(t, oneNode(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := graph.Once(ctx, "fetch", func(context.Context) (string, error) { return strings.Repeat("x", 1<<20), nil })
		if err == nil {
			_, err = rate.Ask(ctx, 0)
		}
		return nil, err
	}), store)
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc >> 20)
	}
	before := heap()
	for i := range 80 {
		_, err := g.Thread(fmt.Sprint(i)).Invoke(t.Context(), nil)
		wantPause(t, err)
	}
	if held := heap() - before; held > 64 {
		t.Errorf("80 paused threads of 1 MB hold %d MB", held)
	}
	runtime.KeepAlive(g)
}
