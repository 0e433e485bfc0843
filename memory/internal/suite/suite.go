// Package suite is the tests that a memory must pass on every kind of table.
package suite

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/memory"
)

// An Opener opens a memory. Each call opens the same items again, as another process
// would.
type Opener func(opts ...memory.Option) *memory.Store

// Run runs every test, each on the empty place that fresh makes for it.
func Run(t *testing.T, fresh func(*testing.T) Opener) {
	for name, test := range map[string]func(*testing.T, Opener){
		"items":                 testItems,
		"exact values":          testExactValues,
		"bad input":             testBadInput,
		"time to live":          testTimeToLive,
		"concurrent updates":    testConcurrentUpdates,
		"namespaces":            testNamespaces,
		"isolation":             testIsolation,
		"filters":               testFilters,
		"paging":                testPaging,
		"words":                 testWords,
		"meaning":               testMeaning,
		"a new embedder":        testNewEmbedder,
		"a bad embedder":        testBadEmbedder,
		"a crash in a node":     testCrashInNode,
		"a crash after a write": testCrashAfterAWrite,
		"a stalled runner":      testStalledRunner,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

// An Embedder gives each text a random vector, which is the same every time.
type Embedder struct {
	Size  int
	Seed  uint64
	Texts atomic.Int64 // how many it has embedded
}

// Embed implements [memory.Embedder].
func (e *Embedder) Embed(_ context.Context, texts []string) ([][]float32, error) {
	e.Texts.Add(int64(len(texts)))
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vectors[i] = e.vector(text)
	}
	return vectors, nil
}

func (e *Embedder) vector(text string) []float32 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	random := rand.New(rand.NewPCG(hash.Sum64(), e.Seed))
	vector := make([]float32, e.Size)
	for i := range vector {
		vector[i] = 2*random.Float32() - 1
	}
	return vector
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func same[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	diff := cmp.Diff(want, got, cmpopts.EquateEmpty())
	if diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func get[T any](t *testing.T, c memory.Collection[T], key string) memory.Item[T] {
	t.Helper()
	item, err := c.Get(t.Context(), key)
	check(t, err)
	return item
}

func search[T any](tb testing.TB, c memory.Collection[T], q memory.Query) []memory.Item[T] {
	tb.Helper()
	items, err := c.Search(tb.Context(), q)
	check(tb, err)
	return items
}

// keys returns the items' keys, with spaces between.
func keys[T any](items []memory.Item[T]) string {
	var all []string
	for _, item := range items {
		all = append(all, item.Key)
	}
	return strings.Join(all, " ")
}
