package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// longLease outlasts any stall of a loaded machine. A lease that lapsed would cut calls
// off, and the page would rightly show something other than what a test waits for.
const longLease = time.Hour

func startRunner(t testing.TB, store checkpoint.Store, graphs []*graph.Graph, options ...runner.Option) *runner.Runner {
	t.Helper()
	r, err := runner.Start(store, graphs, append(options, runner.WithLogger(quiet), runner.WithLease(longLease))...)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = r.Shutdown(t.Context()) }) // The context has ended, so held nodes are cancelled.
	return r
}

// hosted returns a browser on the page of a runner of the graphs.
func hosted(t testing.TB, store checkpoint.Store, graphs ...*graph.Graph) (browser, *runner.Runner) {
	t.Helper()
	r := startRunner(t, store, graphs)
	h, err := inspect.ForRunner(r, asReviewer, inspect.WithLogger(quiet))
	expect.NoError(t, err)
	address := serve(t, h)
	t.Cleanup(h.Close)
	return browse(t, address), r
}

func submit(t testing.TB, r *runner.Runner, thread, name string, input ...state.Write) runner.Run {
	t.Helper()
	run, err := r.Submit(t.Context(), thread, runner.Request{Graph: name, Input: input})
	expect.NoError(t, err)
	return run
}

func finish(t testing.TB, g *graph.Graph, id string, input ...state.Write) {
	t.Helper()
	_, err := g.Thread(id).Invoke(t.Context(), input)
	expect.NoError(t, err)
}

func mustFail(t testing.TB, g *graph.Graph, id string, input ...state.Write) {
	t.Helper()
	if _, err := g.Thread(id).Invoke(t.Context(), input); graph.OutcomeOf(err).Status != checkpoint.Failed {
		t.Fatalf("thread %q did not fail: %v", id, err)
	}
}

func (b browser) taken(want ...string) {
	b.t.Helper()
	slices.Sort(want)
	b.until(`"[" + [...document.querySelectorAll(".edge.taken")].map((e) => (e.dataset.from + ">" + e.dataset.to).replaceAll("__", "")).sort().join(" ") + "]" === %q`, fmt.Sprint(want))
}

func always(node string) func(state.Snapshot) string {
	return func(state.Snapshot) string { return node }
}

func TestBrowserMarksASubgraphAsItRan(t *testing.T) {
	t.Parallel()
	store, release := openSQLite(t, ""), make(chan struct{})
	loop := counting(t, nil, 3, "line")
	g := compile(t, graph.New(score, evidence).AddSubgraph("sub", loop).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End), store,
		graph.WithName("outer"), holdAt("count", release))
	b, r := hosted(t, store, g)
	submit(t, r, "t", "outer")
	b.open("#thread?id=t")
	b.marked("count", "running")
	close(release)
	b.marked("sub", "finished")
	b.see(`[data-node="count"]`, "×3")
	b.click(`[data-node="count"]`)
	b.count(".task", 3)
	b.click(".task [data-act=read] summary")
	b.see(".task [data-act=read]", "score2")
	b.click(".task [data-act=wrote] summary")
	b.see(".task [data-act=wrote] .added", "3")

	b.open("#thread?id=t&tab=Tasks")
	b.click("[data-act=inside]")
	b.see("h1", "t › sub")
	b.count(".timeline li", 4)
	b.see(`[data-node="count"]`, "×3")
}

func TestBrowserTellsRunningFromQueued(t *testing.T) {
	t.Parallel()
	store, proceed := openSQLite(t, ""), make(chan struct{})
	builder := graph.New()
	for _, name := range []string{"a", "b", "c"} {
		builder.AddNode(name, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			waitFor(proceed)(ctx)
			return nil, ctx.Err()
		}).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	}
	b, r := hosted(t, store, compile(t, builder, store, graph.WithConcurrency(1)))
	submit(t, r, "t", "")
	b.open("#thread?id=t")
	b.count("[data-status=running]", 1)
	b.count("[data-status=queued]", 2)
	proceed <- struct{}{}
	b.count("[data-status=queued]", 1)
	b.count("[data-status=running]", 1)
	b.until(`document.querySelector(".now strong").textContent.split(",").length === 2`)
}

