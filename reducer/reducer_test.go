package reducer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A law says what a reducer does, in the plainest way.
type law[T any] struct {
	reducer reducer.Reducer[T]
	naive   func(old, next T) T // never changes its arguments
	seeded  bool                // the first write is taken as it is
	random  func(*rand.Rand) T
}

// holds grows a tree of snapshots from several goroutines, as forks and routers do,
// and only then reads them: no branch may have disturbed another.
func (l law[T]) holds(t *testing.T) {
	type version struct {
		snapshot channel.Snapshot
		want     T
		written  bool
	}
	c := state.Reduced("c", l.reducer)
	layout := channel.NewLayout([]*channel.Def{channel.DefOf(c)}, "")
	grow := func(r *rand.Rand, versions []version) []version {
		var merger channel.Merger
		for range 60 {
			v := versions[len(versions)-1]
			if r.IntN(4) == 0 {
				v = versions[r.IntN(len(versions))]
			}
			var writes state.Update
			for range 1 + r.IntN(3) {
				next, replace := l.random(r), r.IntN(40) == 0
				if writes = append(writes, c.Write(next)); replace {
					writes[len(writes)-1] = c.Replace(next)
				} else if v.written || !l.seeded {
					next = l.naive(v.want, next)
				}
				v.want, v.written = next, true
			}
			switch r.IntN(8) {
			case 0:
				v.snapshot = v.snapshot.Preview(writes)
			case 1:
				v.snapshot = v.snapshot.Apply(writes)
			default:
				merger.Reset()
				merger.Add(layout, 0, writes)
				v.snapshot = merger.Merge(v.snapshot)
			}
			if versions = append(versions, v); r.IntN(5) == 0 {
				c.Get(state.Snapshot(v.snapshot))
			}
		}
		return versions
	}
	for seed := range uint64(10) {
		trunk := slices.Clip(grow(rand.New(rand.NewPCG(seed, 0)), []version{{snapshot: layout.Empty()}}))
		var group sync.WaitGroup
		for branch := range uint64(3) {
			group.Go(func() {
				for i, v := range grow(rand.New(rand.NewPCG(seed, branch+1)), trunk) {
					if got := c.Get(state.Snapshot(v.snapshot)); fmt.Sprint(got) != fmt.Sprint(v.want) {
						t.Errorf("seed %d, version %d (-want +got):\n%s", seed, i, cmp.Diff(v.want, got, cmpopts.EquateEmpty()))
						return
					}
				}
			})
		}
		group.Wait()
	}
}

type row struct {
	Key, Value int
	Action     reducer.Action
}

func listOf[E any](item func(*rand.Rand) E) func(*rand.Rand) []E {
	return func(r *rand.Rand) []E {
		list := make([]E, r.IntN(4), 8)
		for i := range list {
			list[i] = item(r)
		}
		return list
	}
}

// eachItem lifts a fold of one item to a fold of a list.
func eachItem[E any](fold func([]E, E) []E) func(old, next []E) []E {
	return func(old, next []E) []E {
		list := slices.Clone(old)
		for _, item := range next {
			list = fold(list, item)
		}
		return list
	}
}

func naiveKeyed(list []row, item row) []row {
	at := slices.IndexFunc(list, func(old row) bool { return old.Action != reducer.Add && old.Key == item.Key })
	switch {
	case item.Action == reducer.Add || at < 0 && item.Action != reducer.Delete:
		return append(list, item)
	case item.Action == reducer.Put:
		list[at] = item
	case item.Action == reducer.Delete && at >= 0:
		return slices.Delete(list, at, at+1)
	}
	return list
}

func TestReducersEqualTheirNaiveFoldsAcrossForks(t *testing.T) {
	number := func(r *rand.Rand) int { return r.IntN(41) - 20 }
	rows := func(actions int) func(*rand.Rand) []row {
		return listOf(func(r *rand.Rand) row { return row{r.IntN(12), r.IntN(1000), reducer.Action(r.IntN(actions))} })
	}
	concat := func(old, next []int) []int { return slices.Concat(old, next) }
	for name, test := range map[string]func(*testing.T){
		"Sum":    law[int]{reducer.Sum[int](), func(a, b int) int { return a + b }, false, number}.holds,
		"Last":   law[int]{reducer.Last[int](), func(_, b int) int { return b }, false, number}.holds,
		"First":  law[int]{reducer.First[int](), func(a, _ int) int { return a }, true, number}.holds,
		"Min":    law[int]{reducer.Min[int](), func(a, b int) int { return min(a, b) }, true, number}.holds,
		"Max":    law[int]{reducer.Max[int](), func(a, b int) int { return max(a, b) }, true, number}.holds,
		"Append": law[[]int]{reducer.Append[int](), concat, false, listOf(number)}.holds,
		"Func":   law[[]int]{reducer.Func(func(old, next []int) []int { return append(old, next...) }), concat, false, listOf(number)}.holds,
		"Concat": law[string]{reducer.Concat(), func(a, b string) string { return a + b }, false, func(r *rand.Rand) string { return fmt.Sprint(number(r)) }}.holds,
		"Union": law[[]int]{reducer.Union[int](), eachItem(func(set []int, item int) []int {
			if slices.Contains(set, item) {
				return set
			}
			return append(set, item)
		}), false, listOf(number)}.holds,
		"Upsert": law[[]row]{reducer.Upsert(func(r row) int { return r.Key }), eachItem(naiveKeyed), false, distinct(rows(1))}.holds,
		"Keyed": law[[]row]{reducer.Keyed(func(r row) (int, reducer.Action) { return r.Key, r.Action }),
			eachItem(naiveKeyed), false, distinct(rows(4))}.holds,
		"Merge": law[map[int]int]{reducer.Merge[int, int](), func(old, next map[int]int) map[int]int {
			merged := map[int]int{}
			maps.Copy(merged, old)
			maps.Copy(merged, next)
			return merged
		}, false, func(r *rand.Rand) map[int]int { return map[int]int{number(r): r.Int(), number(r): r.Int()} }}.holds,
	} {
		t.Run(name, test)
	}
}

// distinct keeps a key from occurring twice in a write, which may be a Replace.
func distinct(random func(*rand.Rand) []row) func(*rand.Rand) []row {
	return func(r *rand.Rand) []row {
		seen := map[int]bool{}
		return slices.DeleteFunc(random(r), func(item row) bool {
			defer func() { seen[item.Key] = true }()
			return seen[item.Key]
		})
	}
}

func TestKeyedAppliesOneWritesItemsInOrder(t *testing.T) {
	c := state.Reduced("c", reducer.Keyed(func(r row) (int, reducer.Action) { return r.Key, r.Action }))
	got := c.Get(state.NewSnapshot(c.Write([]row{
		{1, 1, reducer.Put}, {2, 2, reducer.Put}, {1, 0, reducer.Delete}, {1, 3, reducer.Insert}, {1, 4, reducer.Insert}, {2, 5, reducer.Put},
	})))
	if diff := cmp.Diff([]row{{2, 5, reducer.Put}, {1, 3, reducer.Insert}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
