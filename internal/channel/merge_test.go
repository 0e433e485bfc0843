package channel_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/fold"
)

func declare(n int) (channels []*channel.Of[int], layout *channel.Layout) {
	var defs []*channel.Def
	for i := range n {
		c := channel.New[int](fmt.Sprint("c", i), nil)
		channels, defs = append(channels, c), append(defs, &c.Def)
	}
	return channels, channel.NewLayout(defs, "declare it")
}

// Snapshots share their base and the merger's memory, so this reads each one last.
func TestEverySnapshotKeepsItsValues(t *testing.T) {
	for _, size := range []int{1, 6, 7, 40} {
		r := rand.New(rand.NewPCG(uint64(size), 0))
		channels, layout := declare(size)
		snapshots, want := []channel.Snapshot{layout.Empty()}, [][]int{make([]int, size)}
		var merger channel.Merger
		for range 500 {
			from := max(0, len(snapshots)-1-r.IntN(3))
			values := slices.Clone(want[from])
			var writes []channel.Write
			for range r.IntN(10) {
				i := r.IntN(size)
				values[i] = r.Int()
				writes = append(writes, channels[i].Write(values[i], false))
			}
			next := snapshots[from].Overlay(writes)
			if r.IntN(5) > 0 {
				merger.Reset()
				merger.Add(layout, 0, writes)
				next = merger.Merge(snapshots[from])
			}
			snapshots, want = append(snapshots, next), append(want, values)
		}
		merger.Release()
		for at, s := range snapshots {
			for i, c := range channels {
				if got := c.Get(s); got != want[at][i] {
					t.Fatalf("%d channels: snapshot %d has %s = %d, want %d", size, at, c.Name, got, want[at][i])
				}
			}
		}
	}
}

func TestOnlyASecondWriterConflicts(t *testing.T) {
	channels, layout := declare(2)
	write := func(i int) []channel.Write {
		return []channel.Write{channels[i].Write(1, false), channels[i].Write(1, true)}
	}
	var merger channel.Merger
	for writer := range 2 {
		if d := merger.Add(layout, writer, write(writer)); d != nil {
			t.Fatalf("writer %d conflicts on %s", writer, d.Name)
		}
	}
	if d := merger.Add(layout, 2, write(1)); d != &channels[1].Def {
		t.Errorf("got a conflict on %v, want one on c1", d)
	}
}

func TestRestrictedLayoutHidesOtherChannels(t *testing.T) {
	channels, layout := declare(3)
	s := layout.Empty().Overlay([]channel.Write{channels[2].Write(5, false)}).As(layout.Restrict(layout.Defs[2:], "declare it"))
	if got := channels[2].Get(s); got != 5 {
		t.Errorf("got %d, want 5", got)
	}
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, channel.ErrUnknown) {
			t.Errorf("got %v, want a panic with ErrUnknown", err)
		}
	}()
	channels[0].Get(s)
}

func TestPreviewReducesOnlyWhatIsRead(t *testing.T) {
	calls := 0
	c := channel.New("sum", &fold.Reducer[int]{Pair: func(old, next int) int { calls++; return old + next }})
	s := channel.NewLayout([]*channel.Def{&c.Def}, "").Empty().Preview([]channel.Write{c.Write(1, false), c.Write(2, false)})
	if calls != 0 {
		t.Errorf("the reducer ran %d times before any read", calls)
	}
	if first, again := c.Get(s), c.Get(s); first != 3 || again != 3 || calls != 2 {
		t.Errorf("read %d and %d with %d calls, want 3 and 3 with 2", first, again, calls)
	}
}
