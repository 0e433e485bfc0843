package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/internal/pgtest"
)

func TestProvidersFromTheirUsualVariables(t *testing.T) {
	for provider, format := range map[string]modeltest.Format{"openai": modeltest.Responses, "anthropic": modeltest.Anthropic, "ollama": modeltest.Chat} {
		web := serve(t)
		prefix, search := strings.ToUpper(provider), strings.Replace(web.search.URL, "//", "//me:search-secret@", 1)
		sh := newShell(t, prefix+"_API_KEY="+modeltest.Key, prefix+"_BASE_URL="+web.model.BaseURL(format), "SEARXNG_URL="+search,
			"OLLAMA_HOST="+strings.TrimPrefix(web.model.BaseURL(modeltest.Anthropic), "http://"))
		r, _ := sh.finish("graph", "run", example(t, "web_research_blog"), "--task", "t", "--model", provider+":m:1")
		last := web.asked("editor")[0]
		expect.Equal(t, []string{string(last.Format), last.Model}, []string{string(format), "m:1"})
		expect.Equal(t, len(web.searched()), 4)
		sh.report(0, "runs", "show", r.RunID)
		sh.keeps(modeltest.Key, "search-secret")
	}
}

func TestKeyGoesOnlyToItsOwnAddress(t *testing.T) {
	web := serve(t)
	sh := newShell(t, "OPENAI_API_KEY=vendor-secret", "MY_KEY=profile-secret")
	sh.write(".superstep/settings.yaml", "model: other\nbase_url: http://127.0.0.1:1/v1\napi_key_env: MY_KEY\n")
	sh.finish(web.start(example(t, "human_gate"))...)
	for _, r := range web.model.Requests() {
		expect.Equal(t, r.Header.Get("Authorization"), "")
	}
	sh.run(1, web.start(example(t, "human_gate"), "--base-url", strings.Replace(web.search.URL, "//", "//me:url-secret@", 1))...)
	sh.keeps("vendor-secret", "profile-secret", "url-secret")
}

func TestProfileWithMCPServers(t *testing.T) {
	web := serve(t, opens("write_post", &modeltest.Reply{Calls: append(calls("local.peek", "{}").Calls, calls("peek", "{}").Calls...)}))
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return mcpServer() }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expect.Equal(t, r.Header.Get("Authorization"), "Bearer mcp-secret")
		handler.ServeHTTP(w, r)
	}))
	defer remote.Close()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	sh := newShell(t, "MY_KEY="+modeltest.Key, "TOKEN=mcp-secret")
	sh.write("conf/mine.yaml", fmt.Sprintf(`model: rehearsal
profiles:
  writer:
    model: openai:m
    base_url: %s
    api_key_env: MY_KEY
    extra: {temperature: 0.25}
    max_tokens: 900
    search_tool: local.find
    mcp: [local, remote]
mcp_servers:
  local: {command: [%q, mcp], env: {LEVEL: high}, pass_env: [TOKEN], unattended: [find, peek]}
  remote: {url: %q, token_env: TOKEN, prefix: ""}
  unused: {command: [no-such-program]}
`, web.model.BaseURL(modeltest.Responses), self, remote.URL))
	_, pauses := sh.finish("pattern", "run", example(t, "web_research_blog"), "writer", "--task", "t", "--settings", "conf/mine.yaml")
	expect.Equal(t, pauses, 2) // for the searches, and for the remote tool
	expect.Equal(t, results(web.asked("find_sources")[1])[0], `find {"query":"q1"} level=high token=10 key=0`)
	last := web.asked("write_post")[1]
	expect.Contains(t, strings.Join(results(last), "\n"), "peek {} level=high", "peek {} level= ")
	expect.Contains(t, last.Body, `"temperature":0.25`, `"max_output_tokens":900`)
	if strings.Contains(last.Body, "local__find") {
		t.Error("the search tool is on offer under its own name, where it is excluded")
	}

	sh.write("conf/mine.yaml", strings.Replace(sh.read("conf/mine.yaml"), "high", "broken", 1))
	expect.Contains(t, sh.run(1, "graph", "run", example(t, "human_gate"), "writer", "--task", "t", "--settings", "conf/mine.yaml").stderr, `"local"`, "has expired")
	sh.keeps(modeltest.Key, "mcp-secret")
}

