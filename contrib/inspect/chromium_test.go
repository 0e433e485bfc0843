package inspect_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/testenv"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long a browser test waits for the page")

// A browser is a tab of headless Chromium on a handler that is mounted under a prefix.
type browser struct {
	t    testing.TB
	ctx  context.Context
	base string
}

func findChromium(t testing.TB) string {
	if testing.Short() {
		t.Skip("browser tests are not short")
	}
	return testenv.Program(t, "chromium", "chromium-browser", "google-chrome")
}

func asReviewer(*http.Request) (inspect.User, error) { return inspect.User{Name: "reviewer"}, nil }

func newBrowser(t testing.TB, store checkpoint.Store, options ...inspect.Option) browser {
	t.Helper()
	return browse(t, serve(t, newHandler(t, store, asReviewer, options...)))
}

// serve mounts h under a prefix, and returns the page's address.
func serve(t testing.TB, h http.Handler) string {
	mux := http.NewServeMux()
	mux.Handle("/admin/runs/", h)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/admin/runs/"
}

func browse(t testing.TB, address string) browser {
	t.Helper()
	program := findChromium(t)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
	})...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	expect.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))

	// An exception or a breach of the content security policy fails any test.
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && !strings.Contains(m.String(), "Failed to load resource") {
				t.Errorf("console: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	return browser{t, ctx, address}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	expect.NoError(b.t, chromedp.Do(ctx, steps...))
}

// open loads the page afresh.
func (b browser) open(hash string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.base+hash))
}

func eval[T any](b browser, format string, args ...any) T {
	b.t.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	expect.NoError(b.t, err)
	return v
}

// until waits for a JavaScript condition, and shows the page's text if it never holds.
func (b browser) until(format string, args ...any) {
	b.t.Helper()
	tick, limit := time.NewTicker(25*time.Millisecond), time.After(*patience)
	defer tick.Stop()
	for !eval[bool](b, "Boolean("+format+")", args...) {
		select {
		case <-tick.C:
		case <-limit:
			b.t.Fatalf("never true: %s\nThe page says: %.1500q", fmt.Sprintf(format, args...), eval[string](b, "document.body.innerText"))
		}
	}
}

// see waits for an element that matches selector and contains text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll(%q)].some((el) => el.textContent.includes(%q))", selector, text)
}

func (b browser) count(selector string, n int) {
	b.t.Helper()
	b.until("document.querySelectorAll(%q).length === %d", selector, n)
}

func (b browser) marked(node, status string) {
	b.t.Helper()
	b.until("[...document.querySelectorAll('.node')].some((n) => n.dataset.node === %q && n.dataset.status === %q)", node, status)
}

// click uses the real pointer. If the live page moves or replaces the element between
// aiming and clicking, that click is swallowed and it aims again.
func (b browser) click(selector string) {
	b.t.Helper()
	for limit := time.Now().Add(*patience); time.Now().Before(limit); {
		b.until(`((el) => {
			if (!el?.checkVisibility({ visibilityProperty: true }) || el.disabled || el.closest(".moving")) return false;
			window.onAim ??= (e) => (aim.hit = aim.el.contains(e.target)) || (e.preventDefault(), e.stopPropagation());
			addEventListener("click", onAim, { capture: true, once: true });
			el.scrollIntoView({ block: "center" });
			const box = el.getBoundingClientRect();
			return (window.aim = { el, hit: false, at: [box.x + box.width / 2, box.y + box.height / 2] });
		})(document.querySelector(%q))`, selector)
		at := eval[[2]float64](b, "aim.at")
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		if eval[bool](b, "aim.hit") {
			return
		}
	}
	b.t.Fatalf("%s cannot be clicked", selector)
}

func (b browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// sendForm presses Ctrl+Enter.
func (b browser) sendForm() {
	b.t.Helper()
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
}

// write types over what is in the focused field.
func (b browser) write(text string) {
	b.t.Helper()
	b.until("document.activeElement.select && !document.activeElement.select()")
	b.keys(text)
}
