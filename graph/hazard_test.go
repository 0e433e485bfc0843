package graph_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestAnEditThatWouldBeOverwrittenIsRefused(t *testing.T) {
	writesOne := does(returns(count.Write(1)))
	inner := compile(t, sketch("^ w q $", parts{"w": writesOne, "q": does(asks("q"))}))
	for _, b := range []*graph.Builder{
		sketch("^ sub $", parts{"sub": nests(inner)}),
		sketch("^ w $", parts{"w": writesOne}).AddNode("q", asks("q")).AddEdge(graph.Start, "q").AddEdge("q", graph.End),
	} {
		th := newThread(t, b)
		ran(th.Invoke(t.Context(), nil)).paused(t, "q")
		refused(t, th, graph.ErrConflict, func() error { return th.Edit(t.Context(), state.Update{count.Write(2)}) }, `"count"`, "Fork")
		check(t, th.Edit(t.Context(), state.Update{item.Write(2)}))
	}
}

func TestAnAnswerIsUsedOnceThoughAOnceAsksThroughTheNodesContext(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, _ state.Snapshot) (update state.Update, _ error) {
		for _, key := range []string{"first", "second", "third"} {
			answer, err := graph.Once(ctx, key, func(context.Context) (string, error) { return word.Ask(ctx, "pay?") })
			if err != nil {
				return nil, err
			}
			update = append(update, path.Write([]string{answer}))
		}
		return update, nil
	})}))
	out, err := th.Invoke(t.Context(), nil)
	for _, answer := range []string{"yes", "no", "maybe"} {
		out, err = th.Resume(t.Context(), word.Answer(ran(out, err).paused(t, "pay?").Interrupts[0].ID, answer))
	}
	ran(out, err).done(t, "yes no maybe")
}

func TestAFailedOnceAroundAnotherCanBeTriedAgain(t *testing.T) {
	effects, tries := 0, 0
	inNode(t, func(ctx context.Context) (err error) {
		for range 2 {
			_, err = graph.Once(ctx, "outer", func(ctx context.Context) (int, error) {
				_, err := graph.Once(ctx, "inner", counts(&effects))
				if tries++; tries == 1 {
					err = errBoom
				}
				return 0, err
			})
		}
		return err
	}).done(t, "a")
	equal(t, effects, 1)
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

// silent stops answering, as over a connection that has gone dead.
type silent struct {
	checkpoint.Store
	reads, commits atomic.Bool
}

func hang(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

func (s *silent) Read(ctx context.Context, id string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	if s.reads.Load() {
		return checkpoint.Thread{}, nil, hang(ctx)
	}
	return s.Store.Read(ctx, id, ranges...)
}

func (s *silent) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if s.commits.Load() {
		return hang(ctx)
	}
	return s.Store.Commit(ctx, lease, batch)
}

func (s *silent) Delete(ctx context.Context, _ checkpoint.Lease) error { return hang(ctx) }

func TestACancelledCallGivesUpOnASilentStore(t *testing.T) {
	for name, call := range map[string]func(context.Context, *silent, *graph.Thread) error{
		"read": func(ctx context.Context, s *silent, th *graph.Thread) error {
			s.reads.Store(true)
			return errorOf(th.Resume(ctx, word.Answer("unknown", "x")))
		},
		"delete": func(ctx context.Context, s *silent, th *graph.Thread) error {
			s.commits.Store(true)
			return th.Delete(ctx)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &silent{Store: checkpoint.NewMemory()}
			th := compile(t, sketch("^ q $", parts{"q": does(asks("q"))}), graph.WithCheckpointer(store)).Thread("t")
			ran(th.Invoke(t.Context(), nil)).paused(t, "q")
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			ended := make(chan error, 1)
			go func() { ended <- call(ctx, store, th) }()
			select {
			case err := <-ended:
				equal(t, err != nil, true)
			case <-time.After(time.Hour):
				t.Fatalf("%s is still blocked an hour after its deadline", name)
			}
		})
	}
}
