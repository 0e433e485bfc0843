package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var library = fstest.MapFS{
	"sea/tides.txt": {Data: []byte("\ufeffThe moon pulls the sea.\r\nTides follow it.\r\n")},
	"sky.txt":       {Data: []byte("The MOON has no air.\n")},
	"moon.bin":      {Data: []byte("moon\x00")},
	".env":          {Data: []byte("moon=secret\n")},
}

func newConfig(t *testing.T) config {
	dir := t.TempDir()
	c := config{question: "moon tides", dir: filepath.Join(dir, "files"), out: filepath.Join(dir, "report.md"), db: filepath.Join(dir, "run.db"), cost: 1}
	if err := os.CopyFS(c.dir, library); err != nil {
		t.Fatal(err)
	}
	return c
}

func runWith(t *testing.T, c config, typed string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), c, strings.NewReader(typed), &out)
	return out.String(), err
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestRunGoesOnAfterItsCapAndItsApproval(t *testing.T) {
	c := newConfig(t)
	c.cost = 0.001
	if _, err := runWith(t, c, "y\n"); !errors.Is(err, budget.ErrExhausted) {
		t.Fatalf("under a low cap, got %v", err)
	}
	c.cost = 1
	out, err := runWith(t, c, "")
	if _, missing := os.Stat(c.out); err == nil || missing == nil {
		t.Fatalf("with no approval, got %v and %v", err, missing)
	}
	has(t, out, "a script stands in", `files.search {"words":["moon"]}`, "Save this as")

	out, err = runWith(t, c, "y\r\n")
	if err != nil || strings.Contains(out, "files.search") {
		t.Fatalf("got %v after:\n%s", err, out)
	}
	has(t, out, "3 sources, 6 model calls")
	saved, err := os.ReadFile(c.out)
	if err != nil || strings.Contains(string(saved), "secret") || strings.Contains(string(saved), "moon.bin") {
		t.Fatalf("got %v and:\n%s", err, saved)
	}
	has(t, string(saved), "a script stands in", "[sea/tides.txt:1] The moon pulls the sea.\n", "[sky.txt:1]", "[sea/tides.txt:2]")
}

func TestRejectedReportIsNotSaved(t *testing.T) {
	c := newConfig(t)
	out, err := runWith(t, c, "no\n")
	if _, missing := os.Stat(c.out); err != nil || missing == nil {
		t.Fatalf("got %v and %v", err, missing)
	}
	has(t, out, "was not saved")
}

func TestRunSurvivesACrashAtAnyPoint(t *testing.T) {
	build := func() (*graph.Graph, error) {
		return team{model: scripted(), price: scriptedPrice, files: library, save: func(string) error { return nil }}.
			build(budget.WithCaps(budget.Amounts{budget.Cost: perDollar}))
	}
	accept := graphtest.Answers(func(in graph.Interrupt) graph.Answer { return hitl.Requests([]graph.Interrupt{in})[0].Accept("", "") })
	if err := graphtest.Crash(t.Context(), build, ask("moon tides"), accept); err != nil {
		t.Fatal(err)
	}
}

func TestInventedCitationIsMarked(t *testing.T) {
	answer := agent.Message{Role: agent.RoleAssistant, Text: "Real [sky.txt:1], not [sky.txt:2] or [../sky.txt:1]."}
	update, err := team{files: library}.check(t.Context(), state.NewSnapshot(chat.Write([]agent.Message{answer})))
	want := state.Update{
		findings.Write("Real [sky.txt:1], not (unverified: there is no sky.txt:2) or (unverified: there is no ../sky.txt:1)."),
		sources.Write([]string{"sky.txt:1"}),
	}
	if err != nil || !want.Equal(update) {
		t.Errorf("got %v and %v", update, err)
	}
}

func TestNamedModel(t *testing.T) {
	server := modeltest.Start(func(req modeltest.Request) modeltest.Reply {
		call := func(name, arguments string) modeltest.Reply {
			return modeltest.Reply{Calls: []modeltest.Call{{Name: name, Arguments: arguments}}}
		}
		switch last := req.Last(); {
		case last.Text == "moon tides":
			return call("research", `{"topic":"air"}`)
		case last.Text == "air":
			return call("files__read", `{"path":"sky.txt","line":1}`)
		case strings.HasPrefix(last.Text, "1: The MOON"):
			return modeltest.Reply{Text: "It has none [sky.txt:1]."}
		default:
			return call("report__save", `{"markdown":"`+last.Text+`"}`)
		}
	})
	defer server.Close()
	c := newConfig(t)
	c.model = provider.Choice{Provider: "compatible", Model: "m", URL: server.BaseURL(modeltest.Chat), Key: modeltest.Key}
	c.inputPrice, c.outputPrice = -1, -1
	if _, err := runWith(t, c, ""); err == nil || !strings.Contains(err.Error(), "-input-price") {
		t.Errorf("with no price, got %v", err)
	}
	c.inputPrice, c.outputPrice = 1, 2
	out, err := runWith(t, c, "y\n")
	if err != nil || strings.Contains(out, "script") {
		t.Fatalf("got %v after:\n%s", err, out)
	}
	has(t, out, "| It has none [sky.txt:1].", "1 sources, 4 model calls")
}
