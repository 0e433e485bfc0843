package inspect_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func on(in graph.Interrupt, act string) string {
	return fmt.Sprintf("[data-id=%q] [data-act=%s]", in.ID, act)
}

// holdAt keeps a node from starting until release is closed.
func holdAt(node string, release <-chan struct{}) graph.Option {
	return graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		if task, _ := graph.Current(ctx); task.Node == node {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return next(ctx, s)
	})
}

func TestBrowserFollowsARunThroughApprovalAndFork(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "runs.db")
	store, s := openSQLite(t, path), threeQueries()
	b := newBrowser(t, store, inspect.WithGraphs(research(t, store, s)))
	b.open("")
	b.see("main", "No threads yet")

	release := runElsewhere(t, path)
	b.see("tbody tr", "running")
	b.click("tbody a")
	for node, status := range map[string]string{"frame": "finished", "find": "finished", "read": "running", "web": "waiting", "write": "idle"} {
		b.marked(node, status)
	}
	release()
	b.see(".thread > header", "paused")
	b.marked("files", "finished")
	b.count(".card", 3)
	b.see(".card .budget", "3 of 6 left")
	b.see(".card .budget", "17 of 20 left") // the node's cap is tighter than the run's

	asked := summary(t, store, "r/1").Interrupts
	b.click(on(asked[0], "edit"))
	b.write(`{"q": oops}`)
	b.click(on(asked[0], "submit"))
	b.see(".card .problem", "not valid JSON")
	b.click(".card textarea")
	b.write(`{"q": "", "kept": true}`)
	b.click(on(asked[0], "submit"))
	b.see(".card .problem", "the query is empty")
	b.click(on(asked[0], "edit"))
	b.until(`document.activeElement.value.includes("kept")`)
	b.write(`{"q": "edited", "id": 9007199254740993}`)
	b.click(on(asked[0], "submit"))
	b.count(".card", 2)
	b.click(on(asked[1], "reject"))
	b.write("too broad" + kb.Enter)
	b.count(".card", 1)
	b.click(on(asked[2], "accept"))
	b.see(".thread > header", "done")
	b.marked("publish", "finished")
	b.see(`[data-node="review"]`, "×2")
	equal(t, "calls", s.calls(), []string{`{"q":"edited","id":9007199254740993}`, `{"q":"three"}`})

	audit, err := hitl.Audit(t.Context(), graph.Stored(store, "r/1"))
	check(t, err)
	var decisions []string
	for _, e := range audit {
		decisions = append(decisions, fmt.Sprint(e.By, " ", e.Action, " ", e.Reason))
	}
	equal(t, "audit", decisions, []string{"reviewer edit ", "reviewer reject too broad", "reviewer accept "})
	b.click("[value=Decisions]")
	b.see(".panel", "9007199254740993")
	b.click("[value=Budget]")
	b.see(".panel > div > .budget", "28 of 30 left")
	b.see(".panel .channel", "18 of 20 left")

	// Checkpoint 4 follows "write". With a higher score, the loop is not taken.
	b.click(`[data-checkpoint="4"]`)
	b.marked("publish", "idle")
	b.click("[data-act=fork]")
	b.click("dialog .primary")
	b.see(".timeline", "Forked from step 3")
	b.count(".left-behind", 4)
	b.see(".panel h2", "Forked")
	b.click("[value=State]")
	b.click("[data-edit=score]")
	b.write(`"high"`)
	b.click("dialog .primary")
	b.see("dialog .problem", "score")
	b.click("dialog textarea")
	b.write("9007199254740993")
	b.click("dialog .primary")
	b.see(".panel h2", "State edited")
	b.click("[data-act=resume]")
	b.see(".thread > header", "done")
	b.marked("publish", "finished")
	b.marked("tighten", "idle")
	b.see(".panel", "9007199254740997")
	equal(t, "score", value(t, store, "r/1", "score"), "9007199254740997")
}

func TestBrowserShowsMarkupAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='hacked'"><b>bold</b>`
	store, channel := openSQLite(t, ""), state.Value[map[string]string](markup)
	s := &searcher{queries: []string{fmt.Sprintf(`{%q:%q,"file":"a\u202etxt.exe","__proto__":{"x":"own"}}`, markup, markup)}}
	g := compile(t, graph.New(channel, evidence).
		AddNode(markup, writes(channel.Write(map[string]string{markup: markup}))).AddNode("__proto__", s.node).
		AddEdge(graph.Start, markup).AddEdge(markup, "__proto__").AddEdge("__proto__", graph.End), store, graph.WithName(markup))
	id := "../?#&% " + markup
	asked := pause(t, g, id)

	b := newBrowser(t, store, inspect.WithGraphs(g))
	shown := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.see(selector, markup)
		}
		equal(t, "elements made from text", eval[int](b, `document.querySelectorAll("main img, main b:not(.budget b)").length`), 0)
	}
	b.open("#threads")
	shown("td a", "td:nth-child(3)")
	b.click("#to-inbox")
	shown(".group h2", ".card .key", ".card .string")
	b.see(".card .string", "a⟨U+202E⟩txt.exe")
	b.see(".card .string", "own")
	b.click(".group h2 a")
	shown("h1", ".node title", ".timeline strong", ".panel h3", ".panel .key", ".panel .string")
	b.see(".node .label", "<img src=x")
	b.marked("__proto__", "waiting")
	b.click(on(asked[0], "reject"))
	b.write(markup + kb.Enter)
	b.click("[value=Decisions]")
	shown(".panel blockquote")
}

func TestBrowserInbox(t *testing.T) {
	t.Parallel()
	store, s := openSQLite(t, ""), &searcher{queries: []string{`{"q":1}`, `{"q":2}`, `{"q":3}`}}
	entered, release := make(chan struct{}, 9), make(chan struct{})
	s.during = func(ctx context.Context) {
		entered <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	words, numbers := hitl.NewQuestion[string, string]("title"), hitl.NewQuestion[string, struct{ Pages int }]("size")
	form := compile(t, graph.New(brief).AddNode("ask", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		title, err := words.Ask(ctx, "What is it called?")
		if err != nil {
			return nil, err
		}
		size, err := numbers.Ask(ctx, "How long?")
		return state.Update{brief.Write(fmt.Sprint(title, size))}, err
	}).AddEdge(graph.Start, "ask").AddEdge("ask", graph.End), store, graph.WithName("form"))
	search, simple := searching(t, store, s), asking(t, store, graph.WithName("simple"), graph.WithPauseBefore("ask"))
	b := newBrowser(t, store, inspect.WithGraphs(search, simple, form))
	b.open("#inbox")
	emptied := func() { b.until(`!document.querySelector(".sheet").hidden`) }

	// A stale page: someone else decides while a reason is being typed.
	asked := pause(t, search, "stale")
	b.click(on(asked[0], "reject"))
	b.write("no")
	var answers []graph.Answer
	for _, r := range hitl.Requests(asked) {
		answers = append(answers, r.Reject("night shift", ""))
	}
	check(t, search.Thread("stale").Answer(t.Context(), answers...))
	b.count(".card", 1)
	b.keys(kb.Enter)
	b.see(".card .problem", "already answered by night shift")
	b.click("[data-act=dismiss]")
	emptied()

	// A decision made while the one before it still runs.
	asked = pause(t, search, "busy")
	b.click(on(asked[0], "accept"))
	<-entered
	b.count(".card", 2)
	b.see("[data-act=accept-all]", "both")
	b.click("[data-act=accept-all]")
	b.count(".unsent", 2)
	leavingIsQueried := `!dispatchEvent(new Event("beforeunload", { cancelable: true }))`
	b.until("%s", leavingIsQueried)
	b.click(".group h2 a") // they are held across views
	b.count(".thread .unsent", 2)
	close(release)
	b.see(".thread > header", "done")
	b.until("!(%s)", leavingIsQueried)
	equal(t, "calls", s.calls(), s.queries)

	// A breakpoint and three kinds of question, by keyboard alone.
	b.open("#inbox")
	tabTo := func(selector string) {
		t.Helper()
		b.see(selector, "")
		for i := 0; !eval[bool](b, "document.activeElement.matches(%q)", selector); i++ {
			if b.keys(kb.Tab); i > 40 {
				t.Fatalf("Tab never reaches %s", selector)
			}
		}
	}
	pause(t, simple, "keys")
	tabTo("[data-act=resume]")
	b.keys(kb.Enter)
	tabTo("[data-act=choose]")
	b.keys(kb.Enter)
	emptied()
	pause(t, form, "form")
	for _, step := range [][2]string{{"What is it called?", "Größe 大"}, {"How long?", `{"Pages": 3}`}} {
		b.see(".card", step[0])
		tabTo(".card textarea")
		b.write(step[1] + kb.Tab + kb.Enter)
	}
	b.open("#thread?id=form")
	b.see(".panel", "Größe 大{3}")
	b.open("#thread?id=keys")
	b.see(".thread > header", "done")
	tabTo(`[data-checkpoint="3"]`)
	b.keys(kb.ArrowDown)
	b.see(".panel h2", "draft")
	equal(t, "score", value(t, store, "keys", "score"), "1")
}

