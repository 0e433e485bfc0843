package inspect_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var screenshots = flag.String("screenshots", "", "a folder in which TestLayout saves a picture of each view")

// look checks the view for faults of layout, and saves a picture of it if asked to.
func (b browser) look(name string) {
	b.t.Helper()
	if eval[bool](b, `[document.documentElement, document.querySelector("main")].some((el) => el.scrollWidth > el.clientWidth)`) {
		b.t.Errorf("%s: the page scrolls sideways", name)
	}
	overlaps := eval[[]string](b, `(() => {
		const boxes = [...document.querySelectorAll(".node:not(.subgraph) > rect")].map((r) => [r.parentNode.dataset.node, r.getBoundingClientRect()]);
		return boxes.flatMap(([m, a], i) => boxes.slice(0, i)
			.filter(([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom).map(([n]) => m + " and " + n));
	})()`)
	if len(overlaps) > 0 {
		b.t.Errorf("%s: nodes overlap: %q", name, overlaps)
	}
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		expect.NoError(b.t, err)
		expect.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
	}
}

func (b browser) screen(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	expect.NoError(b.t, err)
}

func TestLayout(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := research(t, store, &searcher{queries: []string{
		`{"query":"sodium-ion cell price per kWh","results":5}`, `{"query":"sodium-ion cycle life, grid trials","results":5}`}})
	large := hundred(t, store, func(context.Context, state.Snapshot) (state.Update, error) {
		return nil, errors.New("the feed answered 503 Service Unavailable")
	})
	simple := asking(t, store, graph.WithName("sign-off"))
	pause(t, g, "research/sodium-ion", topic.Write("Is sodium-ion ready for grid storage?"))
	mixed := assorted(t, store)
	pause(t, mixed, "refunds/7")
	pause(t, simple, "sign-off/2041")
	requests := hitl.Requests(pause(t, g, "research/heat-pumps", topic.Write("Do heat pumps work in cold climates?")))
	_, err := g.Thread("research/heat-pumps").Resume(t.Context(),
		requests[0].Edit([]byte(`{"query":"heat pump field trials"}`), "reviewer", ""), requests[1].Reject("reviewer", "Off topic."))
	expect.NoError(t, err)
	if _, err := large.Thread("nightly/ingest").Invoke(t.Context(), nil); err == nil {
		t.Fatal("the large graph did not fail")
	}

	chat, sends, sleeper, form := support(t, store), batch(t, store), napping(t, store), interview(t, store)
	finish(t, chat, "support/217", says("Hello"))
	finish(t, chat, "support/217", says("Where is my order? It is number 217."))
	mustFail(t, sends, "batch/9")
	_, err = form.Thread("trip/3").Resume(t.Context(), graph.Answer{ID: pause(t, form, "trip/3")[0].ID, Value: []byte(`"Lisbon"`), By: "reviewer"})
	equal(t, "the interview", graph.OutcomeOf(err).Status, checkpoint.Paused)

	b, r := hosted(t, store, g, large, simple, mixed, chat, sends, sleeper, form)
	_, err = r.SetSchedule(t.Context(), runner.Schedule{ID: "new-year", Graph: "napping", Cron: "0 9 1 1 *", Zone: "Europe/Lisbon", Input: []byte(`{"topic":"plans"}`)})
	expect.NoError(t, err)
	submit(t, r, "reminder/5", "napping", score.Write(24))
	submit(t, r, "reminder/5", "napping")
	backgrounds := map[string]bool{}
	for _, s := range []struct {
		name, scheme  string
		width, height int64
	}{{"light", "light", 1280, 800}, {"dark", "dark", 1280, 800}, {"phone", "light", 375, 1500}, {"phone-dark", "dark", 375, 1500}} {
		look := func(view string) { b.look(fmt.Sprintf("%s-%s", view, s.name)) }
		b.screen(s.width, s.height, s.scheme)
		b.open("#threads")
		b.count("tbody tr", 9)
		b.see("#badge", "5")
		look("threads")
		backgrounds[eval[string](b, "getComputedStyle(document.body).backgroundColor")] = true

		b.click("[data-act=start]")
		look("start")

		b.open("#decisions")
		b.see(".records", "Off topic.")
		look("all-decisions")
		b.click("#to-schedules")
		b.see(".records", "new-year")
		look("schedules")

		b.click("#to-inbox")
		b.click("[data-act=edit]")
		look("inbox")

		b.open("#thread?id=research/sodium-ion")
		b.marked("web", "waiting")
		b.see(".panel", "supply risk")
		b.see("#badge", "5")
		look("research")

		b.open("#thread?id=research/heat-pumps&checkpoint=6")
		b.see(".panel", "much cheaper")
		look("past")
		b.click("[value=Decisions]")
		b.see(".panel", "Off topic.")
		look("decisions")
		b.click("[value=State]")
		b.click("[data-edit=evidence]")
		look("dialog")

		for _, view := range [][4]string{
			{"conversation", "support/217", ".inside", "five days late"},
			{"time", "support/217&view=Time&tab=Tasks", ".span", "policy"},
			{"sends", "batch/9&tab=Tasks&node=each", ".task", "negative"},
			{"queue", "reminder/5", ".wait", "Sleeps"},
			{"form", "trip/3", ".card", "Seats"},
		} {
			b.open("#thread?id=" + view[1])
			b.see(view[2], view[3])
			b.see(".timeline li", "")
			look(view[0])
		}
		id := "sign-off/" + s.name
		pause(t, simple, id)
		b.open("#thread?id=" + id)
		b.click("[data-act=choose]")
		b.see(".verdict", "The thread is done")
		b.marked("__end__", "finished")
		equal(t, "the verdict is cut short", eval[bool](b, `!document.querySelector("[data-act=show-all]").hidden`), false)
		look("decided")
		expect.NoError(t, r.Delete(t.Context(), id))

		b.open("#thread?id=refunds/7")
		b.marked("check", "finished")
		b.marked("charge", "waiting")
		b.see(`[data-node="each"]`, "3/3")
		b.see(".card", "may have taken effect")
		b.count("[data-act=edit]", 0)
		b.count(".card .budget", 0) // nothing is capped
		look("assorted")

		b.open("#thread?id=nightly/ingest")
		b.marked("s5_0", "failed")
		b.count(".node:not(.end)", 100)
		b.see(".failure", "503")
		look("hundred")
		b.click("[data-act=fit]")
		look("hundred-whole")
	}
	equal(t, "backgrounds in light and dark", len(backgrounds), 2)
}
