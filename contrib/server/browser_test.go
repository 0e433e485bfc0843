package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/testenv"
)

// A tab shows testdata/protocol/page.mjs.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func (b tab) visit(address string) {
	b.t.Helper()
	expect.NoError(b.t, chromedp.Do(b.ctx, chromedp.Navigate(address)))
}

// until evaluates an expression until it is true. That fails while a page is loading.
func (b tab) until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))
		if err == nil && holds {
			return
		}
	}
	page, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.t.Fatalf("never true: %s\nthe page shows: %s %v", expression, page, err)
}

func (b tab) press(button, text string) {
	b.t.Helper()
	b.until(`(document.querySelector("input").value = %q, document.getElementById(%q).click(), true)`, text, button)
}

func (b tab) shows(want string) {
	b.t.Helper()
	b.until(`document.getElementById("chat").textContent === %q`, want)
}

// showsPartOf waits for a reply that is under way, and has got past a word.
func (b tab) showsPartOf(whole, word string) {
	b.t.Helper()
	b.until(`(s => s.endsWith(" …") && %q.startsWith(s.slice(0, -1)) && s.split("|")[1].includes(%q))(document.getElementById("chat").textContent)`, whole, word)
}

func TestAReactPageFromAnotherOrigin(t *testing.T) {
	chromium, dir := testenv.Program(t, "chromium", "chromium-browser", "google-chrome"), protocolDir(t)
	bundle := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "-e",
		`require("esbuild").buildSync({entryPoints: ["page.mjs"], bundle: true, minify: true, outfile: "page.js"})`)
	bundle.Dir = dir
	if out, err := bundle.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "index.html"), []byte(`<!doctype html><meta charset="utf-8"><body><script src="page.js"></script>`), 0o600))
	pages := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer pages.Close()
	ann := serve(t, startRunner(t, checkpoint.NewMemory()), server.WithOrigins(pages.URL)).as("ann", server.Chat|server.Approve)

	ctx, stop := chromedp.NewExecAllocator(t.Context(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2 * time.Minute), chromedp.Flag("disable-component-update", true),
	})...)
	defer stop()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	b := tab{t, ctx}
	pageFor := func(graphName string) string {
		return pages.URL + "/?" + url.Values{"server": {ann.base}, "key": {ann.key}, "graph": {graphName}}.Encode()
	}

	said := "slowly early " + strings.Repeat("word ", 60) + "end"
	whole := "human:" + said + "|ai:You said: " + said
	b.visit(pageFor("chat"))
	b.press("send", said)
	b.showsPartOf(whole, "early")
	b.until(`(window.stale = true, location.reload(), true)`)
	b.until(`!window.stale`)
	b.showsPartOf(whole, "early word")
	b.shows(whole)

	b.press("send", "more")
	b.shows(whole + "|human:more|ai:You said: more")
	b.visit(pageFor("chat"))
	b.press("send", "one")
	b.shows("human:one|ai:You said: one")
	b.press("send", "two")
	b.shows("human:one|ai:You said: one|human:two|ai:You said: two")
	b.press("edit", "instead")
	b.shows("human:instead|ai:You said: instead")

	b.visit(pageFor("approval"))
	b.press("send", "bob")
	b.shows("human:bob|ai:")
	b.press("approve", "")
	b.shows("human:bob|ai:|tool:sent to bob|ai:Done.")
}
