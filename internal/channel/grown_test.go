package channel_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/fold"
)

// appender returns a list that grows in place, and counts the folds that had to copy it.
func appender(copies *int) (*channel.Of[[]int], channel.Snapshot) {
	c := channel.New("list", &fold.Reducer[[]int]{Batch: func(old []int, memo any, next [][]int) ([]int, any) {
		list, ok := memo.([]int)
		if !ok {
			*copies++
			list = slices.Clone(old)
		}
		list = append(list, slices.Concat(next...)...)
		return slices.Clip(list), list
	}})
	return c, channel.NewLayout([]*channel.Def{&c.Def}, "").Empty()
}

func TestWritesThatAreFoldedAgainCopyNothing(t *testing.T) {
	copies := 0
	c, outer := appender(&copies)
	outer = outer.Apply([]channel.Write{c.Write([]int{0}, false)})
	for i := range 100 {
		writes := []channel.Write{c.Write([]int{i}, false), c.Write([]int{-i}, false)}
		inner := outer.Apply(writes[:1]).Apply(writes[1:])
		outer = outer.Later(append(writes, c.Write([]int{7}, false)))
		if want := append(c.Get(inner), 7); !slices.Equal(want, c.View(outer)) {
			t.Fatalf("got %v, want %v", c.View(outer), want)
		}
		outer = outer.Apply([]channel.Write{c.Write(nil, false)})
	}
	if copies != 1 {
		t.Errorf("the list was copied %d times", copies)
	}
}

func TestBranchesOfAGrownListKeepTheirValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	c, empty := appender(new(int))
	pool := []channel.Write{c.Write([]int{0}, false), c.Write([]int{1}, false)}
	snapshots, want := []channel.Snapshot{empty}, [][]int{nil}
	for range 2000 {
		from := max(len(snapshots)-1-r.IntN(3), 0)
		items := slices.Clone(want[from])
		var writes []channel.Write
		for range 1 + r.IntN(1+39*r.IntN(2)*r.IntN(2)) {
			item := r.IntN(2)
			items, writes = append(items, item), append(writes, pool[item])
		}
		next := snapshots[from].Later(writes)
		c.View(next)
		snapshots, want = append(snapshots, next), append(want, items)
	}
	for i, s := range snapshots {
		if !slices.Equal(want[i], c.View(s)) {
			t.Fatalf("snapshot %d has changed", i)
		}
	}
}
