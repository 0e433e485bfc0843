package yamlgraph_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

func (x *world) editByHand(name, text string) {
	x.Helper()
	if err := os.WriteFile(filepath.Join(x.dir, name), []byte(text), 0o644); err != nil {
		x.Fatal(err)
	}
}

func (x *world) folder() map[string]string {
	files := map[string]string{}
	entries, _ := os.ReadDir(x.dir)
	for _, entry := range entries {
		files[entry.Name()] = x.file(entry.Name())
	}
	return files
}

func TestNoHandEditIsLost(t *testing.T) {
	writer := func(id, file string) string { return id + ", kind: llm, artifacts: {primary: " + file + "}" }
	x := newWorld(t, flow("checkpointer: true",
		[]string{writer("a", "notes.md"), writer("b", "draft.md"), writer("c", "gone.md") + ", interrupt_after: true", writer("d", "draft.md"), writer("e", "draft.md")},
		"a b", "b c", "c d", "d e", "e finalize"), nil)
	x.pauses(x.start())
	for _, name := range []string{"notes.md", "draft.md", "draft.edited-1.md", "out.md"} {
		x.editByHand(name, "my "+name)
	}
	if err := os.Remove(filepath.Join(x.dir, "gone.md")); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, x.ends(x.resume()).Files["notes.md"], "a 1")
	expect.Equal(t, x.folder(), map[string]string{
		"notes.md": "my notes.md", "gone.md": "c 1",
		"draft.md": "e 1", "draft.edited-1.md": "my draft.edited-1.md", "draft.edited-2.md": "my draft.md",
		"out.md": "e 1", "out.edited-1.md": "my out.md",
	})
	expect.Equal(t, x.nodesOf(yamlgraph.EventArtifactKept), "d finalize finalize")
}

func TestFinalizeReplacesTheRunsOwnOlderText(t *testing.T) {
	x := newWorld(t, flow("checkpointer: true",
		[]string{"a, kind: llm, artifacts: {primary: out.md}", "b, kind: llm, interrupt_after: true, artifacts: {primary: out.md}"}, "a b", "b finalize"), nil)
	x.pauses(x.start())
	x.editByHand("out.md", "a 1") // as on a machine that ran only a
	x.ends(x.resume())
	expect.Equal(t, x.folder(), map[string]string{"out.md": "b 1"})
}
