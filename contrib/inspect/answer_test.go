package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
)

// slow starts thread "t" with two approvals, whose calls each take d.
func slow(t *testing.T, d time.Duration) (client, checkpoint.Store, *searcher, []graph.Interrupt) {
	store := checkpoint.NewMemory()
	s := &searcher{queries: []string{`{"q":1}`, `{"q":2}`}, during: func(ctx context.Context) {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}}
	g := searching(t, store, s).With(graph.WithBusyWait(time.Hour)) // which must hold up no request
	return newClient(t, store, inspect.WithGraphs(g)), store, s, pause(t, g, "t")
}

func TestRunOutlivesItsRequestAndKeepsItsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		var seen any
		store, s := checkpoint.NewMemory(), &searcher{queries: []string{`{}`}, during: func(ctx context.Context) {
			time.Sleep(time.Hour)
			seen = ctx.Value(key{})
		}}
		g := searching(t, store, s)
		c := newClient(t, store, inspect.WithGraphs(g))
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "tenant"))
		equal(t, "status", c.do(c.request("answer?thread=t", answer(pause(t, g, "t")[0], accept)).WithContext(ctx)).Code, 200)
		cancel()
		synctest.Wait()
		equal(t, "status at once", summary(t, store, "t").Status, checkpoint.Running)
		time.Sleep(2 * time.Hour)
		equal(t, "status later", summary(t, store, "t").Status, checkpoint.Done)
		equal(t, "value", seen, any("tenant"))
	})
}

func TestDecisionWaitsForABrieflyBusyThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, s, asked := slow(t, time.Second)
		c.expect("answer?thread=t", answer(asked[0], accept), 200, `"resumed":true`)
		c.expect("answer?thread=t", answer(asked[1], accept), 200, `"resumed":true`)
		time.Sleep(time.Minute)
		equal(t, "calls", s.calls(), s.queries)
	})
}

func TestDecisionIsStoredAtOnceWhileItsThreadRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, store, s, asked := slow(t, time.Minute)
		c.expect("answer?thread=t", answer(asked[0], accept), 200)
		synctest.Wait()
		c.expect("answer?thread=t", answer(asked[1], accept), 200)
		replies, err := graph.Stored(store, "t").Replies(t.Context())
		expect.NoError(t, err)
		equal(t, "replies at once", len(replies), 2)
		for _, in := range asked {
			c.as(inspect.User{Name: "other"}).expect("answer?thread=t", answer(in, `{"action":"reject"}`), 409, "already answered by approver")
		}
		c.expect("questions?thread=t&id="+asked[0].ID, "", 200, `"by":"approver"`, `"outcome":{"status":"running"}`)
		c.expect("questions?thread=t&id="+asked[1].ID, "", 200, `"by":"approver"`, `"outcome":{"status":"proposed"}`)
		c.expect("fork?thread=t", `{"checkpoint":1}`, 409, `"busy"`)
		time.Sleep(3 * time.Minute)
		equal(t, "calls", s.calls(), s.queries)
		c.expect("questions?thread=t&id="+asked[1].ID, "", 200, `"outcome":{"status":"done"}`)
	})
}

func TestAnswerSetsAnEditedThreadGoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store)
		c, in := newClient(t, store, inspect.WithGraphs(g)), pause(t, g, "t")[0]
		c.expect("edit?thread=t", `{"head":2,"update":{"topic":"x"}}`, 200)
		c.expect("history?thread=t", "", 200, `"by":"approver"`)
		c.expect("answer?thread=t&user=someone", answer(in, "true"), 409, "other_user")
		c.expect("answer?thread=t&user=approver", answer(in, "true"), 200)
		synctest.Wait()
		equal(t, "status", summary(t, store, "t").Status, checkpoint.Done)
	})
}

func TestCloseStopsRuns(t *testing.T) {
	for took, want := range map[time.Duration]hitl.Status{4 * time.Second: hitl.Done, time.Hour: hitl.Running} {
		synctest.Test(t, func(t *testing.T) {
			c, store, _, asked := slow(t, took)
			c.expect("answer?thread=t", answer(asked[0], accept), 200)
			synctest.Wait()
			began := time.Now()
			c.h.Close()
			if d := time.Since(began); d > 6*time.Second {
				t.Errorf("Close took %v", d)
			}
			equal(t, "leased", summary(t, store, "t").Leased, false)
			results, err := hitl.Results(t.Context(), graph.Stored(store, "t"), 0)
			expect.NoError(t, err)
			equal(t, "the first call", results[0].Status, want)
			c.expect("answer?thread=t", answer(asked[1], accept), 503, "shutting down")
			c.expect("thread?thread=t", "", 200)
		})
	}
}

func TestGraphsOwnStopHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, s, stop := checkpoint.NewMemory(), &searcher{queries: []string{`{}`}}, make(chan struct{})
		g := searching(t, store, s).With(graph.WithStop(stop))
		c, in := newClient(t, store, inspect.WithGraphs(g)), pause(t, g, "t")[0]
		close(stop)
		c.expect("answer?thread=t", answer(in, accept), 200)
		synctest.Wait()
		equal(t, "status", summary(t, store, "t").Status, checkpoint.Stopped)
		equal(t, "calls", len(s.calls()), 0)
	})
}

// A racedStore calls before ahead of each Acquire.
type racedStore struct {
	checkpoint.Store
	before func()
}

func (s racedStore) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (string, error) {
	s.before()
	return s.Store.Acquire(ctx, lease, create)
}