func TestOnlyANamedFolderIsReadUnasked(t *testing.T) {
	web := serve(t, opens("only", calls("file.search", `{"query": "launch"}`)))
	sh := newShell(t)
	sh.write("flow.yaml", oneNode(""))
	sh.write("notes/plan.md", "The launch is in May.\n")
	sh.run(0, web.start("flow.yaml", "--files", "notes")...)
	expect.Equal(t, results(web.asked("only")[1]), []string{"plan.md:1: The launch is in May."})
	expect.Equal(t, sh.report(3, web.start("flow.yaml")...).Items[0].Tool, "file.search")
	expect.Contains(t, sh.run(1, web.start("flow.yaml", "--files", "nots")...).stderr, "not a folder")
}

func TestFailedRunResumes(t *testing.T) {
	var mended atomic.Bool
	web := serve(t, func(node string, _ modeltest.Request) *modeltest.Reply {
		if node == "sceptic" && !mended.Load() {
			return &modeltest.Reply{Status: http.StatusBadRequest, Error: "no credit left"}
		}
		return nil
	})
	sh := newShell(t)
	r := sh.report(1, web.start(example(t, "parallel_research"))...)
	expect.Contains(t, r.Status+r.Error, "failed", "sceptic", "no credit left")
	mended.Store(true)
	web.search.Close()
	r, _ = sh.finish(strings.Fields(r.NextCommands[len(r.NextCommands)-1])[1:]...)
	expect.Equal(t, []int{len(web.asked("frame")), r.FailedCalls}, []int{1, 4})
}

func TestNextCommandKeepsAReplacedModel(t *testing.T) {
	web, sh := serve(t), newShell(t)
	id := sh.report(3, web.start(example(t, "web_research_blog"))...).RunID
	search := strings.Replace(web.search.URL, "//", "//me:search-secret@", 1)
	next := sh.report(3, "graph", "resume", id, "--execute", "--model", "bigger", "--search-url", search).NextCommands
	expect.Equal(t, next[len(next)-1], "superstep graph resume "+id+" --execute --model bigger")
	sh.finish(strings.Fields(next[len(next)-1])[1:]...)
	sh.keeps("search-secret")
}

func TestTurnLimitCanBeRaised(t *testing.T) {
	web, sh := serve(t, opens("only", calls("file.search", `{"query": ""}`))), newShell(t)
	sh.write("flow.yaml", oneNode(""))
	expect.Contains(t, sh.run(1, web.start("flow.yaml", "--files", ".", "--max-turns", "1")...).stdout, "add --max-turns")
	sh.run(0, "graph", "resume", sh.runs("list")[0].RunID, "--execute", "--max-turns", "2")
}

func TestPostgreSQL(t *testing.T) {
	dsn := pgtest.New(t).DSN(t)
	address, err := url.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := address.User.Password()
	here, web := newShell(t), serve(t)
	expect.Contains(t, here.run(3, web.start(example(t, "web_research_blog"), "--postgres", dsn)...).stdout, `--execute --postgres "$SUPERSTEP_POSTGRES"`)
	expect.Equal(t, len(here.runs("list")), 0)
	here.run(1, "runs", "list", "--postgres", strings.Replace(dsn, password, "wrong-secret", 1))
	here.keeps(":"+password+"@", "wrong-secret")

	elsewhere := newShell(t, "SUPERSTEP_POSTGRES="+dsn)
	id := elsewhere.runs("list")[0].RunID
	elsewhere.run(0, "approve", "accept-all", "--run-id", id)
	expect.Equal(t, elsewhere.read(elsewhere.report(0, "graph", "resume", id, "--execute").Result), "text of write_post")
}

func TestTurnLimitHoldsAtAPlainResume(t *testing.T) {
	sh := newShell(t, "SUPERSTEP_MODEL=rehearsal")
	sh.write("flow.yaml", oneNode("runner: {mode: plan, min_proposals: 1}"))
	id := sh.report(3, "graph", "run", "flow.yaml", "--task", "t", "--max-turns", "1").RunID
	sh.run(0, "approve", "accept-all", "--run-id", id)
	for range 2 {
		expect.Contains(t, sh.run(1, "graph", "resume", id, "--execute").stdout, "turn limit", "add --max-turns")
	}
	sh.run(0, "graph", "resume", id, "--execute", "--max-turns", "2")
}
