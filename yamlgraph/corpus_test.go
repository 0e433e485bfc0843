package yamlgraph_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/yamlgraph"
)

type outcome struct{ Errors, Warnings []string }

func expected(t *testing.T, dir string) map[string]outcome {
	t.Helper()
	var all map[string]outcome
	if err := json.Unmarshal([]byte(read(t, filepath.Join(dir, "expected.json"))), &all); err != nil {
		t.Fatal(err)
	}
	if files := glob(t, filepath.Join(dir, "*", "*.yaml")); len(files) != len(all) {
		t.Fatalf("%d files, but %d expectations", len(files), len(all))
	}
	return all
}

func checkCorpus(t *testing.T, dir string) {
	for name, want := range expected(t, dir) {
		t.Run(name, func(t *testing.T) {
			text := read(t, filepath.Join(dir, name))
			r := report(t, text)
			if diff := cmp.Diff(want, outcome{codes(r.Errors), codes(r.Warnings)}); diff != "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, r)
			}
			lines := strings.Split(text, "\n")
			for _, f := range findings(r) {
				if f.Message == "" || f.Fix == "" || f.Column < 1 || f.Column > len(f.Source) || f.Source != lines[f.Line-1] {
					t.Errorf("incomplete finding: %#v", f)
				}
			}
		})
	}
}

func TestCorpus(t *testing.T) { checkCorpus(t, "testdata") }

// The transcript pins the place and wording of every code's finding.
func TestCorpusTranscript(t *testing.T) {
	var b strings.Builder
	for _, path := range glob(t, "testdata/invalid/*.yaml") {
		for _, f := range findings(report(t, read(t, path))) {
			f.File = filepath.Base(path)
			b.WriteString(f.String() + "\n\n")
		}
	}
	golden(t, "testdata/findings.txt", []byte(b.String()))
}

// EulerAgent's own files may not be copied here, so they are read where they are.
func TestOutsideFiles(t *testing.T) {
	shared := os.Getenv("SUPERSTEP_SHARED")
	if shared == "" {
		t.Skip("SUPERSTEP_SHARED does not name a folder with EulerAgent's files in yaml/outside")
	}
	dir := filepath.Join(shared, "yaml")
	checkCorpus(t, dir)

	w, err := yamlgraph.LoadFS(os.DirFS(dir), "outside/parallel_research_with_quality.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text, err := w.IR(yamlgraph.IRGraph, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	var ir struct {
		Nodes   []json.RawMessage
		Groups  []struct{ Branches []string } `json:"parallel_groups"`
		Builder struct {
			Conditional []json.RawMessage `json:"add_conditional_edges"`
		} `json:"langgraph_builder"`
	}
	if err := json.Unmarshal(text, &ir); err != nil {
		t.Fatal(err)
	}
	if len(ir.Nodes) != 7 || len(ir.Groups) != 1 || len(ir.Groups[0].Branches) != 3 || len(ir.Builder.Conditional) != 1 {
		t.Errorf("want 7 nodes, one group of three and one conditional edge:\n%s", text)
	}
}

func TestExampleWorkflowsHaveNoFindings(t *testing.T) {
	for _, path := range glob(t, "../examples/workflows/*.yaml") {
		if r := report(t, read(t, path)); len(findings(r)) > 0 {
			t.Errorf("%s:\n%s", path, r)
		}
	}
}

func TestManualIsTrue(t *testing.T) {
	manual := read(t, "../docs/yaml.md")
	for _, m := range regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(read(t, "codes.go"), -1) {
		if !strings.Contains(manual, "| `"+m[1]+"` |") {
			t.Errorf("the manual has no row for %s", m[1])
		}
	}
	files := regexp.MustCompile("(?s)```yaml\n(id: .*?)```").FindAllStringSubmatch(manual, -1)
	if len(files) == 0 {
		t.Error("the manual shows no whole file")
	}
	for _, m := range files {
		if r := report(t, m[1]); len(findings(r)) > 0 {
			t.Errorf("a file in the manual has findings:\n%s", r)
		}
	}
}
