package graph_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

func ExampleCache() {
	city, forecast := state.Value[string]("city"), state.Value[string]("forecast")
	lookUp := func(_ context.Context, s state.Snapshot) (state.Update, error) {
		fmt.Println("looking up", city.Get(s))
		return state.Update{forecast.Write("rain")}, nil
	}
	g, err := graph.New(city, forecast).
		AddNode("look up", lookUp, graph.Reads(city), graph.Cache(graph.CachePolicy{TTL: time.Hour, Scope: graph.Everyone})).
		AddEdge(graph.Start, "look up").AddEdge("look up", graph.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"Oslo", "Oslo", "Lima"} {
		for e, err := range g.Stream(context.Background(), state.Update{city.Write(name)}) {
			if err != nil {
				log.Fatal(err)
			}
			if cache, ok := e.Data.(graph.CacheEvent); ok && cache.Hit {
				fmt.Println("remembered", name)
			}
		}
	}
	// Output:
	// looking up Oslo
	// remembered Oslo
	// looking up Lima
}

var hourly = graph.CachePolicy{TTL: time.Hour, Scope: graph.Everyone}

// cachedPart returns a node with a cache, and the count of its calls.
func cachedPart(policy graph.CachePolicy, body graph.NodeFunc, options ...graph.NodeOption) (parts, *atomic.Int32) {
	calls := new(atomic.Int32)
	counted := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		calls.Add(1)
		return body(ctx, s)
	}
	return parts{"a": does(counted, append(options, graph.Cache(policy))...)}, calls
}

func TestCacheIsKeyedByReadsAndScopeUntilItExpires(t *testing.T) {
	type userKey struct{}
	user := func(ctx context.Context) string { name, _ := ctx.Value(userKey{}).(string); return name }
	for _, stored := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			policy := graph.CachePolicy{TTL: time.Hour, Scope: user}
			if stored {
				policy.Store = memory.New()
			}
			node, calls := cachedPart(policy, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				return mark(fmt.Sprint(user(ctx), item.Get(s))), nil
			}, graph.Reads(item))
			g := compile(t, sketch("^ a $", node), graph.WithName("g"))
			try := func(name string, n int, wantCalls int32) {
				t.Helper()
				ctx := context.WithValue(t.Context(), userKey{}, name)
				ran(g.Invoke(ctx, state.Update{item.Write(n), count.Write(int(calls.Load()))})).done(t, fmt.Sprint(name, n))
				equal(t, calls.Load(), wantCalls)
			}
			try("ann", 1, 1)
			try("ann", 1, 1)
			try("ann", 2, 2)
			try("bob", 1, 3)
			try("", 1, 4)
			try("", 1, 5)
			time.Sleep(time.Hour - time.Second)
			try("ann", 1, 5)
			time.Sleep(2 * time.Second)
			try("ann", 1, 6)
		})
	}
}

func TestAStoredCacheIsSharedByNameAndVersion(t *testing.T) {
	policy := hourly
	policy.Store = memory.New()
	for _, c := range []struct{ name, version, says, want string }{
		{"g", "1", "first", "first"}, {"g", "1", "again", "first"}, {"g", "2", "newer", "newer"}, {"h", "1", "other", "other"},
	} {
		policy.Version = c.version
		node, _ := cachedPart(policy, says(c.says))
		th := newThread(t, sketch("^ a $", node), graph.WithName(c.name))
		ran(th.Invoke(t.Context(), nil)).done(t, c.want)
	}
}

func TestAHitKeepsRoutesAndReplacements(t *testing.T) {
	inner := compile(t, sketch("^ b $", parts{"b": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return mark(fmt.Sprint(stray.Get(s))), nil
	})}, stray))
	node, calls := cachedPart(hourly, returns(nil, path.Replace([]string{"new"}), graph.Send("s", stray.Write(7))), graph.Targets("s"), graph.Reads())
	node["s"] = nests(inner)
	g := compile(t, sketch("^ a, s $", node))
	for range 2 {
		ran(g.Invoke(t.Context(), mark("old"))).done(t, "new 7")
	}
	equal(t, calls.Load(), 1)
}

func TestIdenticalTasksRunOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, calls := cachedPart(hourly, func(context.Context, state.Snapshot) (state.Update, error) {
			time.Sleep(time.Second)
			return state.Update{total.Write(1)}, nil
		}, graph.Reads())
		final, err := compile(t, sketch("a $", node).AddFanOut(graph.Start, sends("a", 20), "a")).Invoke(t.Context(), nil)
		check(t, err)
		equal(t, []int{total.Get(final), int(calls.Load())}, []int{20, 1})
	})
}

