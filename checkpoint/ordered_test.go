package checkpoint

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// The memory store is the model for the others, so its map gets a model too.
func TestOrderedAgreesWithASortedMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	key := func(n int) string { return fmt.Sprintf("%04d", n) }
	var o ordered[int]
	model := map[string]int{}
	same := func(what string, walk iter.Seq2[string, int], want []string) {
		t.Helper()
		var got []string
		for k, v := range walk {
			if got = append(got, k); v != model[k] {
				t.Fatalf("%s: %s is %d, want %d", what, k, v, model[k])
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s gives %v, want %v", what, got, want)
		}
	}
	mostPages := 0
	for range 400 {
		for range r.IntN(300) {
			k, v := key(r.IntN(2000)), r.Int()
			o.put(k, v)
			model[k] = v
		}
		mostPages = max(mostPages, len(o.pages))
		start := max(0, r.IntN(2400)-400)
		from, to := key(start), key(start+r.IntN(1<<r.IntN(13)))
		o.remove(from, to)
		maps.DeleteFunc(model, func(k string, _ int) bool { return from <= k && k < to })

		keys, at := slices.Sorted(maps.Keys(model)), key(r.IntN(2100))
		i, found := slices.BinarySearch(keys, at)
		if v, ok := o.get(at); ok != found || v != model[at] {
			t.Fatalf("get(%s) = %d, %v", at, v, ok)
		}
		same("ascend from "+at, o.ascend(at), keys[i:])
		slices.Reverse(keys[:i])
		same("descend from "+at, o.descend(at), keys[:i])
	}
	if mostPages < 8 {
		t.Errorf("the map never grew past %d pages", mostPages)
	}
}
