package graph_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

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

func TestOnceThatSwallowsAPauseRecordsNothing(t *testing.T) {
	called := compile(t, sketch("^ q $", parts{"q": does(asks("x"))}))
	for _, ask := range []graph.NodeFunc{asks("x"), invokes(called)} {
		for _, ownContext := range []bool{false, true} {
			th := reopener(t, sketch("^ n $", parts{"n": does(func(outer context.Context, s state.Snapshot) (state.Update, error) {
				words, err := graph.Once(outer, "k", func(ctx context.Context) ([]string, error) {
					if !ownContext {
						ctx = outer
					}
					update, _ := ask(ctx, s)
					words, _ := path.Written(update)
					return words, nil
				})
				return mark(words...), err
			})}))
			answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "x=X")
		}
	}
}

func TestOnceBesideAQuestionOnAnotherGoroutineRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		charges := 0
		th := reopener(t, sketch("^ n $", parts{"n": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			var charging sync.WaitGroup
			defer charging.Wait()
			charging.Go(func() {
				_, _ = graph.Once(ctx, "charge", func(ctx context.Context) (int, error) {
					time.Sleep(time.Minute)
					return counts(&charges)(ctx)
				})
			})
			return after(time.Second, asks("x"))(ctx, s)
		})}))
		answerAll(t, th, ran(th().Invoke(t.Context(), nil))).done(t, "x=X")
		equal(t, charges, 1)
	})
}

func TestOnceNeverRunsAgainWhateverItReturned(t *testing.T) {
	type receipt struct {
		Refunds []string `json:"refunds,omitempty"`
	}
	header, err := time.Parse(time.RFC1123, "Mon, 02 Jan 2006 15:04:05 GMT")
	check(t, err)
	var deep any
	for range 10_001 {
		deep = []any{deep}
	}
	chargesOnce(t, "payé"[:4], nil)
	chargesOnce(t, receipt{[]string{}}, nil)
	chargesOnce(t, header, nil)
	chargesOnce(t, map[string]any{"status": 200}, nil)
	chargesOnce(t, any(make(chan int)), graph.ErrUnstorable)
	chargesOnce(t, deep, graph.ErrUnstorable)
}

func chargesOnce[T any](t *testing.T, result T, want error) {
	t.Helper()
	charges := 0
	th := reopener(t, sketch("^ n $", parts{"n": does(failsAfter(2, acts(func(ctx context.Context) error {
		return errorOf(graph.Once(ctx, "charge", func(context.Context) (T, error) { charges++; return result, nil }))
	})))}))
	_, err := th().Invoke(t.Context(), nil)
	for range 4 {
		_, err = th().Resume(t.Context())
	}
	wantError(t, err, want)
	equal(t, charges, 1)
}

func TestAOnceThatOutlastsItsAttemptIsNotRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		charges := 0
		impatient := acts(func(ctx context.Context) error {
			done := make(chan error, 1)
			go func() {
				_, err := graph.Once(ctx, "charge", func(context.Context) (int, error) {
					time.Sleep(time.Minute)
					charges++
					return charges, nil
				})
				done <- err
			}()
			select {
			case err := <-done:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		b := sketch("^ n $", parts{"n": does(impatient, graph.Timeout(time.Second), graph.Retry(graph.RetryPolicy{Delay: time.Hour, MaxDelay: time.Hour}))})
		ran(newThread(t, b).Invoke(t.Context(), nil)).done(t, "n")
		equal(t, charges, 1)
	})
}