func TestBrowserMarksOnlyTheEdgesTaken(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := compile(t, graph.New(score).AddNode("a", writes()).AddNode("b", writes()).AddNode("accept", writes()).AddNode("reject", writes()).AddNode("each", writes()).
		AddEdge(graph.Start, "a").AddConditionalEdges(graph.Start, always("b"), "b", "each").
		AddConditionalEdges("a", always("accept"), "accept", "reject").AddConditionalEdges("b", always("reject"), "accept", "reject").
		AddConditionalEdges("reject", always(graph.End), graph.End, "each").
		AddFanOut("accept", func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Send("each", score.Write(1)), graph.Send("each", score.Write(2))}
		}, "each").AddEdge("each", graph.End), store)
	finish(t, g, "t")
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t")
	b.taken("start>a", "start>b", "a>accept", "b>reject", "reject>end", "accept>each", "each>end")
	b.see(`[data-node="each"]`, "2/2")
}

func TestBrowserShowsRetriesAndErrorRoutes(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := compile(t, graph.New().
		AddNode("load", fail, graph.OnError("flaky", nil)).AddNode("unused", writes()).
		AddNode("flaky", fail, graph.Retry(graph.RetryPolicy{Delay: time.Hour, MaxDelay: time.Hour})).
		AddEdge(graph.Start, "load").AddEdge("load", "unused").AddEdge("unused", graph.End).AddEdge("flaky", graph.End), store)
	b, r := hosted(t, store, g)
	submit(t, r, "t", "")
	b.open("#thread?id=t")
	b.marked("load", "caught")
	b.marked("flaky", "retrying")
	b.see(".retry", "Attempt 1 failed")
	b.see(".retry", "boom")
	b.taken("start>load", "load>flaky")

	b.click("[data-act=cancel-run]")
	b.click("dialog .primary")
	b.see(".thread > header", "cancelled")
	b.click("[data-act=fork]")
	b.click("dialog .primary")
	b.see(`[data-checkpoint="3"]`, "1 error · reviewer")
	b.click("[value=Tasks]")
	b.see(".task", "boom")
}

func TestBrowserShowsEachSpliceOnTheRightItems(t *testing.T) {
	t.Parallel()
	store, list := openSQLite(t, ""), state.Value[[]string]("list")
	var before []string
	for i := range 12 {
		before = append(before, fmt.Sprintf("item %d %0100d", i, i))
	}
	after := slices.Concat(before[:1], before[2:4], before[5:6], []string{"fresh"}, before[7:])
	g := compile(t, graph.New(list).AddNode("trim", writes(list.Write(after))).AddEdge(graph.Start, "trim").AddEdge("trim", graph.End), store)
	finish(t, g, "t", list.Write(before))
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t")
	b.see(".added", "fresh")
	equal(t, "removed", eval[[]string](b, `[...document.querySelectorAll(".removed .row")].map((r) => r.textContent.slice(0, 7))`), []string{"1item 1", "4item 4", "6item 6"})
}

// positive fails if the score is negative, and otherwise notes it.
func positive(_ context.Context, s state.Snapshot) (state.Update, error) {
	if score.Get(s) < 0 {
		return nil, errors.New("the score is negative")
	}
	return state.Update{evidence.Write([]string{fmt.Sprint(score.Get(s))})}, nil
}

func batch(t testing.TB, store checkpoint.Store) *graph.Graph {
	return compile(t, graph.New(score, evidence).AddNode("each", positive).AddEdge("each", graph.End).
		AddFanOut(graph.Start, func(state.Snapshot) (sends []graph.Route) {
			for _, n := range []int64{1, 2, -3, 4} {
				sends = append(sends, graph.Send("each", score.Write(n)))
			}
			return sends
		}, "each"), store, graph.WithName("batch"))
}

func TestBrowserMendsOrSkipsASend(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := batch(t, store)
	b, _ := hosted(t, store, g)
	for act, want := range map[string]string{"mend": `["1","2","3","4"]`, "skip": `["1","2","4"]`} {
		mustFail(t, g, act)
		b.open("#thread?id=" + act)
		b.see(".failure", "Send 3")
		b.see(".failure .value", "-3")
		b.click(fmt.Sprintf("[data-act=%s]", act))
		if act == "mend" {
			b.write(`{"score":3}`)
		}
		b.click("dialog .primary")
		b.count("dialog", 0)
		b.until(`((el) => el.textContent.includes("done") || (el.querySelector("[data-act=resume]")?.click(), false))(document.querySelector(".thread > header"))`)
		equal(t, "evidence", value(t, store, act, "evidence"), want)
	}
}

