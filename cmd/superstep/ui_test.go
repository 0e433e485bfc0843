//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/modeltest"
)

// A ui is a running ui command.
type ui struct {
	URL string
	t   *testing.T
	cmd *exec.Cmd
}

func (s *shell) openUI(args ...string) *ui {
	s.Helper()
	page := &ui{t: s.T, cmd: s.command(append([]string{"ui", "--format", "json"}, args...)...)}
	stdout, err := page.cmd.StdoutPipe()
	expect.NoError(s, err)
	expect.NoError(s, page.cmd.Start())
	expect.NoError(s, json.NewDecoder(stdout).Decode(page))
	expect.Contains(s, page.URL, "http://127.0.0.1:")
	return page
}

// start starts a run, and returns once it has ended or paused.
func (u *ui) start(id, workflow string, form map[string]string) {
	u.t.Helper()
	reply := fetch(u.t, http.StatusOK, "POST", u.URL+"api/start?thread="+id, "", toJSON(map[string]any{"graph": workflow, "input": form}))
	fetch(u.t, http.StatusOK, "GET", u.URL+"api/live?thread="+id+"&run="+toJSON(decode[struct{ Run int }](u.t, reply).Run), "", "")
}

func (u *ui) stop() {
	u.t.Helper()
	expect.NoError(u.t, u.cmd.Process.Signal(os.Interrupt))
	expect.NoError(u.t, u.cmd.Wait())
}

func TestUIStartsARunThatTheCommandCanFinish(t *testing.T) {
	web, sh := serve(t), newShell(t)
	file := example(t, "web_research_blog")
	page := sh.openUI(file, "--model", "local:8b", "--base-url", web.model.BaseURL(modeltest.Chat), "--search-url", web.search.URL)
	page.start("blog-1", file, map[string]string{"task": "SQLite는 왜?", "project": "posts"})
	page.stop()

	listed := sh.runs("list", "--project", "posts")
	expect.Equal(t, []string{listed[0].RunID, listed[0].Status, listed[0].Model}, []string{"blog-1", "paused", "local:8b"})
	sh.run(0, "approve", "accept-all", "--run-id", "blog-1")
	expect.Equal(t, sh.read(sh.report(0, "graph", "resume", "blog-1", "--execute").Result), "text of write_post")
}

func TestUIOffersInstalledWorkflowsAndChecksEachStart(t *testing.T) {
	sh := newShell(t)
	expect.Contains(t, sh.run(1, "ui", "absent.yaml").stderr, "absent.yaml")
	expect.Contains(t, sh.run(2, "ui", "--base-url", "http://me:secret@localhost/v1").stderr, "not stored with a run")
	page := sh.openUI("--model", "rehearsal")
	defer page.stop()
	expect.Contains(t, fetch(t, http.StatusOK, "GET", page.URL+"api/graphs", "", ""), `"graphs":[]`)
	sh.write(".superstep/patterns/gate.yaml", readFile(t, example(t, "human_gate")))
	sh.write(".superstep/patterns/broken.yaml", "nodes: 7")
	sh.write(".superstep/runs/pruned/artifacts/post.md", "kept")
	offered := decode[struct{ Graphs []struct{ Name string } }](t, fetch(t, http.StatusOK, "GET", page.URL+"api/graphs", "", "")).Graphs
	expect.Equal(t, len(offered), 2)
	gate := offered[1].Name

	for _, bad := range []struct{ id, workflow, task, profile, says string }{
		{"one", gate, " ", "", "say what to do"},
		{"a/b", gate, "x", "", "names its folder"},
		{"pruned", gate, "x", "", "has left its files"},
		{"one", gate, "x", "fast", "no profile"},
		{"one", "broken", "x", "", "broken.yaml"},
	} {
		body := toJSON(map[string]any{"graph": bad.workflow, "input": map[string]string{"task": bad.task, "profile": bad.profile}})
		expect.Contains(t, fetch(t, http.StatusBadRequest, "POST", page.URL+"api/start?thread="+bad.id, "", body), bad.says)
	}
	expect.Equal(t, len(sh.runs("list")), 0)
	page.start("one", gate, map[string]string{"task": "Why SQLite?"})
	expect.Contains(t, fetch(t, http.StatusOK, "GET", page.URL+"api/inbox", "", ""), `"id":"one"`)
}
