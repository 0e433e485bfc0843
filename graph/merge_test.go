package graph_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestTrapT1SubgraphWritesBackOnlyItsChanges(t *testing.T) {
	sub := compile(t, sketch("^ s $", nil))
	g := compile(t, sketch("^ a sub $, a writer $", parts{"sub": nests(sub), "writer": does(increment)}))
	out := ran(g.Invoke(t.Context(), state.Update{count.Write(1), total.Write(5)})).done(t, "a s")
	equal(t, []int{count.Get(out), total.Get(out)}, []int{2, 5})
}

func TestTrapT12ConflictDoesNotWedgeTheThread(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a $, ^ b $, ^ c $", parts{"a": does(increment), "b": does(increment)}))
	ran(open().Invoke(ctx, nil)).failed(t, graph.ErrConflict, `"a", "b"`, `"count"`, "reducer")
	s := stateOf(t, open())
	equal(t, s.Next, []string{"a", "b"})
	equal(t, count.Get(s.Values), 0)
	check(t, open().Update(ctx, "b", nil))
	equal(t, count.Get(ran(open().Resume(ctx)).done(t, "c")), 1)
}

func TestTrapT14CheckpointsNeverChange(t *testing.T) {
	const want = "a b c d j"
	th := newThread(t, sketch("^ a, ^ b c d, j $", nil).AddJoin([]string{"a", "d"}, "j"))
	ran(th.Invoke(t.Context(), nil)).done(t, want)
	history := historyOf(t, th)
	for _, c := range history {
		check(t, th.Fork(t.Context(), c.ID))
		ran(th.Resume(t.Context())).done(t, want)
	}
	equal(t, historyOf(t, th)[:len(history)], history)
}

func TestReducerSeesOnlyASubgraphsWrites(t *testing.T) {
	middle := compile(t, sketch("^ inner $", parts{"inner": nests(compile(t, sketch("^ y $", nil)))}))
	events, o := drain(compile(t, sketch("^ middle $", parts{"middle": nests(middle)})).Stream(t.Context(), mark("x")))
	o.done(t, "x y")
	var updates []state.Update
	for _, e := range events {
		if e.Kind == graph.TaskEnd {
			updates = append(updates, e.Update)
		}
	}
	equal(t, updates, []state.Update{mark("y"), mark("y"), mark("y")})
}

func TestReducerCanBeBypassedAndZeroIsAWrite(t *testing.T) {
	flag := state.Value[bool]("flag")
	reset := returns(path.Replace(nil), count.Write(0), flag.Write(false))
	open := reopener(t, sketch("^ a b reset z $", parts{"reset": does(reset)}, flag))
	ran(open().Invoke(t.Context(), state.Update{count.Write(7), flag.Write(true), item.Write(3)})).done(t, "z")
	equal(t, stateOf(t, open()).Values, state.NewSnapshot(path.Write([]string{"z"}), item.Write(3)))
}

func TestReducerWriteToAnUndeclaredChannel(t *testing.T) {
	_, err := sketch("^ a $", parts{"a": marked(graph.Writes(stray))}).Compile()
	wantError(t, err, state.ErrUnknownChannel, `"a"`, `"stray"`)
	twin := state.Value[int]("count")
	ran(compile(t, sketch("^ a $", parts{"a": does(returns(twin.Write(1)))})).Invoke(t.Context(), nil)).
		failed(t, state.ErrUnknownChannel, `node "a"`, `"count" is another handle`)
	ran(compile(t, sketch("^ a $", nil)).Invoke(t.Context(), state.Update{stray.Write(1)})).
		failed(t, state.ErrUnknownChannel, "the input", `"stray"`)
}

func TestDataRace(t *testing.T) {
	table := state.Reduced("table", reducer.Merge[string, []int]())
	scribble := func(s state.Snapshot, n int) error {
		longer := append(path.Get(s), fmt.Sprint("scribble", n))
		rows := map[string][]int{}
		for key, row := range table.Get(s) {
			rows[key] = append(row, n)
		}
		runtime.Gosched()
		for _, row := range rows {
			if !slices.Equal(row, []int{0, n}) || longer[len(longer)-1] != fmt.Sprint("scribble", n) {
				return errors.New("another reader overwrote an append")
			}
		}
		return nil
	}
	work := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		row := map[string][]int{fmt.Sprint(count.Get(s), item.Get(s)): make([]int, 1, 8)}
		return append(mark("w"), table.Write(row)), scribble(s, item.Get(s))
	}
	b := sketch("^ a, w z", parts{"a": does(increment), "w": does(work), "z": does(returns())}, table).
		AddFanOut("a", sends("w", 8), "w").AddConditionalEdges("z", until(6, "a"), "a", graph.End).
		AddConditionalEdges("w", func(s state.Snapshot) string {
			if err := scribble(s, item.Get(s)); err != nil {
				t.Error(err)
			}
			return graph.End
		}, graph.End)
	open := reopener(t, b)
	var readers sync.WaitGroup
	for e, err := range open().Stream(t.Context(), nil) {
		check(t, err)
		readers.Go(func() {
			if err := scribble(e.Values, -1); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	stored := stateOf(t, open()).Values
	equal(t, path.Get(stored), slices.Repeat([]string{"w"}, 48))
	equal(t, len(table.Get(stored)), 48)
}

func TestAConflictBetweenSubgraphsNamesItsCure(t *testing.T) {
	update := state.Update{count.Write(1)}
	inner := compile(t, sketch("^ in $", parts{"in": does(func(context.Context, state.Snapshot) (state.Update, error) { return update, nil })}))
	th := newThread(t, sketch("w $", parts{"w": nests(inner)}).AddFanOut(graph.Start, sends("w", 2), "w"))
	ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrConflict, "Fork")
	update = nil
	check(t, errors.Join(th.Fork(t.Context(), 0), errorOf(th.Resume(t.Context()))))
}

func TestAnEmptyListInARecursiveTypeIsNotLostSilently(t *testing.T) {
	type tree struct {
		Kids []tree `json:"kids,omitempty"`
	}
	forest := state.Value[[]tree]("forest")
	th := newThread(t, graph.New(forest).AddNode("a", returns(forest.Write([]tree{{Kids: []tree{}}}))).AddEdge(graph.Start, "a").AddEdge("a", graph.End))
	check(t, errorOf(th.Invoke(t.Context(), nil)))
	stored, err := th.StateAt(t.Context(), 0)
	check(t, err)
	equal(t, forest.Get(stored)[0].Kids != nil, true)
}
