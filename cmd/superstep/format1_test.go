package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/superstep/superstep/internal/expect"
)

// releasedShell returns a shell in a copy of the folder that the first release
// wrote, and the ID of the run of each project there.
func releasedShell(t *testing.T) (*shell, map[string]string) {
	t.Helper()
	sh := newShell(t)
	if err := os.CopyFS(filepath.Join(sh.dir, ".superstep"), os.DirFS("testdata/format1/home")); err != nil {
		t.Fatal(err)
	}
	ids := map[string]string{}
	for _, r := range decode[[]report](t, readFile(t, "testdata/format1/printed/list.json")) {
		ids[r.Project] = r.RunID
	}
	return sh, ids
}

func TestFormat1RunsReadAsTheyDid(t *testing.T) {
	sh, ids := releasedShell(t)
	list := sh.run(0, "runs", "list", "--format", "json").stdout
	expect.Equal(t, decode[any](t, list), decode[any](t, readFile(t, "testdata/format1/printed/list.json")))
	for project, id := range ids {
		got := decode[map[string]any](t, sh.run(0, "runs", "show", id, "--format", "json").stdout)
		for member, want := range decode[map[string]any](t, readFile(t, "testdata/format1/printed/"+project+".json")) {
			if member == "folder" || member == "result" {
				want = filepath.FromSlash(want.(string))
			}
			if project == "rejected-beside" && member == "used" {
				want = map[string]any{} // that release counted two calls which never ran
			}
			expect.Equal(t, []any{project, member, got[member]}, []any{project, member, want})
		}
	}
	for status, want := range map[string]int{"paused": 3, "rejected": 2, "completed": 1, "failed": 1} {
		expect.Equal(t, len(sh.runs("list", "--status", status)), want)
	}
}

func TestFormat1RunsResumeAndRepeatNothing(t *testing.T) {
	sh, ids := releasedShell(t)
	blog := map[string]int{"find_sources": 1, "write_post": 1, "editor": 2, "rewrite": 1}
	for project, want := range map[string]struct {
		completions map[string]int
		calls       int
	}{
		"approval": {blog, 2}, // one of its three items had been rejected
		"failed":   {blog, 3},
		"finished": {blog, 3},
		"gate":     {map[string]int{"draft": 1, "approve": 1}, 1},
	} {
		t.Log(project)
		r, _ := sh.finish("graph", "resume", ids[project], "--execute")
		expect.Contains(t, sh.read(r.Result), "[rehearsal]")
		expect.Equal(t, sh.completions(r.RunID), want.completions)
		expect.Equal(t, []int{len(sh.events(r.RunID, "tool.call")), r.Used["calls"]}, []int{want.calls, want.calls})
		expect.Equal(t, len(sh.events(r.RunID, "artifact.kept")), 0)
	}

	r, _ := sh.finish("graph", "resume", ids["group"], "--execute")
	for _, branch := range []string{"web", "files", "sceptic"} {
		expect.Equal(t, sh.completions(r.RunID)[branch], 1)
	}
	expect.Equal(t, sh.report(0, "runs", "show", r.RunID).State["sources_read"], 2.0)
}

func TestFormat1RejectedRunsStayRejected(t *testing.T) {
	sh, ids := releasedShell(t)
	for _, id := range []string{ids["rejected"], ids["rejected-beside"]} {
		sh.run(0, "approve", "accept-all", "--run-id", id, "--execute")
		r := sh.report(1, "graph", "resume", id, "--execute")
		expect.Equal(t, []any{r.Status, r.Result, len(r.Items)}, []any{"rejected", "", 0})
		expect.Equal(t, len(sh.events(id, "tool.call")), 0)
	}
	expect.Equal(t, len(sh.runs("prune", "--older-than", "0", "--status", "rejected")), 2)
}
