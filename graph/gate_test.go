package graph_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A crowd is a node that takes a second, and notes the most that were in it at once.
type crowd struct {
	mu             sync.Mutex
	now, most, all int
}

func (c *crowd) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += n
	c.all += max(n, 0)
	c.most = max(c.most, c.now)
}

func (c *crowd) work(context.Context, state.Snapshot) (state.Update, error) {
	c.add(1)
	defer c.add(-1)
	time.Sleep(time.Second)
	return nil, nil
}

// fanOut sends n items to worker.
func fanOut(n int, worker part) *graph.Builder {
	return sketch("w $", parts{"w": worker}).AddFanOut(graph.Start, sends("w", n), "w")
}

func TestSendsAreBoundedAtAllDepthsTogether(t *testing.T) {
	shapes := map[string]func(t *testing.T, work part) *graph.Builder{
		"flat": func(_ *testing.T, work part) *graph.Builder { return fanOut(600, work) },
		"subgraphs": func(t *testing.T, work part) *graph.Builder {
			return fanOut(300, nests(compile(t, fanOut(2, work))))
		},
		"branches in subgraphs": func(t *testing.T, work part) *graph.Builder {
			return fanOut(300, nests(compile(t, sketch("^ a $, ^ b $", parts{"a": work, "b": work}))))
		},
		"called graphs": func(t *testing.T, work part) *graph.Builder {
			return fanOut(300, does(invokes(compile(t, fanOut(2, work)))))
		},
		"one caller": func(t *testing.T, work part) *graph.Builder {
			return sketch("^ n $", parts{"n": does(invokes(compile(t, fanOut(600, work))))})
		},
		"parallel calls": func(t *testing.T, work part) *graph.Builder {
			called := compile(t, sketch("^ a $", parts{"a": work}))
			return fanOut(300, does(acts(func(ctx context.Context) error {
				var group errgroup.Group
				for range 2 {
					group.Go(func() error { return errorOf(called.Invoke(ctx, nil)) })
				}
				return group.Wait()
			})))
		},
	}
	limits := map[int]graph.Option{graph.DefaultSendLimit: nil, 1: graph.WithSendLimit(1), 600: graph.WithSendLimit(0)}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			for want, limit := range limits {
				synctest.Test(t, func(t *testing.T) {
					var c crowd
					check(t, errorOf(compile(t, shape(t, does(c.work)), limit).Invoke(t.Context(), nil)))
					equal(t, []int{c.most, c.all}, []int{want, 600})
				})
			}
		})
	}
}

func TestCallerLendsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		inner := compile(t, fanOut(3, does(c.work)))
		th := newThread(t, fanOut(3, does(invokes(compile(t, fanOut(3, does(invokes(inner))))))), graph.WithConcurrency(1))
		check(t, errorOf(th.Invoke(t.Context(), nil)))
		equal(t, []int{c.most, c.all}, []int{1, 27})
	})
}

// locking is body, run under the lock "k".
func locking(body graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		unlock, err := graph.Lock(ctx, "k")
		if err != nil {
			return nil, err
		}
		defer unlock()
		return body(ctx, s)
	}
}

func TestSendsThatWaitForALockDoNotStarveItsHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		called := compile(t, fanOut(2, does(c.work)))
		b := sketch("^ holder $, w $", parts{
			"holder": does(locking(after(time.Minute, invokes(called)))),
			"w":      does(after(time.Second, locking(invokes(called)))),
		}).AddFanOut(graph.Start, sends("w", 8), "w")
		check(t, errorOf(compile(t, b, graph.WithSendLimit(4)).Invoke(t.Context(), nil)))
		equal(t, c.all, 18)
	})
}

func TestCalledGraphMayTakeItsCallersLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		called := compile(t, fanOut(3, does(locking(c.work))))
		g := compile(t, fanOut(3, does(locking(invokes(compile(t, fanOut(2, does(locking(invokes(called))))))))))
		check(t, errorOf(g.Invoke(t.Context(), nil)))
		equal(t, []int{c.most, c.all}, []int{1, 18})
	})
}

func TestLockInOneScopeHoldsAgainstACallInAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		called := compile(t, fanOut(1, does(locking(c.work))))
		g := compile(t, fanOut(1, does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			var group errgroup.Group
			group.Go(func() error { return errorOf(locking(c.work)(graph.Scope(ctx, "a"), s)) })
			group.Go(func() error { return errorOf(after(time.Millisecond, invokes(called))(graph.Scope(ctx, "b"), s)) })
			return nil, group.Wait()
		})))
		check(t, errorOf(g.Invoke(t.Context(), nil)))
		equal(t, []int{c.most, c.all}, []int{1, 2})
	})
}

// Under -race this crashed the detector, as it would in a user's test.
func TestParallelStepsMayStartAtOnceInABubble(t *testing.T) {
	nap := does(acts(func(context.Context) error { time.Sleep(time.Second); return nil }))
	g := compile(t, fanOut(200, nests(compile(t, sketch("^ nap a $, nap b $", parts{"nap": nap})))))
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			out, err := g.Invoke(t.Context(), nil)
			check(t, err)
			equal(t, len(path.Get(out)), 600)
		})
	}
}