func TestOneTasksTroubleIsNotHandedToAnother(t *testing.T) {
	type leaderKey struct{}
	for name, trouble := range map[string]graph.NodeFunc{
		"failure":      fails,
		"panic":        func(context.Context, state.Snapshot) (state.Update, error) { panic("boom") },
		"pause":        asks("ok?"),
		"cancellation": hangs,
		"bad write":    returns(stray.Write(1)),
		"bad route":    returns(graph.Goto("nowhere")),
		"half a result": func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			<-ctx.Done()
			return mark("half"), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node, _ := cachedPart(hourly, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
					time.Sleep(time.Second)
					if ctx.Value(leaderKey{}) != nil {
						return trouble(ctx, s)
					}
					return mark("fine"), nil
				})
				g := compile(t, sketch("^ a $", node), graph.WithCheckpointer(checkpoint.NewMemory()))
				ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), leaderKey{}, true), 2*time.Second)
				defer cancel()
				var group sync.WaitGroup
				group.Go(func() { _, _ = g.Thread("leader").Invoke(ctx, nil) })
				synctest.Wait()
				ran(g.Thread("follower").Invoke(t.Context(), nil)).done(t, "fine")
				group.Wait()
			})
		})
	}
}

func TestATaskThatWaitsForAnotherCanBeStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, _ := cachedPart(hourly, hangs)
		g := compile(t, sketch("^ a $", node))
		go g.Invoke(t.Context(), nil) //nolint:errcheck // It ends with the test.
		synctest.Wait()
		stop := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(stop) })
		ran(g.With(graph.WithStop(stop)).Invoke(t.Context(), nil)).failed(t, graph.ErrStopped)
	})
}

func TestAnAnswerIsNeverCached(t *testing.T) {
	inner := compile(t, sketch("^ b $", parts{"b": does(asks("ok?"))}))
	node, _ := cachedPart(hourly, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		final, err := inner.Invoke(ctx, nil)
		return mark(path.Get(final)...), err
	})
	g := compile(t, sketch("^ a $", node), graph.WithCheckpointer(checkpoint.NewMemory()))
	for _, id := range []string{"ann", "bob"} {
		p := ran(g.Thread(id).Invoke(t.Context(), nil)).paused(t, "ok?")
		final, err := g.Thread(id).Resume(t.Context(), reply(p, 0, id))
		check(t, err)
		equal(t, strings.Contains(final.String(), id), true)
	}
}

func TestWhatDependsOnMoreThanTheStateIsNotCached(t *testing.T) {
	failing := compile(t, sketch("^ b $", parts{"b": does(fails)}))
	notes := memory.Of[string](memory.New(), "notes")
	gate := func(permission hitl.Permission, failure error) func(context.Context) {
		return func(ctx context.Context) {
			_, _ = hitl.Gate[string]{
				Do:     func(context.Context, hitl.Call) (string, error) { return "", failure },
				Policy: func(hitl.Call) hitl.Permission { return permission },
			}.Run(ctx, "batch", hitl.Call{Name: "tool", Args: []byte("{}")})
		}
	}
	for name, use := range map[string]func(context.Context){
		"NoCache":      func(ctx context.Context) { graph.NoCache(ctx, "a guess") },
		"called graph": func(ctx context.Context) { _, _ = failing.Invoke(ctx, nil) },
		"Once": func(ctx context.Context) {
			_, _ = graph.Once(ctx, "k", func(context.Context) (int, error) { return 0, errBoom })
		},
		"memory":      func(ctx context.Context) { _, _ = notes.List(ctx) },
		"budget":      func(ctx context.Context) { _, _ = budget.Spend(ctx, budget.Amounts{"coins": 2}) },
		"denied call": gate(hitl.Deny, nil),
		"failed call": gate(hitl.Allow, errors.New("down")),
	} {
		unchecked := graph.CachePolicy{TTL: time.Hour, Scope: func(context.Context) string { return "all" }}
		node, calls := cachedPart(unchecked, acts(func(ctx context.Context) error { use(ctx); return nil }))
		g := compile(t, sketch("^ a $", node), budget.WithCaps(budget.Amounts{"coins": 1}))
		for range 2 {
			_, err := g.Invoke(t.Context(), nil)
			check(t, err)
		}
		if calls.Load() != 2 {
			t.Errorf("%s: the result was cached", name)
		}
	}
}

