package channel_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/fold"
	"github.com/superstep/superstep/reducer"
)

type texts = map[string]string

// A mergedMap is a channel that starts with enough keys for its writes to be put off.
type mergedMap struct {
	*channel.Of[texts]
	layout *channel.Layout
	start  channel.Snapshot
}

func newMergedMap() mergedMap {
	c := channel.New("map", new(fold.Reducer[texts](reducer.Merge[string, string]())))
	first := texts{}
	for i := range 20 {
		first[fmt.Sprint(i)] = ""
	}
	layout := channel.NewLayout([]*channel.Def{&c.Def}, "")
	return mergedMap{c, layout, layout.Snapshot([]channel.Write{c.Write(first, false)})}
}

func (m mergedMap) after(s channel.Snapshot, w channel.Write) channel.Snapshot {
	var merger channel.Merger
	merger.Add(m.layout, 0, []channel.Write{w})
	return merger.Merge(s)
}

func TestDiffBetweenAnyTwoCells(t *testing.T) {
	m := newMergedMap()
	keys := []string{"1", "2", "a", "b", "\xff", "\ufffdff"}
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		all := []channel.Snapshot{m.start}
		for i := range 8 {
			from := all[max(0, len(all)-1-r.IntN(4)/3)]
			w := m.Write(texts{keys[r.IntN(len(keys))]: fmt.Sprint(i)}, r.IntN(30) == 0)
			next := m.after(from, w)
			switch r.IntN(8) {
			case 0:
				next = from.Preview([]channel.Write{w})
			case 1:
				m.View(next)
			}
			all = append(all, next)
		}
		old, next := all[r.IntN(len(all))], all[r.IntN(len(all))]
		edits, err := m.Diff(old.Cell(0), next.Cell(0))
		if err != nil {
			t.Fatal(err)
		}
		base, _ := m.Encode(old.Cell(0))
		got, err := codec.Apply(append([]codec.Edit{{Op: codec.Set, Data: base}}, edits...))
		want, _ := m.Encode(next.Cell(0))
		if err != nil || string(got) != string(want) {
			t.Fatalf("seed %d: got %q, %v; want %q", seed, got, err, want)
		}
	}
}

func TestTextThatGrowsUnderAMergedKeyIsStoredOnce(t *testing.T) {
	m := newMergedMap()
	s := m.start
	for step := range 100 {
		next := m.after(s, m.Write(texts{"log": m.View(s)["log"] + strings.Repeat("x", 200)}, false))
		edits, err := m.Diff(s.Cell(0), next.Cell(0))
		if err != nil || len(edits) != 1 || len(edits[0].Data) > 220 {
			t.Fatalf("step %d is stored as %v, %v", step, edits, err)
		}
		s = next
	}
}