func TestEditDoesNotLandOnAStepThatTheUserNeverSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, release := checkpoint.NewMemory(), make(chan struct{})
		g := asking(t, store, holdAt("draft", release))
		go func() { _, _ = g.Thread("t").Invoke(t.Context(), nil) }()
		synctest.Wait()
		moveOn := sync.OnceFunc(func() { close(release) })
		time.AfterFunc(time.Second, moveOn)
		c := newClient(t, racedStore{store, func() { moveOn(); time.Sleep(time.Millisecond) }}, inspect.WithGraphs(g))
		c.expect("edit?thread=t", `{"head":1,"update":{"score":7}}`, 409, "stale")
	})
}

// A lateStore calls before ahead of each Post.
type lateStore struct {
	checkpoint.Store
	before func()
}

func (s lateStore) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	s.before()
	return s.Store.Post(ctx, thread, post)
}

func TestResumeDoesNotPassABreakpointThatTheUserNeverSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := counting(t, store, 9, "line").With(graph.WithPauseBefore("count"))
		pause(t, g, "t")
		someoneElse := sync.OnceFunc(func() {
			_, err := g.Thread("t").Resume(t.Context())
			equal(t, "the other resume", graph.OutcomeOf(err).Status, checkpoint.Paused)
		})
		c := newClient(t, lateStore{store, someoneElse}, inspect.WithGraphs(g))
		c.expect("resume?thread=t", `{"head":1}`, 200)
		time.Sleep(time.Minute)
		equal(t, "steps taken", value(t, store, "t", "score"), "1")
		c.expect("runs?thread=t", "", 200, "look at it again")
	})
}

func TestOneOfManyRacingDecisionsWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store)
		in := pause(t, g, "t")[0]
		servers := []client{newClient(t, store, inspect.WithGraphs(g)), newClient(t, store, inspect.WithGraphs(g))}
		bodies := make([]string, 8)
		var wg sync.WaitGroup
		for i := range bodies {
			c := servers[i%2]
			wg.Go(func() { bodies[i] = c.do(c.request("answer?thread=t", answer(in, fmt.Sprint(i < 4)))).Body.String() })
		}
		wg.Wait()
		all := strings.Join(bodies, "")
		equal(t, "winners and losers", []int{strings.Count(all, `"resumed":true`), strings.Count(all, "already_answered")}, []int{1, 7})
	})
}

func TestExpiredApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, s := checkpoint.NewMemory(), &searcher{queries: []string{`{}`}, timeout: time.Hour}
		g := searching(t, store, s)
		c, in := newClient(t, store), pause(t, g, "t")[0]
		time.Sleep(2 * time.Hour)
		c.expect("inbox", "", 200, `"expired":true`)
		c.expect("answer?thread=t", answer(in, accept), 409, `"expired"`)
		c = newClient(t, store, inspect.WithGraphs(g))
		c.expect("resume?thread=t", "{}", 200)
		synctest.Wait()
		c.expect("answer?thread=t", answer(in, accept), 409, `"expired"`)
		c.expect("audit?thread=t", "", 200, `"action":"expire"`)
		equal(t, "calls", len(s.calls()), 0)
	})
}

func TestWithResumeReplacesTheLocalRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store)
		in := pause(t, g, "t")[0]
		script := []func() error{
			func() error { return errors.New("no worker is reachable") },
			func() error { panic("a bug") },
			func() error { return errors.New("db.internal:5432 is down") },
			func() error { return checkpoint.ErrBusy },
		}
		var delivered [][]graph.Answer
		c := newClient(t, store, inspect.WithGraphs(g), inspect.WithResume(func(_ context.Context, id string, answers ...graph.Answer) error {
			if len(script) > 0 {
				next := script[0]
				script = script[1:]
				return next()
			}
			equal(t, "thread", id, "t")
			delivered = append(delivered, answers)
			return nil
		}))
		c.expect("answer?thread=t", answer(in, "true"), 500, "no worker is reachable")
		c.expect("answer?thread=t", answer(in, "true"), 500, "a bug")
		c.as(inspect.User{Name: "tenant", Prefix: "t/"}).expect("answer?thread=t/1", answer(pause(t, g, "t/1")[0], "true"), 500, `"message":"the server failed; its log says why"`)
		c.expect("answer?thread=t", answer(in, "true"), 200, `"resumed":true`)
		c.expect("resume?thread=t", "{}", 200)
		synctest.Wait()
		equal(t, "delivered", delivered, [][]graph.Answer{{{ID: in.ID, Value: []byte("true"), By: "approver"}}, nil})
		equal(t, "status", summary(t, store, "t").Status, checkpoint.Paused)
	})
}

func TestGraphIsFoundPerThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store)
		c := newClient(t, store, inspect.WithGraphFunc(func(_ context.Context, thread checkpoint.Thread) (*graph.Graph, error) {
			if thread.ID == "known" {
				return asking(t, nil), nil
			}
			return nil, fmt.Errorf("its source: %w", checkpoint.ErrNotFound)
		}))
		c.expect("answer?thread=known", answer(pause(t, g, "known")[0], "true"), 200, `"resumed":true`)
		c.expect("answer?thread=other", answer(pause(t, g, "other")[0], "true"), 200, `"resumed":false`, "its source")
		synctest.Wait()
		equal(t, "known", summary(t, store, "known").Status, checkpoint.Done)
		equal(t, "other", summary(t, store, "other").Status, checkpoint.Stopped)
		c.expect("graph?thread=other", "", 200, "its source", `"resumable":false`)
		c.expect("checkpoint?thread=other", "", 200, "a draft")
		c.expect("audit?thread=other", "", 200, `"by":"approver"`)
		c.expect("resume?thread=other", "{}", 409, "no_graph")
		c.expect("edit?thread=other", `{"update":{"score":1}}`, 409, "no_graph")
		c.expect("fork?thread=other", `{"checkpoint":1}`, 200)
		c.expect("fork?thread=other", `{"checkpoint":1,"update":null}`, 200)
	})
}
