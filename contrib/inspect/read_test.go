package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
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
	check(t, err)
	check(t, store.Commit(t.Context(), lease, checkpoint.Batch{Ops: []checkpoint.Op{{Key: "\x01", End: "\xff"}}, Release: true}))
	newClient(t, store).expect("inbox", "", 200, "cannot be read", "a draft")
}

func TestHistoryTrailAndForkWithEdit(t *testing.T) {
	store := checkpoint.NewMemory()
	g := counting(t, store, 10, "line")
	thread := g.Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	check(t, err)
	c := newClient(t, store, inspect.WithGraphs(g))
	c.expect("fork?thread=t", `{"head":11,"checkpoint":4,"update":{"score":8}}`, 200)
	_, err = thread.Resume(t.Context())
	check(t, err)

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
	check(t, err)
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
		check(t, g.Thread("t").Answer(t.Context(), r.Reject("approver", r.ID)))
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
