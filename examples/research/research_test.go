package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func setUp(t *testing.T, asked string) options {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"guide.md":       "\ufeff# Kettles\r\n\r\nA kettle boils water\r\nuntil its switch trips.\r\n\r\n주전자는 물을 끓인다 ```\r\n",
		"kettle.go":      "package kettle\n\n// Boil heats the water.\nfunc (k *Kettle) Boil() {\n\tk.heatWater()\n}\n",
		"kettle_test.go": "package kettle\n\nfunc TestKettleBoilsWater() { password := \"hunter2\" }\n",
		".env":           "kettle boils water with a hidden secret\n",
		"photo.jpg":      "\x00kettle boils water",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	o, err := parse([]string{"-dir", dir, asked, "-out", filepath.Join(dir, "report.md"), "-db", filepath.Join(t.TempDir(), "runs.db")})
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func research(t *testing.T, o options, typed string) (shown, report string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), o, strings.NewReader(typed), &out); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(o.out)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), string(data)
}

func expectCounts(t *testing.T, text string, want map[string]int) {
	t.Helper()
	for part, n := range want {
		if got := strings.Count(text, part); got != n {
			t.Errorf("%q appears %d times, want %d, in:\n%s", part, got, n, text)
		}
	}
}

func TestTestsAreSearchedOnlyWithApproval(t *testing.T) {
	o := setUp(t, "How does a kettle boil water?")
	for typed, quoted := range map[string]int{"y\r\n": 1, "no\n": 0, "": 0} {
		shown, report := research(t, o, typed)
		expectCounts(t, shown, map[string]int{"searching the tests": quoted})
		expectCounts(t, report, map[string]int{
			"**guide.md:3-4**": 1, "**kettle.go:4-6**": 1, "hunter2": quoted, "did not run": 1 - quoted,
			"hidden secret": 0, "photo.jpg": 0, "report.md": 0, "\r": 0,
		})
	}
	o.approve = true
	_, report := research(t, o, "")
	expectCounts(t, report, map[string]int{"**kettle_test.go:3-3**": 1})
}

func TestOtherScriptsAndFences(t *testing.T) {
	_, report := research(t, setUp(t, "주전자 <b>"), "")
	expectCounts(t, report, map[string]int{"**guide.md:6-6**": 1, "\n````\n": 2, `\<b>`: 1})
}

func TestRevisionIsBoundedAndRepeatsNoSearch(t *testing.T) {
	shown, report := research(t, setUp(t, "does a kettle dream"), "")
	expectCounts(t, shown, map[string]int{": judge": maxRounds, "searching the docs": 2, "made already": 1})
	expectCounts(t, report, map[string]int{"No passage here has dream": 1})
}

// interrupting stands for Ctrl-C at the prompt.
type interrupting struct {
	cancel context.CancelFunc
	done   <-chan struct{}
}

func (r interrupting) Read([]byte) (int, error) {
	r.cancel()
	<-r.done
	return 0, io.EOF
}

func TestALaterCommandCarriesOn(t *testing.T) {
	o := setUp(t, "kettle water")
	ctx, cancel := context.WithCancel(t.Context())
	if err := run(ctx, o, interrupting{cancel, t.Context().Done()}, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the run to be cancelled", err)
	}
	shown, report := research(t, o, "y\n")
	expectCounts(t, shown, map[string]int{"Carrying on": 1, "searching the docs": 0, "searching the code": 0, "searching the tests": 1})
	expectCounts(t, report, map[string]int{"**guide.md:3-4**": 1, "hunter2": 1})
}

func TestSurvivesACrashAtEveryStep(t *testing.T) {
	o := setUp(t, "kettle water")
	build := func() (*graph.Graph, error) { return newGraph(library{o.dir, o.out}).Compile() }
	accept := graphtest.Answers(func(in graph.Interrupt) graph.Answer { return hitl.Requests([]graph.Interrupt{in})[0].Accept("", "") })
	if err := graphtest.Crash(t.Context(), build, state.Update{question.Write(o.question)}, accept); err != nil {
		t.Error(err)
	}
}

func TestBadArguments(t *testing.T) {
	for want, args := range map[string][]string{"give a question": {"how is it"}, "-dir must be": {"-dir", "no such folder", "kettle"}} {
		if _, err := parse(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parse(%q) = %v, want %q", args, err, want)
		}
	}
}
