//go:build unix

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/modeltest"
)

func TestCtrlCStopsResumably(t *testing.T) {
	var stalled atomic.Bool
	reached := make(chan struct{})
	web := serve(t, func(node string, _ modeltest.Request) *modeltest.Reply {
		if node != "approve" || stalled.Swap(true) {
			return nil
		}
		close(reached)
		return &modeltest.Reply{Rewrite: func(string) string { return "" }, End: modeltest.Stall}
	})
	sh := newShell(t)
	var stdout strings.Builder
	cmd := sh.command(web.start(example(t, "human_gate"))...)
	cmd.Stdout = &stdout
	expect.NoError(t, cmd.Start())
	<-reached
	id := sh.runs("list", "--status", "running")[0].RunID
	expect.Contains(t, sh.run(1, "graph", "resume", id, "--execute").stderr, "another process")
	expect.Contains(t, sh.run(1, "runs", "prune", id).stderr, "another process")
	expect.NoError(t, cmd.Process.Signal(os.Interrupt))
	expect.Equal(t, fmt.Sprint(cmd.Wait()), "exit status 3")
	expect.Contains(t, stdout.String(), "superstep graph resume "+id+" --execute")
	sh.finish("graph", "resume", id, "--execute")
	expect.Equal(t, len(web.asked("draft")), 1)
}

func TestCtrlCLetsACallFinish(t *testing.T) {
	var searches atomic.Int32
	reached, release := make(chan struct{}), make(chan struct{})
	search := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if searches.Add(1) == 1 {
			close(reached)
		}
		<-release
		fmt.Fprint(w, `{"results": []}`)
	}))
	defer search.Close()
	sh, web := newShell(t), serve(t)
	id := sh.report(3, web.start(example(t, "web_research_blog"), "--search-url", search.URL)...).RunID
	sh.run(0, "approve", "accept-all", "--run-id", id)
	cmd := sh.command("graph", "resume", id, "--execute")
	stderr, err := cmd.StderrPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	<-reached
	expect.NoError(t, cmd.Process.Signal(os.Interrupt))
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Stopping") {
			close(release)
		}
	}
	expect.Equal(t, fmt.Sprint(cmd.Wait()), "exit status 3")
	expect.Equal(t, len(web.asked("write_post")), 0)
	sh.run(0, "graph", "resume", id, "--execute")
	expect.Equal(t, searches.Load(), 4)
}

func TestUI(t *testing.T) {
	reached := make(chan struct{})
	web := serve(t, func(node string, _ modeltest.Request) *modeltest.Reply {
		if node == "editor" {
			close(reached)
		}
		return nil
	})
	sh := newShell(t, "SUPERSTEP_API_KEY="+modeltest.Key)
	keyed := sh.report(3, web.start(example(t, "human_gate"), "--model", "openai:m")...).RunID
	sh.env = sh.env[1:]
	id := sh.report(3, web.start(example(t, "web_research_blog"))...).RunID

	page := sh.openUI()
	fetch(t, http.StatusForbidden, "GET", strings.Join(strings.Split(page.URL, "/")[:3], "/")+"/api/threads", "", "")
	expect.Contains(t, fetch(t, http.StatusOK, "GET", page.URL+"api/graph?thread="+keyed, "", ""), `"draft"`) // although its key is not set
	var answers []any
	thread := fetch(t, http.StatusOK, "GET", page.URL+"api/thread?thread="+id, "", "")
	for i, in := range decode[struct{ Interrupts []struct{ ID string } }](t, thread).Interrupts {
		answers = append(answers, map[string]any{"id": in.ID, "value": map[string]string{"action": []string{"accept", "reject"}[i%2]}})
	}
	fetch(t, http.StatusOK, "POST", page.URL+"api/answer?thread="+id, "", toJSON(map[string]any{"answers": answers}))
	<-reached
	page.stop()
	expect.Equal(t, sh.read(sh.report(0, "graph", "resume", id, "--execute").Result), "text of write_post")
	expect.Equal(t, web.searched(), []string{"q1", "q3"})
	expect.Equal(t, sh.completions(id), map[string]int{"find_sources": 1, "write_post": 1, "editor": 1})
}
