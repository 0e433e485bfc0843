package yamlgraph_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superstep/superstep/yamlgraph"
)

var update = flag.Bool("update", false, "rewrite the generated files")

// base is a valid file that tests vary.
const base = `id: test.base
version: 1
category: test
description: A draft, a judge and a revision.
defaults: {max_iterations: 2}
nodes:
  - id: draft
    kind: llm
    artifacts: {primary: out.md}
  - id: check
    kind: judge
    judge: {schema: evaluator_v1, route_values: [finalize, again]}
  - id: redo
    kind: llm
edges:
  - {from: draft, to: check, when: "true"}
  - {from: check, to: finalize, when: judge.route == finalize}
  - {from: check, to: redo, when: judge.route == again}
  - {from: redo, to: check, when: approvals_resolved}
finalize: {artifact: out.md}
`

// edit replaces the first of each old text with the new text that follows it.
func edit(text string, oldNew ...string) string {
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("nothing to replace: " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// draftWith returns base with more lines in its first node, from line 8.
func draftWith(lines ...string) string {
	return edit(base, "id: draft\n", "id: draft\n    "+strings.Join(lines, "\n    ")+"\n")
}

func load(t testing.TB, text string) *yamlgraph.Workflow {
	t.Helper()
	w, err := yamlgraph.Load("flow.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func report(t testing.TB, text string) yamlgraph.Report {
	t.Helper()
	w, err := yamlgraph.Load("flow.yaml", []byte(text))
	if err == nil {
		return w.Report
	}
	invalid, ok := errors.AsType[*yamlgraph.InvalidError](err)
	if !ok || w != nil {
		t.Fatalf("Load = %v, %v; want only an InvalidError", w, err)
	}
	return invalid.Report
}

func findings(r yamlgraph.Report) []yamlgraph.Finding { return slices.Concat(r.Errors, r.Warnings) }

// codes returns the codes of list, sorted and without repeats.
func codes(list []yamlgraph.Finding) []string {
	names := []string{}
	for _, f := range list {
		names = append(names, string(f.Code))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// meaning compares workflows, whatever bytes they came from.
func meaning() cmp.Option {
	return cmp.Options{cmpopts.IgnoreUnexported(yamlgraph.Workflow{})}
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n") // Git may have converted it
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files match %s (%v)", pattern, err)
	}
	return paths
}

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(read(t, path), string(got)); diff != "" {
		t.Errorf("%s differs; if that is meant, run go test -update (-file +now):\n%s", path, diff)
	}
}
