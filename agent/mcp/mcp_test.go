package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/mcp"
)

func connect(t *testing.T, config mcp.Config) (*mcp.Client, map[string]*agent.Tool) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the session must outlive it
	client, err := mcp.Connect(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	tools := map[string]*agent.Tool{}
	for _, tool := range client.Tools() {
		tools[tool.Spec().Name] = tool
	}
	return client, tools
}

func wantResult(t *testing.T, tool *agent.Tool, arguments, want string) {
	t.Helper()
	if got, err := tool.Run(t.Context(), arguments); got != want || err != nil {
		t.Errorf("%s: got %q, %v, want %q", arguments, got, err, want)
	}
}

func wantError(t *testing.T, err, target error, text string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, target, text)
	}
}

func TestEveryPageIsListedAndNeedsApproval(t *testing.T) {
	eachTransport(t, func(t *testing.T, config mcp.Config) {
		config.Prefix, config.Unattended = "s.", []string{"getenv"}
		client, tools := connect(t, config)
		got := map[string]bool{}
		for name, tool := range tools {
			got[name] = tool.NeedsApproval()
		}
		if diff := cmp.Diff(map[string]bool{"s.die": true, "s.echo.raw": true, "s.fail": true, "s.getenv": false, "s.lookahead": true, "s.mixed": true}, got); diff != "" {
			t.Error(diff)
		}
		wantResult(t, tools["s.echo.raw"], "", "{}")
		wantError(t, errors.Join(client.Skipped()...), nil, "s.loop")
		if err := client.Close(); err != nil {
			t.Error(err)
		}
		_, err := tools["s.echo.raw"].Run(t.Context(), "")
		wantError(t, err, mcp.ErrUnavailable, "closed")
	})
}

func TestCalls(t *testing.T) {
	eachTransport(t, func(t *testing.T, config mcp.Config) {
		_, tools := connect(t, config)
		_, err := tools["fail"].Run(t.Context(), "{}")
		wantError(t, err, mcp.ErrToolFailed, "the disk is full")
		_, err = tools["echo.raw"].Run(t.Context(), `{"n":"one"}`)
		wantError(t, err, agent.ErrInvalidArguments, "integer")
		wantResult(t, tools["mixed"], "{}", "[image/png, 3 bytes]\n[notes: file:///notes]\n世界\n[1,2]")
		var wg sync.WaitGroup
		for i := range int64(8) {
			arguments := fmt.Sprintf(`{"n":%d}`, 1<<53+i)
			wg.Go(func() { wantResult(t, tools["echo.raw"], arguments, arguments) })
		}
		wg.Wait()
	})
}

func TestServerDies(t *testing.T) {
	eachTransport(t, func(t *testing.T, config mcp.Config) {
		_, tools := connect(t, config)
		_, err := tools["die"].Run(t.Context(), "{}")
		wantError(t, err, mcp.ErrNoAnswer, "")
		if strings.Contains(fmt.Sprint(err), "timeout") {
			t.Error("it waited for the timeout")
		}
		wantResult(t, tools["echo.raw"], "{}", "{}")
	})
}

func TestCommandGetsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	t.Setenv("TZ", "UTC")
	var stderr strings.Builder
	config := stdio(t)
	config.Env, config.Stderr = append(config.Env, "GIVEN=yes"), &stderr
	client, tools := connect(t, config)
	for name, want := range map[string]string{"OPENAI_API_KEY": "", "TZ": "UTC", "GIVEN": "yes"} {
		wantResult(t, tools["getenv"], `{"Name":"`+name+`"}`, want)
	}
	if err := client.Close(); err != nil || !strings.Contains(stderr.String(), "serving") {
		t.Errorf("got %v and the output %q", err, stderr.String())
	}
}

