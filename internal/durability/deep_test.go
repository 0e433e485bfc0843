package durability

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// Keys grow with depth, and a store's are limited.
func TestLongestKeyAHundredGraphsDeep(t *testing.T) {
	t.Parallel()
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		effects := 0
		b := oneNode(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			text, err := graph.Once(graph.Scope(ctx, "scope"), strings.Repeat("k", 1000), func(context.Context) (string, error) {
				effects++
				return "deep", nil
			})
			if err == nil {
				_, err = rate.Ask(ctx, 0)
			}
			return state.Update{trail.Write([]string{text})}, err
		})
		for depth := range 100 {
			inner := compile(t, b, nil)
			b = chain(graph.New(trail).AddSubgraph("sub", inner), "sub")
			if depth%2 == 0 {
				b = oneNode(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
					out, err := inner.Invoke(ctx, nil)
					return state.Update{trail.Write(trail.Get(out))}, err
				})
			}
		}
		_, err := compile(t, b, store).Thread("t").Invoke(t.Context(), nil)
		thread := compile(t, b, store).Thread("t")
		out, err := thread.Resume(t.Context(), answerTo(wantPause(t, err)[0]))
		must(t, err)
		same(t, "trail and effects", []any{[]string{"deep"}, 1}, []any{trail.Get(out), effects})
		must(t, thread.Edit(t.Context(), nil))
		_, err = thread.Prune(t.Context(), graph.Retention{Count: 1})
		must(t, err)
		if left := len(dump(t, store, "t").Records); left > 5 {
			t.Errorf("%d records are left", left)
		}
	})
}

func TestInnerGraphsCanBeReadWhileTheyRunAndArePruned(t *testing.T) {
	t.Parallel()
	for _, calls := range []bool{false, true} {
		j, store := quiet(), checkpoint.NewMemory()
		j.calls = calls
		ctx, finished := context.WithCancel(t.Context())
		var readers errgroup.Group
		for _, inside := range [][]string{nil, {"review"}, {"review", "sign"}} {
			reader := j.thread(t, store, "t").In(inside...)
			readers.Go(func() error {
				for ctx.Err() == nil {
					_, err := reader.Values(t.Context(), 0)
					if err == nil && !calls {
						_, err = reader.State(t.Context())
					}
					if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
						return fmt.Errorf("in %v: %w", inside, err)
					}
				}
				return nil
			})
		}
		thread := j.thread(t, store, "t")
		out, err := finish(t.Context(), func() *graph.Thread {
			_, _ = thread.Prune(t.Context(), graph.Retention{Count: 1}) // At first there is no thread.
			return thread
		}, 20)
		finished()
		must(t, errors.Join(err, readers.Wait()))
		same(t, "the final state", cleanRun(t, 20), out)
	}
}
