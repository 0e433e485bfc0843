package graph_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestTrapT11FinishedWorkIsNotRepeated(t *testing.T) {
	t.Run("pauses in a subgraph", func(t *testing.T) {
		calls, counting := newTally()
		inner := compile(t, sketch("^ first a $, first b $, first c $", parts{"a": does(asks("a")), "b": does(asks("b"))}))
		middle := compile(t, sketch("^ in $", parts{"in": nests(inner)}))
		open := reopener(t, sketch("^ mid $", parts{"mid": nests(middle)}), counting)
		p := ran(open().Invoke(t.Context(), nil)).paused(t, "a", "b")
		ran(open().Resume(t.Context())).paused(t, "a", "b")
		ran(open().Resume(t.Context(), reply(p, 1, "2"))).paused(t, "a")
		ran(open().Resume(t.Context(), reply(p, 0, "1"))).done(t, "first a=1 b=2 c")
		equal(t, calls.calls, map[string]int{"mid": 3, "mid/in": 3, "mid/in/first": 1, "mid/in/a": 2, "mid/in/b": 2, "mid/in/c": 1})
	})
	t.Run("a sibling that finishes after the failure", func(t *testing.T) {
		calls, counting := newTally()
		started, bad := make(chan struct{}), failsFirst(1, says("bad"))
		open := reopener(t, sketch("^ bad $, ^ slow $", parts{
			"bad": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				<-started
				return bad(ctx, s)
			}),
			"slow": does(acts(func(ctx context.Context) error { close(started); <-ctx.Done(); return nil })),
		}), counting)
		wantPath(t, ran(open().Invoke(t.Context(), nil)).failed(t, errBoom), "slow")
		ran(open().Resume(t.Context())).done(t, "bad slow")
		equal(t, calls.calls, map[string]int{"bad": 2, "slow": 1})
	})
}

// A synctest bubble fails if a goroutine is left in it.
func TestLeak(t *testing.T) {
	for _, way := range []string{"break", "panic", "goexit", "cancel", "timeout"} {
		t.Run(way, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running atomic.Int32
				talk := acts(func(ctx context.Context) error {
					running.Add(1)
					defer running.Add(-1)
					for ; ctx.Err() == nil; time.Sleep(time.Second) {
						graph.Emit(ctx, "token")
					}
					return ctx.Err()
				})
				sub := compile(t, sketch("^ a $, ^ b $", parts{"a": does(talk), "b": does(talk)}))
				th := newThread(t, sketch("^ c $, ^ sub $", parts{"c": does(talk), "sub": nests(sub)}))
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				recovered := make(chan any)
				go func() {
					defer func() { recovered <- recover() }()
					tokens := 0
					for e := range th.Stream(ctx, nil) {
						if e.Kind == graph.Custom {
							tokens++
						}
						switch {
						case tokens < 10:
						case way == "break":
							return
						case way == "panic":
							panic(way)
						case way == "goexit":
							runtime.Goexit()
						case way == "cancel":
							cancel()
						}
					}
				}()
				equal(t, <-recovered, map[string]any{"panic": "panic"}[way])
				equal(t, running.Load(), 0)
				check(t, th.Edit(t.Context(), nil)) // the thread is free
				equal(t, stateOf(t, th).Status, checkpoint.Stopped)
			})
		})
	}
}

func TestCancellationKeepsFinishedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, counting := newTally()
		open := reopener(t, sketch("^ quick $, ^ talk $", parts{"talk": does(acts(func(ctx context.Context) error {
			time.Sleep(time.Second)
			graph.Emit(ctx, "half")
			return ctx.Err()
		}))}), counting)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var tokens []string
		listen := graph.WithObserver(func(_ context.Context, e graph.Event) {
			if e.Kind == graph.Custom {
				tokens = append(tokens, fmt.Sprintf("%v %d %v", e.Data, e.Attempt, e.Provisional))
				cancel()
			}
		})
		ran(open().With(listen).Invoke(ctx, nil)).failed(t, context.Canceled)
		wantPath(t, stateOf(t, open()).Values, "quick")
		ran(open().With(listen).Resume(t.Context())).done(t, "quick talk")
		equal(t, tokens, []string{"half 1 true", "half 2 true"})
		equal(t, calls.calls["quick"], 1)
	})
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
