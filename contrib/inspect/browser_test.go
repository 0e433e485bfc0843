package inspect_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func on(in graph.Interrupt, act string) string {
	return fmt.Sprintf("[data-id=%q] [data-act=%s]", in.ID, act)
}

// open selects the cards that can be answered.
const open = ".desk .card:not(.settled)"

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
	for node, status := range map[string]string{"frame": "finished", "find": "finished", "read": "active", "web": "waiting", "write": "idle"} {
		b.marked(node, status)
	}
	release()
	b.see(".thread > header", "paused")
	b.marked("files", "finished")
	b.count(open, 3)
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
	b.click(".card textarea")
	b.until(`document.activeElement.value.includes("kept")`)
	b.write(`{"q": "edited", "id": 9007199254740993}`)
	b.click(on(asked[0], "submit"))
	b.count(open, 2)
	b.click(on(asked[1], "reject"))
	b.write("too broad" + kb.Enter)
	b.count(open, 1)
	b.click(on(asked[2], "accept"))
	b.see(".thread > header", "done")
	b.marked("publish", "finished")
	b.see(`[data-node="review"]`, "×2")
	equal(t, "calls", s.calls(), []string{`{"q":"edited","id":9007199254740993}`, `{"q":"three"}`})

	audit, err := hitl.Audit(t.Context(), graph.Stored(store, "r/1"))
	expect.NoError(t, err)
	var decisions []string
	for _, e := range audit {
		decisions = append(decisions, fmt.Sprint(e.By, " ", e.Action, " ", e.Reason))
	}
	equal(t, "audit", decisions, []string{"reviewer edit ", "reviewer reject too broad", "reviewer accept "})
	b.click("[value=Decisions]")
	b.see(".panel", "9007199254740993")
	b.click("[value=Budget]")
	b.see(".panel .more > .budget", "28 of 30 left")
	b.see(".panel .channel", "18 of 20 left")

	// Checkpoint 4 follows "write". With a higher score, the loop is not taken.
	b.click(`[data-checkpoint="4"]`)
	b.marked("publish", "idle")
	b.see(".panel h2", "Step 3") // Fork acts on what the panel shows, which may come after the picture.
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
		equal(t, "elements made from text", eval[int](b, `document.querySelectorAll("main img, main b:not(.budget b, .who b)").length`), 0)
	}
	b.open("#threads")
	shown("td a", "td:nth-child(3)")
	b.click("#to-inbox")
	shown(".thread-link", ".card .key", ".card .string")
	b.see(".card .string", "a⟨U+202E⟩txt.exe")
	b.see(".card .string", "own")
	b.click(".thread-link")
	shown("h1", ".node title", ".timeline strong", ".panel h3", ".panel .key", ".panel .string")
	b.see(".node .label", "<img src=x")
	b.marked("__proto__", "waiting")
	b.click(on(asked[0], "reject"))
	b.write(markup + kb.Enter)
	b.click("[value=Decisions]")
	shown(".panel blockquote")
}

func TestBrowserByKeyboardAlone(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	simple := asking(t, store, graph.WithName("simple"), graph.WithPauseBefore("ask"))
	b := newBrowser(t, store, inspect.WithGraphs(simple))
	b.open("#inbox")
	tabTo := func(selector string) {
		t.Helper()
		b.see(selector, "")
		for i := 0; !eval[bool](b, "document.activeElement.matches(%q)", selector); i++ {
			b.keys(kb.Tab)
			if i > 60 {
				t.Fatalf("Tab never reaches %s", selector)
			}
		}
	}
	pause(t, simple, "keys")
	tabTo("[data-act=resume]")
	b.keys(kb.Enter)
	tabTo("[data-act=choose]")
	b.keys(kb.Enter)
	b.see(".verdict", "by reviewer")
	for range 2 {
		tabTo("[data-act=dismiss]")
		b.keys(kb.Enter)
	}
	b.until(`!document.querySelector(".sheet").hidden`)
	b.open("#thread?id=keys")
	b.see(".thread > header", "done")
	tabTo(`[data-node=ask]`)
	b.keys(kb.Enter)
	b.see(".task", "Wrote score")
	tabTo(`[data-checkpoint="3"]`)
	b.keys(kb.ArrowDown)
	b.see(".panel h2", "draft")
	equal(t, "score", value(t, store, "keys", "score"), "1")
}

func TestBrowserLoadsInPagesAndCopesWithoutAGraph(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	_, err := counting(t, store, 120, "line").Thread("long").Invoke(t.Context(), nil)
	expect.NoError(t, err)
	g := asking(t, store)
	for i := range 60 {
		pause(t, g, fmt.Sprintf("t%02d", i))
	}
	b := newBrowser(t, store)
	b.open("")
	b.count("tbody tr", 50)
	b.see("#badge", "20+")
	b.click(".pager [rel=next]")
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
	b.see(".verdict", "Nothing is running this thread")
	b.see(".thread > header", "stopped")
	if _, err := counting(t, store, 9, "line").With(graph.WithStepLimit(2)).Thread("limited").Invoke(t.Context(), nil); err == nil {
		t.Fatal("the run passed its step limit")
	}
	b.open("#thread?id=limited") // it failed, but none of its nodes did
	b.see(".failure", "graph.WithStepLimit")
	b.open("#thread?id=absent")
	b.see("main", "cannot be shown")
}
