package state_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	count = state.Value[int]("count")
	total = state.Reduced("total", reducer.Sum[int]())
	list  = state.Reduced("list", reducer.Append[string]())
)

func TestSnapshotsCompareByWhatTheyRead(t *testing.T) {
	for i, c := range []struct {
		a, b  state.Snapshot
		equal bool
	}{
		{state.Snapshot{}, state.NewSnapshot(count.Write(0)), true},
		{state.NewSnapshot(count.Write(1), total.Write(1), total.Write(2)), state.NewSnapshot(total.Write(3), count.Write(1)), true},
		{state.NewSnapshot(count.Write(1)), state.NewSnapshot(count.Write(2)), false},
		{state.NewSnapshot(count.Write(1)), state.NewSnapshot(total.Write(1)), false},
	} {
		if cmp.Equal(c.a, c.b) != c.equal {
			t.Errorf("case %d: %v and %v: want equal = %v", i, c.a, c.b, c.equal)
		}
	}
}

func TestUpdatesCompareByTheirWrites(t *testing.T) {
	update := state.Update{total.Write(1), list.Write([]string{"a"})}
	if diff := cmp.Diff(update, state.Update{total.Write(1), list.Write([]string{"a"})}); diff != "" {
		t.Error(diff)
	}
	for _, other := range []state.Update{
		nil, {update[1], update[0]}, {total.Replace(1), update[1]}, {count.Write(1), update[1]}, {update[0], list.Write([]string{"b"})},
	} {
		if cmp.Equal(update, other) || cmp.Diff([]state.Write(update), []state.Write(other)) == "" {
			t.Errorf("%v equals %v", update, other)
		}
	}
}

func TestZeroSnapshot(t *testing.T) {
	var s state.Snapshot
	data, err := json.Marshal(s)
	if count.Get(s) != 0 || s.String() != "{}" || string(data) != "{}" || err != nil {
		t.Errorf("got %v and %s, %v", s, data, err)
	}
}

func TestWritten(t *testing.T) {
	update := state.Update{total.Write(1), nil, count.Write(9), total.Write(2)}
	if got, ok := total.Written(update); got != 3 || !ok {
		t.Errorf("got %v, %v; want 3", got, ok)
	}
	if got, _ := total.Written(append(update, total.Replace(7))); got != 7 {
		t.Errorf("after a Replace got %v, want 7", got)
	}
	failure := state.Value[error]("failure")
	if got, ok := failure.Written(state.Update{failure.Write(nil)}); got != nil || !ok {
		t.Errorf("got %v, %v; want a write of nil", got, ok)
	}
	if !cmp.Equal(update[0], total.Write(1)) {
		t.Errorf("the update has changed to %v", update)
	}
}

// roomless checks that a slice with spare room, placed somewhere in a value, is read
// without it. Two readers' appends could otherwise overwrite each other.
func roomless[T any](put func([]int) T, get func(T) []int) func(*testing.T) {
	return func(t *testing.T) {
		c, given := state.Value[T]("c"), put(make([]int, 1, 8))
		if got := get(c.View(state.NewSnapshot(c.Write(given)))); len(got) != 1 || cap(got) != 1 {
			t.Errorf("the slice has length %d and capacity %d, want 1 and 1", len(got), cap(got))
		}
		if cap(get(given)) != 8 {
			t.Error("the writer's own value was changed")
		}
	}
}

func TestAppendingToASliceThatWasReadIsSafe(t *testing.T) {
	type (
		doc struct {
			When  time.Time
			Items []int
		}
		embedding struct{ doc }
		tree      struct {
			Items []int
			Kids  []tree
		}
		object = map[string]any
	)
	for name, test := range map[string]func(*testing.T){
		"itself":  roomless(func(s []int) []int { return s }, func(v []int) []int { return v }),
		"field":   roomless(func(s []int) doc { return doc{Items: s} }, func(v doc) []int { return v.Items }),
		"pointer": roomless(func(s []int) *doc { return &doc{Items: s} }, func(v *doc) []int { return v.Items }),
		"item":    roomless(func(s []int) []doc { return []doc{{Items: s}} }, func(v []doc) []int { return v[0].Items }),
		"array":   roomless(func(s []int) [1][]int { return [1][]int{s} }, func(v [1][]int) []int { return v[0] }),
		"map":     roomless(func(s []int) map[int][]int { return map[int][]int{0: s} }, func(v map[int][]int) []int { return v[0] }),
		"any":     roomless(func(s []int) any { return object{"k": []any{s}} }, func(v any) []int { return v.(object)["k"].([]any)[0].([]int) }),
		"promoted field": roomless(func(s []int) embedding { return embedding{doc{Items: s}} },
			func(v embedding) []int { return v.Items }),
		"recursive type": roomless(func(s []int) tree { return tree{Kids: []tree{{Items: s}}} },
			func(v tree) []int { return v.Kids[0].Items }),
	} {
		t.Run(name, test)
	}
}

func TestValueThatRefersToItselfCanBeWritten(t *testing.T) {
	type ring struct {
		Items []int
		Next  *ring
	}
	r, loop := &ring{Items: make([]int, 1, 2)}, map[string]any{}
	r.Next, loop["self"] = r, loop
	a, b := state.Value[*ring]("a"), state.Value[any]("b")
	if s := state.NewSnapshot(a.Write(r), b.Write(loop)); len(a.Get(s).Next.Next.Items) != 1 || b.Get(s) == nil {
		t.Error("the values were not kept")
	}
}

func TestLiveObjectKeepsItsIdentity(t *testing.T) {
	type client struct {
		Hosts []string
		calls int
	}
	c, given := state.Value[*client]("c"), &client{Hosts: make([]string, 0, 8), calls: 1}
	if got := c.Get(state.NewSnapshot(c.Write(given))); got != given {
		t.Error("the object was copied")
	}
}
