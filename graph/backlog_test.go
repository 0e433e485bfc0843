package graph_test

import (
	"context"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// numbered adds one to a count in the journal, and emits the sum.
func numbered(ctx context.Context) error {
	return graph.Journal(ctx, func(tx *graph.Tx) error {
		n, _ := spent.Get(tx)
		spent.Put(tx, n+1)
		tx.Emit(n + 1)
		return nil
	})
}

// numberedAtOnce makes 100 transactions on ten goroutines.
func numberedAtOnce(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(10)
	for range 100 {
		group.Go(func() error { return numbered(ctx) })
	}
	return group.Wait()
}

func numbersIn(events []graph.Event) (numbers []int) {
	for _, e := range events {
		if n, ok := e.Data.(int); ok {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func wantCountTo(t *testing.T, last int, events []graph.Event) {
	t.Helper()
	want := make([]int, last)
	for i := range want {
		want[i] = i + 1
	}
	equal(t, numbersIn(events), want)
}

func TestTransactionsAreHeardInOrder(t *testing.T) {
	busy := does(acts(numberedAtOnce))
	sub := compile(t, sketch("^ x $", parts{"x": busy}))
	b := sketch("^ a $, ^ b $, ^ sub $", parts{"a": busy, "b": busy, "sub": nests(sub)})
	for range 10 {
		events, o := drain(newThread(t, b).Stream(t.Context(), nil))
		check(t, o.err)
		wantCountTo(t, 300, events)

		events, o = drain(compile(t, b).Stream(t.Context(), nil))
		check(t, o.err)
		wantCountTo(t, 300, events)
	}
}

func TestLoopOverACalledGraphMayUseTheJournal(t *testing.T) {
	called := compile(t, sketch("^ x $", parts{"x": does(acts(numberedAtOnce))}))
	var inside []graph.Event
	caller := acts(func(ctx context.Context) error {
		for e, err := range called.Stream(ctx, nil) {
			inside = append(inside, e)
			if err == nil && e.Kind == graph.Custom {
				err = numbered(ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	events, o := drain(newThread(t, sketch("^ a $", parts{"a": does(caller)})).Stream(t.Context(), nil))
	check(t, o.err)
	wantCountTo(t, 200, events)
	equal(t, len(numbersIn(inside)), 100)
	equal(t, slices.IsSorted(numbersIn(inside)), true)
}

func TestTransactionIsHeardOnlyOnceItIsStored(t *testing.T) {
	store := checkpoint.NewMemory()
	thread := newThread(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
		wantError(t, graph.Journal(ctx, func(tx *graph.Tx) error { tx.Emit(99); return errBoom }), errBoom)
		return numbered(ctx)
	}))}), graph.WithCheckpointer(store))
	var events []graph.Event
	for e, err := range thread.Stream(t.Context(), nil) {
		check(t, err)
		events = append(events, e)
		if e.Kind == graph.Custom {
			equal(t, journalOf(t, graph.Stored(store, "t"), 0), map[string]string{"test/spent": "1"})
		}
	}
	wantCountTo(t, 1, events)
}
