package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func fail(context.Context, state.Snapshot) (state.Update, error) { return nil, errors.New("boom") }

func failing(t testing.TB, store checkpoint.Store) *graph.Graph {
	return compile(t, graph.New().AddNode("fail", fail).AddEdge(graph.Start, "fail").AddEdge("fail", graph.End), store)
}

func TestInboxFindsEveryQuestionAmongManyThreads(t *testing.T) {
	store := checkpoint.NewMemory()
	g, broken := asking(t, store), failing(t, store)
	var want []string
	for i := range 2500 {
		if id := fmt.Sprintf("t%04d", i); i < 5 || i > 2496 {
			pause(t, g, id)
			want = append(want, id)
		} else if _, err := broken.Thread(id).Invoke(t.Context(), nil); err == nil {
			t.Fatal("it did not fail")
		}
	}
	// A failure outranks a pause in the same step, but the question still waits.
	asked := make(chan struct{})
	both := compile(t, graph.New().
		AddNode("ask", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			defer close(asked)
			_, err := confirm.Ask(ctx, "go on?")
			return nil, err
		}).
		AddNode("fail", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			<-asked
			return fail(ctx, s)
		}).
		AddEdge(graph.Start, "ask").AddEdge(graph.Start, "fail").AddEdge("ask", graph.End).AddEdge("fail", graph.End), store)
	_, _ = both.Thread("u").Invoke(t.Context(), nil) // its status is checked below
	equal(t, "status", summary(t, store, "u").Status, checkpoint.Failed)

	c := newClient(t, store)
	got, requests := listAll(c, "inbox?limit=50")
	equal(t, "waiting", got, append(want, "u"))
	equal(t, "requests, each of which looks into a bounded number of threads", requests, 3)
	got, _ = listAll(c, "inbox?limit=2")
	equal(t, "waiting, in small pages", got, append(want, "u"))
	got, requests = listAll(c, "threads?status=paused&limit=4")
	equal(t, "paused", got, want)
	equal(t, "pages", requests, 2)
}

func TestDamagedThreadDoesNotHideTheInbox(t *testing.T) {
	store := checkpoint.NewMemory()
	g := asking(t, store)
	pause(t, g, "a")
	pause(t, g, "b")
	lease := checkpoint.Lease{Thread: "a", Owner: "test", TTL: 1}
	_, err := store.Acquire(t.Context(), lease, false)
	expect.NoError(t, err)
	expect.NoError(t, store.Commit(t.Context(), lease, checkpoint.Batch{Ops: []checkpoint.Op{{Key: "\x01", End: "\xff"}}, Release: true}))
	newClient(t, store).expect("inbox", "", 200, "cannot be read", "a draft")
}

func TestHistoryTrailAndForkWithEdit(t *testing.T) {
	store := checkpoint.NewMemory()
	g := counting(t, store, 10, "line")
	thread := g.Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	expect.NoError(t, err)
	c := newClient(t, store, inspect.WithGraphs(g))
	c.expect("fork?thread=t", `{"head":11,"checkpoint":4,"update":{"score":8}}`, 200)
	_, err = thread.Resume(t.Context())
	expect.NoError(t, err)

	var kinds string
	for before := int64(0); kinds == "" || before > 0; {
		page := get[struct {
			Checkpoints []graph.Checkpoint
			Next        int64
		}](c, fmt.Sprint("history?thread=t&limit=5&before=", before))
		for _, entry := range page.Checkpoints {
			kinds += entry.Kind[:1]
			equal(t, "changes in a list", len(entry.Changes), 0)
		}
		before = page.Next
	}
	equal(t, "kinds", kinds, "ssefssssssssssi")
	c.expect("checkpoint?thread=t&checkpoint=13", "", 200, `"before":{"score":3}`, `"score":8`)

	type trail struct {
		Ran   map[string]int
		Since int64
	}
	for query, want := range map[string]trail{
		"":               {map[string]int{"count": 5}, 0},
		"&checkpoint=11": {map[string]int{"count": 10}, 0},
		"&since=3":       {map[string]int{"count": 3}, 3},
		"&since=9":       {map[string]int{"count": 5}, 0}, // it is on the other branch
	} {
		equal(t, "trail"+query, get[trail](c, "trail?thread=t"+query), want)
	}

	_, err = thread.Prune(t.Context(), graph.Retention{Count: 2})
	expect.NoError(t, err)
	equal(t, "trail after pruning", get[trail](c, "trail?thread=t").Ran, map[string]int{"count": 2})
	c.expect("checkpoint?thread=t&checkpoint=14", "", 200, `"score":9`)
	c.expect("checkpoint?thread=t&checkpoint=4", "", 404)
}

func TestManyQuestionsAndDecisionsComeInPages(t *testing.T) {
	store, s := checkpoint.NewMemory(), &searcher{}
	for i := range 120 {
		s.queries = append(s.queries, fmt.Sprintf(`{"q":%d}`, i))
	}
	g := compile(t, graph.New(evidence).AddNode("web", s.node).AddEdge(graph.Start, "web").AddEdge("web", graph.End), store)
	requests := hitl.Requests(pause(t, g, "t"))
	c := newClient(t, store)
	view := get[struct {
		Interrupts []graph.Interrupt
		Waiting    int
	}](c, "thread?thread=t")
	equal(t, "shown and waiting", []int{len(view.Interrupts), view.Waiting}, []int{100, 120})

	for _, r := range requests {
		expect.NoError(t, g.Thread("t").Answer(t.Context(), r.Reject("approver", r.ID)))
	}
	seen := map[string]bool{}
	for before := 0; len(seen) == 0 || before > 0; {
		page := get[struct {
			Records []struct{ Decision hitl.Decision }
			Next    int
		}](c, fmt.Sprint("audit?thread=t&before=", before))
		equal(t, "a page is not empty", len(page.Records) > 0 && len(page.Records) <= 50, true)
		for _, r := range page.Records {
			seen[r.Decision.Reason] = true
		}
		before = page.Next
	}
	equal(t, "decisions", len(seen), 120)
}

func TestDecisionsAcrossThreadsComeNewestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := searching(t, store, threeQueries())
		ids, asked := []string{"a/1", "a/2", "b/1"}, map[string][]hitl.Request{}
		for _, id := range ids {
			asked[id] = hitl.Requests(pause(t, g, id))
		}
		var want []string
		decide := func(id string, requests ...hitl.Request) {
			time.Sleep(time.Second)
			for _, r := range requests {
				expect.NoError(t, g.Thread(id).Answer(t.Context(), r.Accept("approver", "")))
				if id != "b/1" {
					want = slices.Insert(want, 0, id)
				}
			}
		}
		for _, id := range ids {
			decide(id, asked[id][0])
		}
		for _, id := range slices.Backward(ids) {
			decide(id, asked[id][1:]...) // at one instant, which a page's end may split
		}
		c := newClient(t, store).as(inspect.User{Name: "tenant", Prefix: "a/"})
		for _, limit := range []int{1, 3, 50} {
			var got []string
			for before := ""; got == nil || before != ""; {
				page := get[struct {
					Records []struct{ Thread string }
					Next    string
				}](c, fmt.Sprintf("decisions?limit=%d&before=%s", limit, url.QueryEscape(before)))
				for _, r := range page.Records {
					got = append(got, r.Thread)
				}
				before = page.Next
			}
			equal(t, "threads", got, want)
		}
	})
}

func TestPrefixConfinesSchedulesAndSettingsStayPrivate(t *testing.T) {
	store := checkpoint.NewMemory()
	r := startRunner(t, store, []*graph.Graph{asking(t, store)})
	const settings = `{"token":"private"}`
	for id, thread := range map[string]string{"own": "a/1", "other": "b/1", "fresh": ""} {
		_, err := r.SetSchedule(t.Context(), runner.Schedule{ID: id, Thread: thread, Cron: "@yearly", Settings: []byte(settings)})
		expect.NoError(t, err)
	}
	_, err := r.Submit(t.Context(), "a/1", runner.Request{Settings: []byte(settings)})
	expect.NoError(t, err)
	h, err := inspect.ForRunner(r, byHeader)
	expect.NoError(t, err)
	c := client{t, h, inspect.User{Name: "tenant", Prefix: "a/"}}
	schedules := get[struct{ Schedules []runner.Schedule }](c, "schedules").Schedules
	runs := get[struct{ Runs []runner.Run }](c, "runs?thread=a/1").Runs
	equal(t, "what is shown", fmt.Sprintf("%d %s %d %s%s", len(schedules), schedules[0].ID, len(runs), schedules[0].Settings, runs[0].Settings), "1 own 1 ")
}

func TestCancellingARunWithdrawsItsQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		c := newClient(t, store, inspect.WithGraphs(asking(t, store)))
		for range 2 {
			c.expect("start?thread=t", `{"key":"once","input":{"topic":"x"}}`, 200, `"run":1`)
		}
		synctest.Wait()
		in := summary(t, store, "t").Interrupts[0]
		c.expect("cancel?thread=t", `{"run":1}`, 200)
		synctest.Wait()
		c.expect("inbox", "", 200, `"threads":[]`)
		c.expect("answer?thread=t", answer(in, "true"), 409, "cancelled")
		c.expect("resume?thread=t", "{}", 200)
		synctest.Wait()
		c.expect("answer?thread=t", answer(in, "true"), 200)
		synctest.Wait()
		equal(t, "status", summary(t, store, "t").Status, checkpoint.Done)
	})
}

func TestGraphThatComesWithAnErrorIsDrawnAndNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store, graph.WithName("asking"))
		c := newClient(t, store, inspect.WithGraphFunc(func(context.Context, checkpoint.Thread) (*graph.Graph, error) {
			return g, errors.New("its key is missing")
		}))
		c.expect("answer?thread=t", answer(pause(t, g, "t")[0], "true"), 200, `"resumed":false`, "its key is missing")
		c.expect("graph?thread=t", "", 200, `"topology"`, `"resumable":false`)
		time.Sleep(time.Minute)
		c.expect("inbox", "", 200, `"stalled":true`)
		_, err := g.Thread("t").Resume(t.Context())
		expect.NoError(t, err)
		equal(t, "score", value(t, store, "t", "score"), "1")
	})
}

func TestLiveSaysWhyANodeCouldNotRunAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takes := func(d time.Duration) graph.NodeFunc {
			return func(context.Context, state.Snapshot) (state.Update, error) {
				time.Sleep(d)
				return nil, nil
			}
		}
		store := checkpoint.NewMemory()
		g := compile(t, graph.New(score).
			AddNode("quick", takes(time.Second), graph.Reads(), graph.Writes()).
			AddNode("next", takes(time.Second), graph.Reads(score), graph.Writes()).
			AddNode("slow", takes(9*time.Second)).
			AddEdge(graph.Start, "quick").AddEdge("quick", "next").AddEdge("next", graph.End).
			AddEdge(graph.Start, "slow").AddEdge("slow", graph.End), store, graph.WithRunAhead())
		c := newClient(t, store, inspect.WithGraphs(g))
		c.expect("start?thread=t", "{}", 200)
		c.expect("live?thread=t&run=1", "", 200, `{"node":"slow","attempt":1`, `{"node":"next","note":"it waited for \"slow\"`)
	})
}
