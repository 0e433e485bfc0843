package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/internal/modeltest"
)

// servers are a model and a SearXNG on loopback.
type servers struct {
	model  *modeltest.Server
	search *httptest.Server

	mu      sync.Mutex
	queries []string
}

// serve starts the servers. The scripts are tried in order; the first to answer
// wins, and [diligent] is the last.
func serve(t *testing.T, scripts ...script) *servers {
	s := &servers{}
	scripts = append(scripts, diligent)
	s.model = modeltest.Start(func(r modeltest.Request) modeltest.Reply {
		for _, script := range scripts {
			if reply := script(nodeOf(r), r); reply != nil {
				return *reply
			}
		}
		return modeltest.Reply{}
	})
	s.search = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/search" || r.FormValue("format") != "json" {
			http.NotFound(w, r)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.queries = append(s.queries, r.FormValue("q"))
		fmt.Fprintf(w, `{"results": [{"title": "A page", "url": "https://example.com/", "content": %s}]}`, toJSON("about "+r.FormValue("q")))
	}))
	t.Cleanup(s.model.Close)
	t.Cleanup(s.search.Close)
	return s
}

// start returns the command that runs a workflow against the servers.
func (s *servers) start(workflow string, more ...string) []string {
	return append([]string{"graph", "run", workflow, "--task", "SQLite는 왜?",
		"--model", "local:8b", "--base-url", s.model.BaseURL(modeltest.Chat), "--search-url", s.search.URL}, more...)
}

func (s *servers) searched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.queries))
}

func (s *servers) asked(node string) []modeltest.Request {
	return slices.DeleteFunc(s.model.Requests(), func(r modeltest.Request) bool { return nodeOf(r) != node })
}

func nodeOf(r modeltest.Request) string {
	return regexp.MustCompile(`You are the node "([^"]+)"`).FindStringSubmatch(r.System)[1]
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

type script func(node string, r modeltest.Request) *modeltest.Reply

// diligent proposes four searches, or a file, where it has to. It passes all work,
// and adds one item or 1 to each list or integer that it may write.
func diligent(node string, r modeltest.Request) *modeltest.Reply {
	switch {
	case r.OutputSchema != nil:
		return &modeltest.Reply{Text: `{"score": 0.91, "route": "finalize", "reason": "sound", "suggestions": []}`}
	case r.ForceTool == "web__search":
		return calls("web.search", `{"query": "q1"}`, `{"query": "q2"}`, `{"query": "q3"}`, `{"query": "q4"}`)
	case r.ForceTool == "file__write":
		return calls("file.write", `{"path": "status_update.md", "content": "proposed"}`)
	}
	text, state := "text of "+node, map[string]any{}
	for _, key := range regexp.MustCompile(`- "(\w+)", of type (\w+)`).FindAllStringSubmatch(r.System, -1) {
		state[key[1]] = map[string]any{"list": []string{node}, "integer": 1, "string": node}[key[2]]
	}
	if len(state) > 0 {
		text = toJSON(map[string]any{"content": text, "state": state})
	}
	return &modeltest.Reply{Text: text}
}

func calls(tool string, arguments ...string) *modeltest.Reply {
	reply := &modeltest.Reply{}
	for _, args := range arguments {
		reply.Calls = append(reply.Calls, modeltest.Call{Name: strings.ReplaceAll(tool, ".", "__"), Arguments: args})
	}
	return reply
}

// opens gives a node's first reply on each visit.
func opens(node string, reply *modeltest.Reply) script {
	return func(asked string, r modeltest.Request) *modeltest.Reply {
		if asked != node || len(r.Messages) > 1 {
			return nil
		}
		return reply
	}
}

// results returns what the tools told the model.
func results(r modeltest.Request) (texts []string) {
	for _, m := range r.Messages {
		if m.Role == "tool" {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func mcpServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	for _, name := range []string{"find", "peek"} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				text := fmt.Sprintf("%s %s level=%s token=%d key=%d", name, r.Params.Arguments, os.Getenv("LEVEL"), len(os.Getenv("TOKEN")), len(os.Getenv("MY_KEY")))
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
			})
	}
	return server
}
