//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/pgtest"
)

// fetch returns the body of a response, which must have that status. The key may be empty.
func fetch(t *testing.T, status int, method, address, key, body string) string {
	t.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	expect.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("X-Api-Key", key)
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s: %s %s %v", address, response.Status, text, err)
	}
	return string(text)
}

// A site is a running "superstep serve".
type site struct {
	URL, Token, Inspector string

	t    *testing.T
	stop func()
}

func startSite(sh *shell, workflows ...string) *site {
	cmd := sh.command(append([]string{"serve", "--model", "rehearsal", "--addr", "127.0.0.1:0", "--format", "json"}, workflows...)...)
	stdout, err := cmd.StdoutPipe()
	expect.NoError(sh, err)
	cmd.Stderr = sh.Output()
	expect.NoError(sh, cmd.Start())
	s := &site{t: sh.T, stop: sync.OnceFunc(func() {
		expect.NoError(sh, cmd.Process.Signal(os.Interrupt))
		expect.NoError(sh, cmd.Wait())
	})}
	expect.NoError(sh, json.NewDecoder(stdout).Decode(s))
	return s
}

func (s *site) ok(method, path, body string) string {
	s.t.Helper()
	return fetch(s.t, http.StatusOK, method, s.URL+path, s.Token, body)
}

func (s *site) assistants() []struct{ Name string } {
	return decode[[]struct{ Name string }](s.t, s.ok("POST", "/assistants/search", ""))
}

// A chat is the values of a served thread.
type chat struct {
	Messages   []struct{ Type, Content string }
	Interrupts []struct {
		Value struct {
			Actions []json.RawMessage `json:"action_requests"`
		}
	} `json:"__interrupt__"`
}

func (s *site) wait(thread, assistant, members string) chat {
	s.t.Helper()
	return decode[chat](s.t, s.ok("POST", "/threads/"+thread+"/runs/wait", `{"assistant_id":"`+assistant+`","if_not_exists":"create",`+members+`}`))
}

// awaitEnd returns once one of a thread's runs has completed.
func (s *site) awaitEnd(thread string) {
	s.t.Helper()
	const rootOnly = `{"channels":["lifecycle"],"namespaces":[[]],"depth":0}`
	request, err := http.NewRequest("POST", s.URL+"/threads/"+thread+"/stream/events", strings.NewReader(rootOnly))
	expect.NoError(s.t, err)
	request.Header.Set("X-Api-Key", s.Token)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	expect.NoError(s.t, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"event":"completed"`) {
			return
		}
	}
	s.t.Fatal("the run did not complete")
}

func TestServeRunsWorkflowsAsChats(t *testing.T) {
	sh := newShell(t)
	site := startSite(sh, example(t, "human_gate"), example(t, "web_research_blog"))
	defer site.stop()
	fetch(t, http.StatusUnauthorized, "POST", site.URL+"/assistants/search", "", "")
	fetch(t, http.StatusForbidden, "GET", site.URL+"/inspect/wrong/api/threads", "", "")
	fetch(t, http.StatusForbidden, "POST", site.URL+"/threads", site.Token, `{"thread_id":"a/b"}`)

	assistants := site.assistants()
	expect.Equal(t, len(assistants), 2)
	for _, a := range assistants {
		thread := strings.ReplaceAll(a.Name, ".", "-")
		result, pauses := site.wait(thread, a.Name, `"input":{"messages":"Why SQLite?"}`), 0
		for ; len(result.Interrupts) > 0; pauses++ {
			decisions := strings.Repeat(`,{"type":"approve"}`, len(result.Interrupts[0].Value.Actions))
			result = site.wait(thread, a.Name, `"command":{"resume":{"decisions":[`+strings.TrimPrefix(decisions, ",")+`]}}`)
		}
		if pauses == 0 || len(result.Messages) != 2 || result.Messages[1].Content == "" {
			t.Fatalf("%s ended after %d pauses with %v", a.Name, pauses, result)
		}
		expect.Contains(t, fetch(t, http.StatusOK, "GET", site.Inspector+"api/threads", "", ""), thread)
		expect.Contains(t, sh.run(0, "runs", "list").stdout, " "+a.Name+" ")
	}
	expect.Equal(t, len(sh.runs("list", "--status", "completed")), 2)

	likeACrons := url.PathEscape("chat+writing.a%2Fb-1f-20270102T150400Z")
	expect.Equal(t, len(site.wait(likeACrons, assistants[0].Name, `"input":{"messages":"Why?"}`).Interrupts), 1)
}

func TestCommandsReachServedThreadsOnSQLite(t *testing.T) { reachServedThreads(newShell(t)) }

func TestCommandsReachServedThreadsOnPostgreSQL(t *testing.T) {
	reachServedThreads(newShell(t, "SUPERSTEP_POSTGRES="+pgtest.New(t).DSN(t)))
}

func reachServedThreads(sh *shell) {
	t, workflow := sh.T, example(sh.T, "human_gate")
	plain := sh.report(3, "graph", "run", workflow, "--task", "Plain", "--model", "rehearsal")
	site := startSite(sh, workflow)
	defer site.stop()
	name := site.assistants()[0].Name
	fetch(t, http.StatusNotFound, "GET", site.URL+"/threads/"+plain.RunID, site.Token, "")

	// A server goes on by itself once the call is decided.
	site.wait("t", name, `"input":{"messages":"First"}`)
	expect.Equal(t, len(sh.report(0, "approve", "list", "--run-id", "t").Items), 1)
	sh.run(0, "approve", "accept-all", "--run-id", "t")
	site.awaitEnd("t")
	first := sh.report(0, "runs", "show", "t")
	expect.Equal(t, first.Status+" "+first.Model, "completed rehearsal")
	_, err := os.Stat(sh.dir + "/" + first.Result)
	expect.NoError(t, err)

	// With no server, a resume does.
	site.wait("t", name, `"input":{"messages":"Second"}`)
	site.stop()
	second := decode[struct {
		Task      string
		Decisions []json.RawMessage
	}](t, sh.run(0, "runs", "show", "t", "--format", "json").stdout)
	expect.Equal(t, second.Task, "Second")
	expect.Equal(t, len(second.Decisions), 0)
	page := sh.openUI()
	expect.Contains(t, fetch(t, http.StatusOK, "GET", page.URL+"api/graph?thread=t", "", ""), `"workflow"`)
	page.stop()
	sh.run(0, "approve", "accept-all", "--run-id", "t")
	expect.Equal(t, sh.report(0, "graph", "resume", "t", "--execute").Status, "completed")
	site = startSite(sh, workflow)
	defer site.stop()
	expect.Equal(t, len(decode[struct{ Values chat }](t, site.ok("GET", "/threads/t", "")).Values.Messages), 4)
	site.stop()

	sh.run(0, "runs", "prune", "t")
	expect.Equal(t, len(sh.runs("list")), 1)
	expect.Equal(t, sh.report(0, "runs", "show", plain.RunID).Status, "paused")
}
