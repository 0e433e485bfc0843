package durability

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// slowNode takes an hour, unless it is cancelled. Either way it returns a write.
func slowNode(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	select {
	case <-time.After(time.Hour):
	case <-ctx.Done():
	}
	return state.Update{trail.Write([]string{"slow"})}, nil
}

func start(t *testing.T, store checkpoint.Store) <-chan error { return startNode(t, store, slowNode) }

func startNode(t *testing.T, store checkpoint.Store, node graph.NodeFunc) <-chan error {
	thread, done := compile(t, oneNode(node), store).Thread("t"), make(chan error, 1)
	go func() {
		_, err := thread.Invoke(t.Context(), nil)
		done <- err
	}()
	synctest.Wait()
	return done
}

func TestHourLongNodeKeepsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, renewals := checkpoint.NewMemory(), 0
		done := start(t, &tap{Store: store, around: func(_ context.Context, c call) error {
			if c.batch.Renew {
				if renewals++; renewals%3 == 0 { // a failure now and then is made up for
					return errStore
				}
			}
			return c.do()
		}})
		rival := compile(t, oneNode(writes()), store).Thread("t")
		for range 3599 {
			time.Sleep(time.Second)
			_, err := rival.Resume(t.Context())
			wantError(t, err, checkpoint.ErrBusy)
		}
		wantError(t, rival.Delete(t.Context()), checkpoint.ErrBusy)
		wantError(t, rival.Fork(t.Context(), 1), checkpoint.ErrBusy)
		summary, err := rival.Summary(t.Context())
		must(t, err)
		same(t, "while it runs", []any{checkpoint.Running, true}, []any{summary.Status, summary.Leased})
		must(t, <-done)
	})
}

func TestRunnerThatLosesItsLeaseIsCancelled(t *testing.T) {
	const lease = 6 * time.Second
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for name, renew := range map[string]func(ctx context.Context, since time.Duration) error{
		"refused":     func(context.Context, time.Duration) error { return errStore },
		"unreachable": func(ctx context.Context, _ time.Duration) error { return hang(ctx) },
		"refused, then unreachable": func(ctx context.Context, since time.Duration) error {
			if since < lease-time.Second {
				return errStore
			}
			return hang(ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, began := checkpoint.NewMemory(), time.Now()
				done := startNode(t, &tap{Store: store, around: func(ctx context.Context, c call) error {
					if c.batch.Renew {
						return renew(ctx, time.Since(began))
					}
					return c.do()
				}}, func(ctx context.Context, _ state.Snapshot) (state.Update, error) { return nil, hang(ctx) })
				wantError(t, <-done, checkpoint.ErrLeaseLost)
				if ran := time.Since(began); ran > lease+time.Second {
					t.Errorf("the node ran for %v on a lease of %v", ran, lease)
				}
				out, err := compile(t, oneNode(writes(trail.Write([]string{"fresh"}))), store).Thread("t").Resume(t.Context())
				must(t, err)
				same(t, "trail", []string{"fresh"}, trail.Get(out))
			})
		})
	}
}

func TestFinishedWorkIsKeptWhileNobodyElseHasTheThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		must(t, <-start(t, &tap{Store: store, around: func(_ context.Context, c call) error {
			if c.batch.Renew {
				return errStore
			}
			return c.do()
		}}))
		out, err := compile(t, oneNode(writes(trail.Write([]string{"fresh"}))), store).Thread("t").Resume(t.Context())
		must(t, err)
		same(t, "trail", []string{"slow"}, trail.Get(out))
	})
}

func TestStaleRunnerCannotCommit(t *testing.T) {
	for name, intrude := range map[string]func(context.Context, *graph.Thread) error{
		"resumed": func(ctx context.Context, rival *graph.Thread) error { _, err := rival.Resume(ctx); return err },
		"deleted": func(ctx context.Context, rival *graph.Thread) error { return rival.Delete(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := checkpoint.NewMemory()
				done := start(t, &tap{Store: store, around: func(_ context.Context, c call) error {
					if c.batch.Renew {
						return nil // it never learns that its lease has run out
					}
					return c.do()
				}})
				time.Sleep(10 * time.Second)
				must(t, intrude(t.Context(), compile(t, oneNode(writes()), store).Thread("t")))
				before := dump(t, store, "t")
				wantError(t, <-done, checkpoint.ErrLeaseLost)
				same(t, "the thread", before, dump(t, store, "t"))
			})
		})
	}
}

// One connection of a pool can go silent while the others renew the lease.
func TestCancelledRunGivesUpOnACommitThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		_, err := compile(t, oneNode(writes()), &tap{Store: checkpoint.NewMemory(), around: func(ctx context.Context, c call) error {
			if len(c.batch.Ops) == 0 {
				return c.do()
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Hour):
				return errStore
			}
		}}).Thread("t").Invoke(ctx, nil)
		if err == nil || time.Since(began) > 2*time.Minute {
			t.Errorf("it returned %v after %v", err, time.Since(began))
		}
	})
}

// Busy tasks can keep a renewal waiting for a turn of 20 ms each. This stands in for
// them by holding back every renewal for that long.
func TestLeaseOutlastsTheDelayThatBusySendsCause(t *testing.T) {
	const tasks = 2000
	for _, limit := range []int{graph.DefaultSendLimit, 0} {
		synctest.Test(t, func(t *testing.T) {
			var running, effects atomic.Int64
			store := checkpoint.NewMemory()
			starved := &tap{Store: store, around: func(_ context.Context, c call) error {
				if c.batch.Renew {
					time.Sleep(time.Duration(running.Load()) * 20 * time.Millisecond / time.Duration(runtime.GOMAXPROCS(0)))
				}
				return c.do()
			}}
			b := graph.New(item).AddEdge("work", graph.End).
				AddNode("work", func(context.Context, state.Snapshot) (state.Update, error) {
					running.Add(1)
					defer running.Add(-1)
					time.Sleep(2 * time.Minute)
					effects.Add(1)
					return nil, nil
				}).
				AddFanOut(graph.Start, func(state.Snapshot) []graph.Route { return slices.Repeat([]graph.Route{graph.Send("work")}, tasks) }, "work")
			done := make(chan error, 1)
			go func() {
				_, err := compile(t, b, starved, graph.WithSendLimit(limit)).Thread("t").Invoke(t.Context(), nil)
				done <- err
			}()
			rival := compile(t, b, store).Thread("t")
			for len(done) == 0 {
				time.Sleep(time.Second)
				if _, err := rival.Resume(t.Context()); !errors.Is(err, checkpoint.ErrBusy) {
					must(t, err)
				}
			}
			must(t, <-done)
			same(t, "effects", tasks, effects.Load())
		})
	}
}
