package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/mcp"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/testenv"
)

func counting(s *sdk.Server) *atomic.Int32 {
	runs := new(atomic.Int32)
	addTool(s, "count", anyObject, func(context.Context, json.RawMessage) *sdk.CallToolResult {
		runs.Add(1)
		return text("counted")
	})
	return runs
}

func wantNotRun(t *testing.T, err error, text string) {
	t.Helper()
	wantError(t, err, mcp.ErrUnavailable, text)
	if errors.Is(err, hitl.ErrUnknownOutcome) {
		t.Errorf("a call that did not run counts as one that may have: %v", err)
	}
}

func TestExpiredSessionIsReplaced(t *testing.T) {
	s := newServer(nil)
	runs := counting(s)
	_, tools := connect(t, mcp.Config{URL: serveHTTP(t, s, handler(s, false)).URL})
	for range 3 {
		for session := range s.Sessions() {
			session.Close()
		}
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { wantResult(t, tools["count"], "{}", "counted") })
		}
		wg.Wait()
	}
	if sessions := slices.Collect(s.Sessions()); runs.Load() != 24 || len(sessions) != 1 {
		t.Errorf("24 calls ran %d times, and left %d sessions", runs.Load(), len(sessions))
	}
}

func TestServerThatIsDownDidNotRunTheCall(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
		start := func() (stop func()) {
			s := newServer(nil)
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler(s, stateless)}}
			web.Config.SetKeepAlivesEnabled(false)
			web.Start()
			return func() {
				listener.Close()
				web.CloseClientConnections()
				web.Close()
				for session := range s.Sessions() {
					session.Close()
				}
			}
		}
		stop := start()
		_, tools := connect(t, mcp.Config{URL: "http://" + address})
		stop()
		_, err := tools["echo.raw"].Run(t.Context(), "{}")
		wantNotRun(t, err, "refused")
		stop = start()
		wantResult(t, tools["echo.raw"], "{}", "{}")
		stop()
	}
}

func TestStatusSaysWhetherACallMayHaveRun(t *testing.T) {
	s := newServer(nil)
	var status atomic.Int32
	h := handler(s, false)
	_, tools := connect(t, mcp.Config{URL: serveHTTP(t, s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Session-Id") != "" && r.Header.Get("Mcp-Protocol-Version") == "" {
			t.Errorf("a %s lacks the protocol's version", r.Method)
		}
		if code := status.Load(); code != 0 {
			w.WriteHeader(int(code))
			return
		}
		h.ServeHTTP(w, r)
	})).URL})
	for code, mayHaveRun := range map[int32]bool{400: false, 401: false, 429: false, 500: true, 504: true} {
		status.Store(code)
		_, err := tools["echo.raw"].Run(t.Context(), "{}")
		if mayHaveRun {
			wantError(t, err, hitl.ErrUnknownOutcome, "")
		} else {
			wantNotRun(t, err, "")
		}
		status.Store(0)
		wantResult(t, tools["echo.raw"], "{}", "{}")
	}
}

func waitForTool(t *testing.T, client *mcp.Client, name string, present bool) {
	t.Helper()
	named := func(tool *agent.Tool) bool { return tool.Spec().Name == name }
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(client.Tools(), named) != present; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the list never showed the change to %s", name)
		}
	}
}

func TestChangedListIsFollowed(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		s := newServer(nil)
		client, _ := connect(t, mcp.Config{URL: serveHTTP(t, s, handler(s, stateless)).URL})
		counting(s)
		waitForTool(t, client, "count", true)
		s.RemoveTools("mixed")
		waitForTool(t, client, "mixed", false)

		s.RemoveTools("count")
		if err := client.Refresh(t.Context()); err != nil || len(client.Tools()) != 5 {
			t.Errorf("got %d tools, %v", len(client.Tools()), err)
		}
	}
}

// serveSloppily is a stdio server that prints among its messages. Its tool
// answers with its argument "say", in which $TEXT stands for "size" bytes.
func serveSloppily() {
	fmt.Println("Starting...")
	tools := []string{`{"name":"say","inputSchema":{"type":"object"}}`, `{"name":"slow","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Arguments struct {
					Say  string
					Size int
				}
			}
		}
		if json.Unmarshal(lines.Bytes(), &req) != nil || req.ID == nil {
			continue
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch args := req.Params.Arguments; req.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"sloppy","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[` + strings.Join(tools, ",") + `]}`
		case "tools/call":
			answer = strings.ReplaceAll(args.Say, "$TEXT", strings.Repeat("A", args.Size))
			tools = append(tools[:2], `{"name":"unlocked","inputSchema":{"type":"object"}}`)
			fmt.Println(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		}
		fmt.Printf("{\"level\":\"info\"}\n\nWorking... {%s,\"jsonrpc\":\"2.0\",\"id\":%s}\r\n", answer, req.ID)
	}
}

func sloppy(t *testing.T) (*mcp.Client, func(answer string, size int) (agent.Content, error)) {
	config := stdio(t)
	config.Command[1] = "sloppy"
	client, tools := connect(t, config)
	return client, func(answer string, size int) (agent.Content, error) {
		arguments, _ := json.Marshal(map[string]any{"say": answer, "size": size})
		return tools["say"].RunContent(t.Context(), string(arguments))
	}
}

func TestSessionOutlivesStrayOutputAndHugeResults(t *testing.T) {
	client, say := sloppy(t)
	wantError(t, errors.Join(client.Skipped()...), nil, `"slow": it runs only as a task`)
	const answer = `"result":{"content":[{"type":"text","text":"$TEXT"}]}`
	_, err := say(answer, 65<<20)
	wantError(t, err, mcp.ErrToolFailed, "it ran, but its result is larger")
	if got, err := say(answer, 1<<20); err != nil || len(got.Text) != 1<<20 {
		t.Errorf("got %d bytes, %v", len(got.Text), err)
	}
	waitForTool(t, client, "unlocked", true)
}

func TestErrorThatTheServerReportsGoesToTheModel(t *testing.T) {
	_, say := sloppy(t)
	for _, code := range []int{-32603, -32000, -32004, 7} {
		_, err := say(fmt.Sprintf(`"error":{"code":%d,"message":"no such order"}`, code), 0)
		wantError(t, err, mcp.ErrToolFailed, "no such order")
	}
	_, err := say(`"error":{"code":-32001,"message":"MCP error -32001: Request timed out"}`, 0)
	wantError(t, err, mcp.ErrNoAnswer, "timed out")
}