func TestBrowserEditsInsideASubgraphOrCalledGraph(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	inner := compile(t, graph.New(score, evidence).AddNode("make", writes(score.Write(-1))).AddNode("use", positive).
		AddEdge(graph.Start, "make").AddEdge("make", "use").AddEdge("use", graph.End), nil, graph.WithName("inner"))
	nested := compile(t, graph.New(evidence).AddSubgraph("sub", inner).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End), store, graph.WithName("nested"))
	calling := compile(t, graph.New(evidence).AddNode("sub", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		s, err := inner.Invoke(ctx, nil)
		return state.Update{evidence.Write(evidence.Get(s))}, err
	}).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End), store, graph.WithName("calling"))
	b, _ := hosted(t, store, nested, calling, inner)
	for _, g := range []*graph.Graph{nested, calling} {
		mustFail(t, g, g.Name())
		b.open("#thread?id=" + g.Name())
		b.see(".failure", "sub › use")
		b.count(".failure", 1)
		b.click(".failure [data-act=inside]")
		b.see("h1", "› sub")
		b.marked("make", "finished")
		b.marked("use", "failed")
		b.see(".panel .literal", "-1")
		b.click("[data-edit=score]")
		b.until(`document.querySelector("dialog")`)
		b.write("5")
		b.click("dialog .primary")
		b.see(".panel h2", "State edited")
		b.click("[data-act=resume]")
		b.see(".thread > header", "done")
		equal(t, "evidence", value(t, store, g.Name(), "evidence"), `["5"]`)
	}
}

func TestBrowserAsksWhetherToRouteAgain(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := compile(t, graph.New(score, brief).AddNode("rate", writes(score.Write(10))).
		AddNode("approved", writes(brief.Write("approved"))).AddNode("declined", writes(brief.Write("declined"))).
		AddConditionalEdges("rate", func(s state.Snapshot) string {
			return map[bool]string{true: "approved", false: "declined"}[score.Get(s) > 50]
		}, "approved", "declined").
		AddEdge(graph.Start, "rate").AddEdge("approved", graph.End).AddEdge("declined", graph.End), store)
	b, _ := hosted(t, store, g)
	for choice, want := range map[string]string{"again": "approved", "keep": "declined"} {
		finish(t, g, choice)
		b.open("#thread?checkpoint=2&tab=State&id=" + choice)
		b.click("[data-edit=score]")
		b.see("dialog", "Keep the route to declined")
		b.write("90")
		equal(t, "it can be saved unasked", eval[bool](b, `document.querySelector("dialog form").checkValidity()`), false)
		b.click(fmt.Sprintf("dialog [value=%s]", choice))
		b.click("dialog .primary")
		b.click("[data-act=resume]")
		b.see(".thread > header", "done")
		equal(t, "brief", value(t, store, choice, "brief"), fmt.Sprintf("%q", want))
		b.taken("start>rate", "rate>"+want, want+">end")
	}
}

func TestBrowserSavesAnEditAfterLookingAgain(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := asking(t, store)
	pause(t, g, "t")
	b, _ := hosted(t, store, g)
	b.open("#thread?id=t&tab=State")
	b.click("[data-edit=topic]")
	b.until(`document.querySelector("dialog")`)
	b.write(`"mine"`)
	expect.NoError(t, g.Thread("t").Edit(t.Context(), state.Update{topic.Write("theirs")}))
	b.click("dialog .primary")
	b.see("dialog .problem", "has moved on")
	b.see("dialog .value", "theirs")
	equal(t, "topic", value(t, store, "t", "topic"), `"theirs"`)
	b.click("dialog .primary")
	b.count("dialog", 0)
	equal(t, "topic", value(t, store, "t", "topic"), `"mine"`)
}

