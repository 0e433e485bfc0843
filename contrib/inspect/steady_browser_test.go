package inspect_test

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
)

// afterChange reports whether an element could be clicked in the first frame after a change
// that a JavaScript statement brings about. changed is true once that has come.
func (b browser) afterChange(selector, statement, changed string) (takesClicks bool) {
	b.t.Helper()
	b.middle(selector)
	b.until(`(() => {
		delete window.seen;
		const held = () => getComputedStyle(document.querySelector(%q)).pointerEvents === "none";
		new MutationObserver((_, changes) => {
			if (!(%s)) return;
			changes.disconnect();
			const atOnce = held(); // On a loaded machine, such a hold may be over before the frame.
			new ResizeObserver((_, sizes) => {
				sizes.disconnect();
				window.seen = atOnce || held() ? "held" : "free";
			}).observe(document.body);
		}).observe(document.body, { subtree: true, childList: true });
		%s;
		return true;
	})()`, selector, changed, statement)
	b.until("window.seen")
	return eval[string](b, "seen") == "free"
}

func TestBrowserHoldsCardsThatTheHeaderMoves(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := searching(t, store, threeQueries())
	accept := on(pause(t, g, "research/sodium-ion")[0], "accept")
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.screen(375, 800, "light")
	b.open("#thread?id=research/sodium-ion")
	b.see(".thread > header", "New run")
	place := b.middle(accept)
	b.until(`document.querySelector(".about time").textContent = "in 59 minutes and more"`)
	equal(t, "the place after a minute", b.middle(accept), place)

	equal(t, "a card that a longer header has moved takes clicks",
		b.afterChange(accept, `document.querySelector("h1").append(" and more".repeat(20))`, "true"), false)
}

func TestBrowserHoldsContinueAtTheSameBreakpointAgain(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := counting(t, store, 9, "line").With(graph.WithPauseBefore("count"))
	pause(t, g, "t")
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#inbox")
	const resume = ".notice [data-act=resume]"
	equal(t, "the next Continue takes clicks at once", b.afterChange(resume,
		`window.pressed = document.querySelector(".notice [data-act=resume]"); pressed.click()`,
		`![null, pressed].includes(document.querySelector(".notice [data-act=resume]"))`), false)
	equal(t, "steps taken", value(t, store, "t", "score"), "1")
}

func TestBrowserShowsAllOfALongVerdict(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := searching(t, store, threeQueries())
	asked := pause(t, g, "t")
	b := newBrowser(t, store)
	b.open("#thread?id=t")
	b.count(open, 3)
	requests := hitl.Requests(asked)
	expect.NoError(t, g.Thread("t").Answer(t.Context(), requests[0].Reject("night shift", strings.Repeat("and more ", 40))))
	b.click(on(asked[0], "show-all"))
	b.until("((el) => el.scrollHeight === el.clientHeight)(document.querySelector(%q))", cardOf(asked[0])+" .words")
}
