package suite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/memory"
)

func namespaces(t *testing.T, store *memory.Store, q memory.NamespaceQuery) [][]string {
	t.Helper()
	found, err := store.Namespaces(t.Context(), q)
	check(t, err)
	return found
}

func testNamespaces(t *testing.T, open Opener) {
	ctx, store := t.Context(), open()
	all := [][]string{{}, {"a"}, {"a", "x"}, {"a", "x", "1"}, {"a", "y"}, {"ab"}, {"b", "z"}}
	for _, namespace := range all {
		check(t, memory.Of[int](store, namespace...).Put(ctx, "k", 1))
	}
	for i := range 40 { // more than are read at once
		check(t, memory.Of[int](store, "a", "x").Put(ctx, fmt.Sprint(i), 1))
	}
	type query = memory.NamespaceQuery
	same(t, "all", namespaces(t, store, query{}), all)
	same(t, "under a", namespaces(t, store, query{Prefix: []string{"a"}}), all[1:5])
	same(t, "a page", namespaces(t, store, query{Offset: 2, Limit: 3}), all[2:5])
	same(t, "past the end", namespaces(t, store, query{Offset: 9}), nil)
	same(t, "one deep", namespaces(t, store, query{MaxDepth: 1}), [][]string{{}, {"a"}, {"ab"}, {"b"}})
	same(t, "cut above the prefix", namespaces(t, store, query{Prefix: []string{"a", "x"}, MaxDepth: 1}), [][]string{{"a"}})

	confined := store.In("a").In("x")
	same(t, "confined", namespaces(t, confined, query{}), [][]string{{}, {"1"}})
	same(t, "an item's namespace there", get(t, memory.Of[int](confined, "1"), "k").Namespace, []string{"1"})
	check(t, confined.Clear(ctx))
	same(t, "after a clear", namespaces(t, store, query{}), [][]string{{}, {"a"}, {"a", "y"}, {"ab"}, {"b", "z"}})
}

// testIsolation makes names of the characters that could confuse an encoding, a
// pattern or a collation, and compares each namespace's view with the plain truth.
func testIsolation(t *testing.T, open Opener) {
	ctx := t.Context()
	store := open(memory.WithEmbedder("m", &Embedder{Size: 4}))
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a", "A", "\x00", "\x00", "\x01", "\x02", "\x03", "\xff", ".", "/", "%", "_", "'", " ", "é"}
	name := func() string {
		text := pieces[random.IntN(len(pieces))]
		if random.IntN(3) == 0 {
			text = "a" + text + pieces[random.IntN(len(pieces))]
		}
		return text
	}
	paths := [][]string{{"a", "k"}, {"a\x00", "k"}, {"a\x00\x01k", "k"}, {"a\x00\x02b", "k"}, {"a", "b", "k"}, {"a", "\x00\x02b\x00\x01k"}, {"a.b", "k"}}
	for range 50 {
		path := []string{name(), name(), name()}
		paths = append(paths, path[random.IntN(2):])
	}
	slices.SortFunc(paths, slices.Compare)
	paths = slices.CompactFunc(paths, slices.Equal)
	for _, path := range paths {
		last := len(path) - 1
		check(t, memory.Of[string](store, path[:last]...).Put(ctx, path[last], fmt.Sprintf("%q", path)))
	}
	for _, path := range paths {
		namespace := path[:len(path)-1]
		for _, q := range []memory.Query{{}, {Nested: true}, {Nested: true, Text: "anything"}} {
			var want, got [][]string
			for _, other := range paths {
				in := other[:len(other)-1]
				if q.Nested {
					in = in[:min(len(in), len(namespace))]
				}
				if slices.Equal(in, namespace) {
					want = append(want, other)
				}
			}
			for _, item := range search(t, memory.Of[string](store, namespace...), q) {
				found := append(item.Namespace, item.Key)
				same(t, "an item's value", item.Value, fmt.Sprintf("%q", found))
				got = append(got, found)
			}
			slices.SortFunc(got, slices.Compare)
			same(t, fmt.Sprintf("%+v in %q", q, namespace), got, want)
		}
	}
}