func TestCompileChecksACache(t *testing.T) {
	handle := state.Value[func()]("handle")
	sub := compile(t, sketch("^ a $", nil))
	_, err := sketch("^ a b c d $", parts{
		"a": marked(graph.Cache(graph.CachePolicy{Scope: graph.Everyone}), graph.Reads()),
		"b": marked(graph.Cache(graph.CachePolicy{TTL: time.Hour}), graph.Reads()),
		"c": marked(graph.Cache(graph.CachePolicy{TTL: time.Hour, Scope: graph.Everyone, Store: memory.New()})),
		"d": nests(sub, graph.Cache(hourly)),
	}, handle).Compile()
	wantError(t, err, graph.ErrInvalid, `"a" needs a TTL`, `"b" needs a Scope`, `keyed by channel "handle"`, "graph.WithName", `subgraph "d" has a Cache`)
}

func TestEveryoneNeverGetsWhatANodeTookFromItsCaller(t *testing.T) {
	type userKey struct{}
	node, calls := cachedPart(hourly, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		if item.Get(s) == 0 {
			return mark("public"), nil
		}
		return mark(ctx.Value(userKey{}).(string)), nil
	})
	g := compile(t, sketch("^ a $", node))
	for _, user := range []string{"ann", "bob"} {
		ctx := context.WithValue(t.Context(), userKey{}, user)
		ran(g.Invoke(ctx, nil)).done(t, "public")
		ran(g.Invoke(ctx, state.Update{item.Write(1)})).done(t, user)
	}
	equal(t, calls.Load(), 3)
}

func TestEveryoneNeverGetsWhatDependedOnAnotherThread(t *testing.T) {
	type userKey struct{}
	type tenant string
	userIn := func(ctx context.Context) string { return fmt.Sprint(ctx.Value(userKey{})) }
	signIn := graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		task, _ := graph.Current(ctx)
		graph.Journal(ctx, func(tx *graph.Tx) error { graph.RunEntry[string]("user").Put(tx, task.Thread); return nil }) //nolint:errcheck // The node would miss it.
		return next(context.WithValue(ctx, userKey{}, task.Thread), s)
	})
	threadOf := func(ctx context.Context) string { task, _ := graph.Current(ctx); return task.Thread }
	inner := compile(t, sketch("^ b $", parts{"b": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return mark(threadOf(ctx)), nil
	})}))
	for name, learn := range map[string]func(context.Context) string{
		"a middleware's value": userIn,
		"its thread":           threadOf,
		"a graph that it calls": func(ctx context.Context) string {
			final, _ := inner.Invoke(ctx, nil)
			return path.Get(final)[0]
		},
		"a setting": func(ctx context.Context) (user string) {
			for _, setting := range graph.Settings[tenant](ctx) {
				user = string(setting)
			}
			return user
		},
		"the journal": func(ctx context.Context) (user string) {
			check(t, graph.Journal(ctx, func(tx *graph.Tx) error { user, _ = graph.RunEntry[string]("user").Get(tx); return nil }))
			return user
		},
	} {
		t.Run(name, func(t *testing.T) {
			node, _ := cachedPart(hourly, func(ctx context.Context, _ state.Snapshot) (state.Update, error) { return mark(learn(ctx)), nil })
			g := compile(t, sketch("^ a $", node), graph.WithCheckpointer(checkpoint.NewMemory()), signIn)
			for _, user := range []string{"ann", "bob"} {
				ran(g.With(graph.WithSetting(tenant(user))).Thread(user).Invoke(t.Context(), nil)).done(t, user)
			}
		})
	}
}

func TestEveryoneNeverGetsWhatWasMadeForNobody(t *testing.T) {
	type guestKey struct{}
	node, _ := cachedPart(hourly, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		if ctx.Value(guestKey{}) != nil {
			return mark("public"), nil
		}
		return mark("internal"), nil
	})
	g := compile(t, sketch("^ a $", node))
	ran(g.Invoke(t.Context(), nil)).done(t, "internal")
	ran(g.Invoke(context.WithValue(t.Context(), guestKey{}, true), nil)).done(t, "public")
}

func TestEveryoneSharesWhatARequestFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	node, calls := cachedPart(hourly, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := budget.Spend(ctx, budget.Amounts{"requests": 1})
		check(t, err)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		check(t, err)
		response, err := server.Client().Do(request)
		check(t, err)
		return nil, response.Body.Close()
	})
	g := compile(t, sketch("^ a $", node), graph.WithCheckpointer(checkpoint.NewMemory()))
	for _, id := range []string{"ann", "bob"} {
		_, err := g.Thread(id).Invoke(t.Context(), nil)
		check(t, err)
	}
	equal(t, calls.Load(), 1)
}