func TestBrowserAddressShowsTheSameViewLater(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	finish(t, counting(t, store, 3, "line"), "t")
	longer := counting(t, store, 150, "line")
	b, _ := hosted(t, store, longer)
	b.open("#thread?id=t")
	b.click(`[data-checkpoint="4"]`)
	b.click("[value=State]")
	b.see("[value=State][aria-selected=true]", "")
	address := eval[string](b, "location.hash")
	finish(t, longer, "t")
	b.open(address)
	b.see(".panel h2", "Step 3")
	b.see("[value=State][aria-selected=true]", "")
	b.until(`((row, view) => row && row.top >= view.top && row.bottom <= view.bottom)(
		document.querySelector('[data-checkpoint="4"][aria-current]')?.getBoundingClientRect(), document.querySelector(".timeline .scroll").getBoundingClientRect())`)
	b.click("[data-act=newest]")
	b.see(".panel h2", "Step 147")
	b.until("!history.back()")
	b.see(".panel h2", "Step 3")

	b.open("#thread?id=t&checkpoint=999")
	b.see("main", "There is no checkpoint 999")
	b.click(".empty a")
	b.see(".thread:not([hidden]) .panel h2", "Step 147")
}

func TestBrowserListsFiltersAndGoesBack(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := counting(t, store, 1, "line")
	for i := range 160 {
		finish(t, g, fmt.Sprint("order-", 100+i))
	}
	lease := checkpoint.Lease{Thread: "order-150", Owner: "dead", TTL: time.Hour}
	_, err := store.Acquire(t.Context(), lease, false)
	expect.NoError(t, err)
	expect.NoError(t, store.Commit(t.Context(), lease, checkpoint.Batch{Status: checkpoint.Running, Graph: "counting", Release: true}))
	b := newBrowser(t, store)
	b.open("")
	b.see("tbody tr:first-child", "order-150")
	b.see("[value=done]", "159")
	b.click("[value=crashed]")
	b.count("tbody tr", 1)
	b.click("[value=done]")
	for page := 1; page < 4; page++ {
		b.see(".pager", fmt.Sprint("Page ", page))
		b.click(".pager [rel=next]")
	}
	b.count("tbody tr", 9)
	b.click("tbody a")
	b.see(".thread > header", "done")
	b.until("!history.back()")
	b.see(".pager", "Page 4")
	b.count("tbody tr", 9)
	b.click("[name=search]")
	b.keys("217" + kb.Enter)
	b.count("tbody tr", 1)
	b.see("tbody tr", "order-217")
}

func napping(t testing.TB, store checkpoint.Store) *graph.Graph {
	return compile(t, graph.New(topic, score, brief).Inputs(topic, score).AddNode("nap", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{brief.Write(topic.Get(s))}, runner.Sleep(ctx, "nap", time.Duration(score.Get(s))*time.Hour)
	}).AddEdge(graph.Start, "nap").AddEdge("nap", graph.End), store, graph.WithName("napping"))
}

func TestBrowserStartsQueuesAndCancelsRuns(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	b, r := hosted(t, store, napping(t, store))
	_, err := r.SetSchedule(t.Context(), runner.Schedule{ID: "yearly", Cron: "0 0 1 1 *"})
	expect.NoError(t, err)
	b.open("#schedules")
	b.see(".records", "0 0 1 1 * runs napping")

	start := func(topic, hours string) {
		b.click("[data-act=start]")
		b.set("topic", topic)
		b.set("score", hours)
	}
	b.click("#to-threads")
	start("first", "5")
	b.count("dialog .field", 3) // the thread, and only the graph's inputs
	b.set("Thread", "t")
	b.click("dialog .primary")
	b.see(".thread > header", "sleeping")
	b.see(".wait", "Sleeps until")
	b.click("#to-threads")
	b.see("tbody tr", "sleeping")
	b.click("tbody tr a")
	b.see(".wait", "Sleeps until")
	for i, topic := range []string{"second", "third"} {
		start(topic, "0")
		b.click("dialog .primary")
		b.count(".queued-run", i+1)
	}
	b.click(".queued-run [data-act=cancel-run]")
	b.click("dialog .primary")
	b.count(".queued-run", 1)
	b.click(".thread > header [data-act=cancel-run]")
	b.click("dialog .primary")
	b.see(".thread > header", "done")
	equal(t, "brief", value(t, store, "t", "brief"), `"third"`)
}
