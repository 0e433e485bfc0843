package inspect_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

type tenantKey struct{}

// tenanted sleeps for as many hours as its score, and then writes its context's tenant as the brief.
func tenanted(t *testing.T, store checkpoint.Store) *graph.Graph {
	return compile(t, graph.New(score, brief).AddNode("work", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		tenant, _ := ctx.Value(tenantKey{}).(string)
		return state.Update{brief.Write(tenant)}, runner.Sleep(ctx, "nap", time.Duration(score.Get(s))*time.Hour)
	}).AddEdge(graph.Start, "work").AddEdge("work", graph.End), store, graph.WithName("tenanted"))
}

func (c client) postFor(tenant, route, body string) {
	c.t.Helper()
	w := c.do(c.request(route, body).WithContext(context.WithValue(c.t.Context(), tenantKey{}, tenant)))
	if w.Code != 200 {
		c.t.Fatalf("%s: status %d: %s", route, w.Code, w.Body)
	}
}

func TestRunKeepsItsValuesThroughALongSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		c := newClient(t, store, inspect.WithGraphs(tenanted(t, store)))
		c.postFor("acme", "start?thread=t", `{"graph":"tenanted","input":{"score":3}}`)
		time.Sleep(4 * time.Hour)
		equal(t, "tenant", value(t, store, "t", "brief"), `"acme"`)
	})
}

func TestRunWhoseValuesAreLostWaitsForAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := tenanted(t, store)
		before := newClient(t, store, inspect.WithGraphs(g))
		before.postFor("acme", "start?thread=asleep", `{"graph":"tenanted","input":{"score":1}}`)
		synctest.Wait()
		before.h.Close()
		submit(t, startRunner(t, store, []*graph.Graph{g}, runner.WithoutWorkers()), "queued", "")

		c := newClient(t, store, inspect.WithGraphs(g))
		time.Sleep(61 * time.Minute)
		waiting, _ := listAll(c, "inbox?limit=1")
		equal(t, "inbox", waiting, []string{"asleep", "queued"})
		for _, id := range waiting {
			c.expect("thread?thread="+id, "", 200, `"stalled":true`)
			c.postFor("acme", "resume?thread="+id, "{}")
			time.Sleep(time.Minute)
			equal(t, "tenant of "+id, value(t, store, id, "brief"), `"acme"`)
		}
		c.expect("inbox", "", 200, `"threads":[]`)
	})
}

func TestServeTakesUpDueThreadsWithItsValues(t *testing.T) {
	store := checkpoint.NewMemory()
	g := tenanted(t, store)
	r := startRunner(t, store, []*graph.Graph{g}, runner.WithoutWorkers())
	run := submit(t, r, "t", "")
	ctx, stop := context.WithCancel(context.WithValue(t.Context(), tenantKey{}, "acme"))
	expect.NoError(t, inspect.Serve(ctx, store, 0, "me", func(string) {
		defer stop()
		_, err := r.Wait(t.Context(), "t", run.ID)
		expect.NoError(t, err)
	}, inspect.WithGraphs(g)))
	equal(t, "tenant", value(t, store, "t", "brief"), `"acme"`)
}

func TestServeRunnerShowsTheHostsRunnerAndLeavesItRunning(t *testing.T) {
	store := checkpoint.NewMemory()
	r := startRunner(t, store, []*graph.Graph{tenanted(t, store)})
	ctx, stop := context.WithCancel(t.Context())
	expect.NoError(t, inspect.ServeRunner(ctx, r, 0, "me", func(address string) {
		defer stop()
		_, _, body := fetch(t, address+"api/graphs")
		equal(t, "its graph is offered", strings.Contains(body, `"tenanted"`), true)
	}))
	run, err := r.Wait(t.Context(), "t", submit(t, r, "t", "").ID)
	expect.NoError(t, err)
	equal(t, "a later run", run.Status, runner.Done)
}
