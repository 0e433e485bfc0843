package tools_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/cmd/superstep/internal/tools"
)

func call(t *testing.T, tool *agent.Tool, args map[string]any) (string, error) {
	text, _ := json.Marshal(args)
	return tool.Run(t.Context(), string(text))
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesAreConfined(t *testing.T) {
	top := folder(t, map[string]string{
		"outside.txt": "word", "in/.env": "word", "in/.git/config": "word", "in/runs/a.md": "word", "in/binary": "word\x00",
		"in/a/plain.txt": "one\r\nA WORD\r\n", "in/utf16.txt": "\xff\xfew\x00o\x00r\x00d\x00", "in/word.png": "\xff\xd8",
	})
	dir := filepath.Join(top, "in")
	for link, target := range map[string]string{"out.txt": "../outside.txt", "up": "..", "env.txt": ".env", "git": ".git"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Log("without symbolic links:", err)
		}
	}
	both := tools.Files(dir, []string{filepath.Join(dir, "runs")})
	for query, want := range map[string]string{"word": "a/plain.txt:2: A WORD\nutf16.txt:1: word\nword.png", "": "a/plain.txt\nbinary\nutf16.txt\nword.png"} {
		if got, err := call(t, both[0], map[string]any{"query": query}); got != want {
			t.Errorf("search for %q = %q, %v", query, got, err)
		}
	}
	for _, path := range []string{
		"../outside.txt", filepath.Join(top, "outside.txt"), `..\outside.txt`, "a/../../outside.txt", "out.txt", "up/outside.txt",
		".env", "a/../.env", "env.txt", "git/config", ".git/config", "runs/a.md", "binary", "a", "",
	} {
		if got, err := call(t, both[1], map[string]any{"path": path}); err == nil {
			t.Errorf("read %q: %q", path, got)
		}
	}
}

func TestLongFileIsReadInPages(t *testing.T) {
	want := strings.Repeat("가나다", 10_000)
	read := tools.Files(folder(t, map[string]string{"a": "\ufeff" + want}), nil)[1]
	got, offset := "", 0
	for more := true; more; {
		page, err := call(t, read, map[string]any{"path": "./a", "offset": offset})
		if err != nil {
			t.Fatal(err)
		}
		text, rest, _ := strings.Cut(page, "\n[The file goes on: read it with offset ")
		_, err = fmt.Sscanf(rest, "%d", &offset)
		got, more = got+text, err == nil
	}
	if got != want || offset == 0 {
		t.Errorf("got %d bytes of %d; the last offset was %d", len(got), len(want), offset)
	}
}

func TestSearch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch query := r.FormValue("q"); {
		case r.URL.Path != "/sx/search" || password != "secret" || r.FormValue("language") != "ko" || query == "forbidden":
			w.WriteHeader(http.StatusForbidden)
		case query == "!!bang":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case query == "blocked":
			fmt.Fprint(w, `{"results": [], "unresponsive_engines": [["brave", "CAPTCHA"], ["mojeek", "timeout"]]}`)
		case query == "rare":
			fmt.Fprint(w, `{"results": [], "unresponsive_engines": []}`)
		case query == "html":
			fmt.Fprint(w, "<html>")
		default:
			fmt.Fprintf(w, `{"results": [{"title": %q, "url": "u", "content": "c"}]}`, query)
		}
	}))
	search, err := tools.Search(strings.Replace(server.URL, "//", "//me:secret@", 1) + "/sx/?language=ko")
	if err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"a&b=한": "1. a&b=한\nu\nc", "forbidden": "search.formats", "!!bang": "302", "html": "not a SearXNG result",
		"blocked": "did not answer: brave CAPTCHA; mojeek timeout", "rare": "found nothing",
	} {
		if got := fmt.Sprint(call(t, search, map[string]any{"query": query})); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	server.Close()
	if _, err := call(t, search, map[string]any{"query": "x"}); err == nil || strings.Contains(err.Error(), "language") {
		t.Errorf("want an error without the address, got %v", err)
	}
	if _, err := tools.Search("localhost:8888"); err == nil {
		t.Error("an address with no scheme was taken")
	}
}

func TestSearchSaysWhichTextWasTooLarge(t *testing.T) {
	large := strings.Repeat("word\n", 2<<20)
	search := tools.Files(folder(t, map[string]string{"log.txt": large, "video": "\x00" + large}), nil)[0]
	got, err := call(t, search, map[string]any{"query": "word"})
	if want := "[log.txt was not searched: the file is larger than the limit of 8 MiB.]"; got != want {
		t.Errorf("got %q, %v", got, err)
	}
}
