package state_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

type stock = map[string][]int

func TestNoHolderOfAValueChangesTheState(t *testing.T) {
	c, given := state.Reduced("c", reducer.Merge[string, []int]()), stock{"a": {1}}
	update := state.Update{c.Replace(given), c.Write(given)}
	s := state.NewSnapshot(update...)
	written, _ := c.Written(update)
	held := []stock{given, c.Get(s), written}
	for _, value := range s.All() {
		held = append(held, value.(stock))
	}
	for _, m := range held {
		m["a"][0], m["b"] = 2, nil
	}
	if got := fmt.Sprint(s, update); got != "{c=map[a:[1]]} [c:=map[a:[1]] c=map[a:[1]]]" {
		t.Errorf("the state and the update are now %s", got)
	}
}

func TestReducerMayChangeAndKeepItsArguments(t *testing.T) {
	var kept []stock
	c := state.Reduced("c", reducer.Func(func(old, next stock) stock {
		old["a"] = append(old["a"], next["a"]...)
		next["a"][0] = -1
		kept = append(kept, old)
		return old
	}))
	before, write := state.NewSnapshot(c.Replace(stock{"a": {1}})), c.Write(stock{"a": {2}})
	after := before.Apply(state.Update{write, write})
	for _, m := range kept {
		clear(m)
	}
	if got := fmt.Sprint(before, after); got != "{c=map[a:[1]]} {c=map[a:[1 2 2]]}" {
		t.Errorf("got %s", got)
	}
}

func TestKeyFuncMayChangeItsArgument(t *testing.T) {
	c := state.Reduced("c", reducer.Upsert(func(tags []string) string {
		slices.Sort(tags)
		return strings.Join(tags, ",")
	}))
	if got := fmt.Sprint(c.Get(state.NewSnapshot(c.Write([][]string{{"a", "b"}, {"b", "a"}})))); got != "[[b a]]" {
		t.Errorf("got %s, want the second item as it was written", got)
	}
}

func TestReducerGetsOneCopyOfTheOldValuePerMerge(t *testing.T) {
	seen := map[*int]bool{}
	c := state.Reduced("c", reducer.Func(func(old, next []int) []int {
		seen[&old[0]] = true
		old[0] += next[0]
		return old
	}))
	layout := channel.NewLayout([]*channel.Def{channel.DefOf(c)}, "")
	var merger channel.Merger
	merger.Add(layout, 0, state.Update{c.Write([]int{1}), c.Write([]int{2}), c.Write([]int{3})})
	got := c.Get(state.Snapshot(merger.Merge(layout.Snapshot(state.Update{c.Write([]int{0})}))))
	if got[0] != 6 || len(seen) != 1 {
		t.Errorf("got %v from %d copies, want 6 from one", got, len(seen))
	}
}

func TestReadsThatCopyNothing(t *testing.T) {
	name := state.Value[string]("name")
	s := state.NewSnapshot(count.Write(1000), name.Write("ann"), list.Write([]string{"a"}))
	if n := testing.AllocsPerRun(10, func() { _, _, _ = count.Get(s), name.Get(s), list.View(s) }); n > 0 {
		t.Errorf("reading makes %v allocations", n)
	}
}

func TestPrepared(t *testing.T) {
	errEmpty := errors.New("empty")
	signed := list.Prepared(func(items []string, o state.Origin) ([]string, error) {
		if len(items) == 0 {
			return nil, errEmpty
		}
		items[0] += " by " + o.Node
		return items, nil
	}).Prepared(func(items []string, o state.Origin) ([]string, error) { return append(items, o.Key), nil })
	def, write := channel.DefOf(signed), signed.Replace([]string{"a"})
	prepared, err := def.Prepare(write, state.Origin{Key: "k", Node: "n"})
	if got := fmt.Sprint(write, prepared); err != nil || got != `list:=["a"] list:=["a by n" "k"]` {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := def.Prepare(signed.Write(nil), state.Origin{}); !errors.Is(err, errEmpty) || !strings.Contains(err.Error(), `"list"`) {
		t.Errorf("got %v, want the refusal and the channel's name", err)
	}
	if !def.Prepares || !def.Reduces || channel.DefOf(list).Prepares {
		t.Error("only the new channel should prepare, and it should keep the reducer")
	}
}