func TestBrowserShowsWhyAHeldDecisionFailed(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	g := compile(t, graph.New().AddNode("ask", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := hitl.NewQuestion[string, int]("size").Ask(ctx, "How long?")
		return nil, err
	}).AddEdge(graph.Start, "ask").AddEdge("ask", graph.End), store)
	in, other := pause(t, g, "t")[0], checkpoint.Lease{Thread: "t", Owner: "elsewhere", TTL: time.Hour}
	_, err := store.Acquire(t.Context(), other, false)
	check(t, err)
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#thread?id=t")
	b.click(".card textarea")
	b.write(`"long"`)
	b.click(on(in, "submit"))
	b.count(".unsent", 1)
	check(t, store.Commit(t.Context(), other, checkpoint.Batch{Release: true}))
	b.see(".card .problem", "Your decision was not recorded")
	b.click(".card textarea")
	b.until(`document.activeElement.value.includes("long")`)
	b.write("3")
	b.click(on(in, "submit"))
	b.see(".thread > header", "done")
}

func TestBrowserLoadsInPagesAndCopesWithoutAGraph(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	_, err := counting(t, store, 120, "line").Thread("long").Invoke(t.Context(), nil)
	check(t, err)
	g := asking(t, store)
	for i := range 60 {
		pause(t, g, fmt.Sprintf("t%02d", i))
	}
	b := newBrowser(t, store)
	b.open("")
	b.count("tbody tr", 50)
	b.see("#badge", "20+")
	b.click(".pager button:last-child")
	b.count("tbody tr", 11)
	b.click("[value=done]")
	b.count("tbody tr", 1)
	b.click("tbody a")
	b.see(".stage", "No graph to draw")
	b.count(".timeline li", 50)
	b.until(`(document.querySelector(".timeline .scroll").scrollTop = 1e6) && document.querySelectorAll(".timeline li").length === 121`)
	b.click("[value=State]")
	b.see(".panel", "Show more (70 others)")
	b.click(".timeline input")
	b.keys("8" + kb.Enter)
	b.see(".panel h2", "Step 7")

	b.open("#thread?id=t00")
	b.click("[data-act=choose]")
	b.see("#toasts", "Answered, but the thread's graph is not available")
	b.see(".thread > header", "stopped")
	if _, err := counting(t, store, 9, "line").With(graph.WithStepLimit(2)).Thread("limited").Invoke(t.Context(), nil); err == nil {
		t.Fatal("the run passed its step limit")
	}
	b.open("#thread?id=limited") // it failed, but none of its nodes did
	b.see(".failure", "graph.WithStepLimit")
	b.open("#thread?id=absent")
	b.see("main", "cannot be shown")
}