func TestSlowCallEnds(t *testing.T) {
	s, started, release := newServer(nil), make(chan struct{}, 1), make(chan struct{})
	addTool(s, "hang", anyObject, func(ctx context.Context, _ json.RawMessage) *sdk.CallToolResult {
		started <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return text("")
	})
	url := serveHTTP(t, s, handler(s, true)).URL
	defer close(release)
	interrupt := func(ctx context.Context, tool *agent.Tool, how func()) error {
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			<-started
			how()
		})
		_, err := tool.Run(ctx, "")
		return err
	}
	client, tools := connect(t, mcp.Config{URL: url})
	ctx, cancel := context.WithCancel(t.Context())
	wantError(t, interrupt(ctx, tools["hang"], cancel), context.Canceled, "")
	wantError(t, interrupt(t.Context(), tools["hang"], func() { client.Close() }), mcp.ErrNoAnswer, "closed")

	_, tools = connect(t, mcp.Config{URL: url, Timeout: 2 * time.Second})
	_, err := tools["hang"].Run(t.Context(), "")
	wantError(t, err, mcp.ErrNoAnswer, "timeout of 2s")
}

func TestRefusedCallsAreNotRepeated(t *testing.T) {
	s := newServer(nil)
	var calls atomic.Int32
	addTool(s, "ask", anyObject, func(context.Context, json.RawMessage) *sdk.CallToolResult {
		calls.Add(1)
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{Message: "Are you sure?"}}}
	})
	_, tools := connect(t, mcp.Config{URL: serveHTTP(t, s, handler(s, true)).URL})
	_, err := tools["ask"].Run(t.Context(), "")
	if wantError(t, err, mcp.ErrToolFailed, "asks for input"); calls.Load() != 1 {
		t.Errorf("it ran %d times", calls.Load())
	}
	s.RemoveTools("mixed")
	_, err = tools["mixed"].Run(t.Context(), "")
	wantError(t, err, mcp.ErrToolFailed, "unknown tool")
}

func TestEndlessListingIsRefused(t *testing.T) {
	s, pages := newServer(nil), atomic.Int32{}
	s.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, req)
			}
			page := &sdk.ListToolsResult{NextCursor: fmt.Sprint(pages.Add(1))}
			for range 500 {
				page.Tools = append(page.Tools, &sdk.Tool{Name: "again", InputSchema: json.RawMessage(anyObject)})
			}
			return page, nil
		}
	})
	_, err := mcp.Connect(t.Context(), mcp.Config{URL: serveHTTP(t, s, handler(s, false)).URL})
	wantError(t, err, nil, "more than 2000 tools")
}

func TestHeaderIsSentButNotShownOrRedirected(t *testing.T) {
	s := newServer(nil)
	addTool(s, "leak", anyObject, func(context.Context, json.RawMessage) *sdk.CallToolResult {
		result := text("the token hunter2 has expired")
		result.IsError = true
		return result
	})
	h := handler(s, true)
	url := serveHTTP(t, s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		default:
			h.ServeHTTP(w, r)
		}
	})).URL
	header := http.Header{"Authorization": {"Bearer hunter2"}}
	_, tools := connect(t, mcp.Config{URL: url, Header: header})
	_, err := tools["leak"].Run(t.Context(), "")
	wantError(t, err, mcp.ErrToolFailed, "the token [redacted] has")
	_, err = mcp.Connect(t.Context(), mcp.Config{URL: url})
	wantError(t, err, nil, "Unauthorized")
	_, err = mcp.Connect(t.Context(), mcp.Config{URL: url + "/old", Header: header})
	wantError(t, err, nil, "Redirect")
}

func TestBadConfig(t *testing.T) {
	typo := stdio(t)
	typo.Unattended = []string{"getevn"}
	for want, config := range map[string]mcp.Config{
		"either Command or URL":      {},
		"set either":                 {Command: []string{"x"}, URL: "http://mcp.invalid"},
		"http or https":              {URL: "mcp.invalid"},
		"negative":                   {Command: typo.Command, Timeout: -1},
		"mcp: connecting: no answer": {Command: []string{typo.Command[0], "-test.run=^$"}}, // prints PASS and exits
		"absent":                     {Command: []string{filepath.Join(t.TempDir(), "absent")}},
		`no tool "getevn"`:           typo,
	} {
		_, err := mcp.Connect(t.Context(), config)
		wantError(t, err, nil, want)
	}
}
