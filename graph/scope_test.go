package graph_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// The second attempt skips the first part, and must not hand its records to the next.
func TestKeysInsideOnceAndScopeAreTheirOwn(t *testing.T) {
	entry := graph.TaskEntry[string]("k")
	part := func(ctx context.Context, name string) (string, error) {
		return graph.Once(ctx, "k", func(context.Context) (string, error) { return name, nil })
	}
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		var got []string
		for _, name := range []string{"first", "second"} {
			nested, err := graph.Once(ctx, name, func(ctx context.Context) (string, error) { return part(ctx, name) })
			scoped, err2 := part(graph.Scope(ctx, name), name)
			err3 := graph.Journal(graph.Scope(ctx, name), func(tx *graph.Tx) error {
				if _, ok := entry.Get(tx); !ok {
					entry.Put(tx, name)
				}
				kept, _ := entry.Get(tx)
				got = append(got, nested, scoped, kept)
				return nil
			})
			if err := errors.Join(err, err2, err3, errorOf(word.Ask(ctx, "go on?"))); err != nil {
				return nil, err
			}
		}
		return state.Update{path.Write(got)}, nil
	})}))
	out, err := th.Invoke(t.Context(), nil)
	for range 2 {
		out, err = th.Resume(t.Context(), word.Answer(ran(out, err).paused(t, "go on?").Interrupts[0].ID, "yes"))
	}
	ran(out, err).done(t, "first first first second second second")
}

func TestAFailedSendSaysWhichItWas(t *testing.T) {
	picky := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		if item.Get(s) == 1 {
			return nil, errBoom
		}
		return nil, nil
	}
	over := func(b *graph.Builder) *graph.Graph { return compile(t, b.AddFanOut(graph.Start, sends("w", 3), "w")) }
	inner := compile(t, sketch("^ in $", parts{"in": does(picky)}))
	for _, w := range []parts{{"w": does(picky)}, {"w": nests(inner)}} {
		ran(over(sketch("w $", w)).Invoke(t.Context(), nil)).failed(t, errBoom, "(Send 2 [item=1])")
	}
	note := graph.OnError(graph.End, func(s state.Snapshot, _ error) state.Update {
		return state.Update{path.Write([]string{fmt.Sprint("item", item.Get(s))})}
	})
	ran(over(sketch("w $", parts{"w": does(picky, note)})).Invoke(t.Context(), nil)).done(t, "item1")
}

func TestAnyOfSeveralStopsStopsTheRun(t *testing.T) {
	closed, open := make(chan struct{}), make(chan struct{})
	close(closed)
	g := compile(t, sketch("^ a $", nil), graph.WithStop(closed))
	ran(g.With(graph.WithStop(open)).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
}

func TestBusyWaitOutlastsADeadRunner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		check(t, errorOf(store.Acquire(t.Context(), checkpoint.Lease{Thread: "t", Owner: "dead", TTL: 6 * time.Second}, true)))
		th := compile(t, sketch("^ a $", nil), graph.WithCheckpointer(store)).Thread("t")
		ran(th.With(graph.WithBusyWait(time.Second)).Invoke(t.Context(), nil)).failed(t, checkpoint.ErrBusy, "WithBusyWait")
		ran(th.With(graph.WithBusyWait(10*time.Second)).Invoke(t.Context(), nil)).done(t, "a")
	})
}

func TestANodeOptionCanAddACheck(t *testing.T) {
	refuse := graph.Check(func(graph.Topology) error { return errBoom })
	_, err := sketch("^ a $", parts{"a": does(acts(func(context.Context) error { return nil }), refuse)}).Compile()
	wantError(t, err, errBoom)
}

func TestAScopeEnteredAgainFindsItsRecords(t *testing.T) {
	effects := 0
	inNode(t, func(ctx context.Context) error {
		return errors.Join(
			errorOf(graph.Once(graph.Scope(ctx, "call"), "k", counts(&effects))),
			errorOf(graph.Once(graph.Scope(ctx, "call"), "k", counts(&effects))))
	}).done(t, "a")
	equal(t, effects, 1)
}
