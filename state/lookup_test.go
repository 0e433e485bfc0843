package state_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func ExampleLookup() {
	prices := state.Reduced("prices", reducer.Merge[string, int]())
	s := state.NewSnapshot(prices.Write(map[string]int{"tea": 3}))
	fmt.Println(state.Lookup(prices, s, "tea"))
	fmt.Println(state.Lookup(prices, s, "cake"))
	// Output:
	// 3 true
	// 0 false
}

func TestLookupAgreesWithAPlainMapInEverySnapshot(t *testing.T) {
	index := state.Reduced("index", reducer.Merge[int, []int]())
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		snapshots, models := []state.Snapshot{state.NewSnapshot(index.Write(nil))}, []map[int][]int{{}}
		for step := range 200 {
			put := map[int][]int{}
			for range []int{1, 1, 1, 2, 200}[rng.IntN(5)] {
				put[rng.IntN(500)] = []int{step}
			}
			write, model := index.Write(put), maps.Clone(models[step])
			if rng.IntN(50) == 0 {
				write, model = index.Replace(put), map[int][]int{}
			}
			maps.Copy(model, put)
			snapshots, models = append(snapshots, snapshots[step].Apply(state.Update{write})), append(models, model)

			at, key := max(0, step+1-rng.IntN(3)), rng.IntN(500)
			got, found := state.Lookup(index, snapshots[at], key)
			want, wanted := models[at][key]
			if found != wanted || !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: key %d of snapshot %d is %v, want %v", seed, step, key, at, got, want)
			}
			clear(got) // Later lookups would show it if this were not a copy.
		}
	}
}
