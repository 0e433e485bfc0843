package yamlgraph_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

// saving returns a chain of nodes n0, n1 and so on, which save those files.
func saving(files ...string) string {
	var nodes, edges []string
	for i, file := range files {
		nodes = append(nodes, fmt.Sprintf("n%d, kind: llm, artifacts: {primary: %q}", i, file))
		edges = append(edges, fmt.Sprintf("n%d n%d", i, i+1))
	}
	edges[len(edges)-1] = fmt.Sprintf("n%d finalize", len(files)-1)
	return flow("checkpointer: true", nodes, edges...)
}

// tree returns the text of every file below the world's folder.
func (x *world) tree() map[string]string {
	x.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(x.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = x.file(name)
		}
		return err
	})
	if err != nil {
		x.Fatal(err)
	}
	return files
}

func TestArtifactsThatCannotShareAFolderAreRefused(t *testing.T) {
	const oneFile = "are one file on macOS or Windows"
	for _, c := range []struct{ first, second, says string }{
		{"out", "out/a.md", "needs a folder"},
		{"out/a/b.md", "./out", "would be a file"},
		{"OUT", "out/a.md", "needs a folder"},
		{"caf\u00e9", "cafe\u0301/a.md", "needs a folder"},
		{"a.md", "A.md", oneFile},
		{"Notes/a.md", "notes/a.md", oneFile},
		{"\ud55c.md", "\u1112\u1161\u11ab.md", oneFile},
		{"\u03c3.md", "\u03c2.md", oneFile},
		{"a.md", "a.md. ", oneFile},
		{"a.md", "out.md/a.md", "would be a file"}, // the result is out.md
		{"a.md", "Out.md", oneFile},
		{"a.md", strings.Repeat("\ud55c", 81), "limit of 240 bytes"},
		{"a.md", strings.Repeat("d/", 32) + "a", "32 levels"},
		{"a.md", strings.Repeat(strings.Repeat("d", 200)+"/", 5) + "a", "1000 bytes"},
	} {
		_, err := yamlgraph.Load("flow.yaml", []byte(saving(c.first, c.second)))
		if !errors.Is(err, yamlgraph.CodeUnusableArtifactPath) {
			t.Fatalf("%q and %q: got %v", c.first, c.second, err)
		}
		expect.Contains(t, err.Error(), "1 error", c.says)
	}
	load(t, saving("a.md", "./a.md", "Notes/a.md", "notes/b.md", "out", "outer/a.md", "out.md"))
}

func TestEveryValidSetOfArtifactsIsSaved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "A", "b", "\u00e9", "e\u0301", "out.md", strings.Repeat("n", 240), strings.Repeat("n", 256)}
	valid := 0
	for range 200 {
		files := make([]string, 3)
		for i := range files {
			for range 1 + random.IntN(2) {
				files[i] += "/" + names[random.IntN(len(names))]
			}
			files[i] = files[i][1:]
		}
		if report(t, saving(files...)).Err() != nil {
			continue
		}
		valid++
		x := newWorld(t, saving(files...), nil)
		for name, text := range x.ends(x.start()).Files {
			expect.Equal(t, x.file(name), text)
		}
		expect.Equal(t, x.nodesOf(yamlgraph.EventArtifactKept), "")
	}
	if valid < 20 || valid > 180 {
		t.Errorf("%d of 200 were valid, so one side went untested", valid)
	}
}

func TestToolCannotSaveOverAnotherPath(t *testing.T) {
	x := newWorld(t, flow("", []string{"a, kind: llm", "b, kind: llm"}, "a b", "b finalize"), script{
		"a": {writes("out.md/x", "1"), writes("OUT.md", "2"), writes(strings.Repeat("n", 300), "3"), writes("notes", "4"), done},
		"b": {writes("Notes/a.md", "5"), writes("Notes", "6"), writes("notes", "7"), done},
	})
	open := x.pauses(x.start())
	expect.Equal(t, x.nodesOf(yamlgraph.EventToolRefused), "a a a") // before anyone was asked
	for range 3 {
		open = x.pauses(x.resume(acceptAll(open)...))
	}
	want := map[string]string{"notes": "7", "out.md": "done"}
	expect.Equal(t, x.ends(x.resume(acceptAll(open)...)).Files, want)
	expect.Equal(t, x.tree(), want)
	expect.Contains(t, x.requests["b"][1].Messages[2].Results[0].Text, "needs a folder", "choose another path")
}

func TestWhatStandsInAnArtifactsWayIsMovedAside(t *testing.T) {
	x := newWorld(t, saving("notes/a.md", "out.md"), nil)
	if err := os.Mkdir(filepath.Join(x.dir, "out.md"), 0o755); err != nil {
		t.Fatal(err)
	}
	x.editByHand("notes", "my file")
	x.editByHand("out.md/mine", "in my folder")
	x.ends(x.start())
	expect.Equal(t, x.tree(), map[string]string{"notes/a.md": "n0 1", "out.md": "n1 1", "notes.edited-1": "my file", "out.edited-1.md/mine": "in my folder"})
}

// The first release began such runs.
func TestStoredRunWithClashingArtifactsOpensAndEnds(t *testing.T) {
	w, err := yamlgraph.Origin{File: "flow.yaml", Source: saving("out", "out/a.md")}.Load()
	if err != nil {
		t.Fatal(err)
	}
	x := worldOf(t, w, nil)
	x.ends(x.start())
	expect.Equal(t, x.tree(), map[string]string{"out.edited-1": "n0 1", "out/a.md": "n1 1", "out.md": "n1 1"})
}
