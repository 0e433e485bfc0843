package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/agent/mcp"
)

// With the argument "serve", the test binary is the stdio server.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		fmt.Fprintln(os.Stderr, "serving")
		if err := newServer(func() { os.Exit(3) }).Run(context.Background(), &sdk.StdioTransport{}); err != nil {
			log.Print(err)
		}
		return
	}
	if len(os.Args) == 2 && os.Args[1] == "sloppy" {
		serveSloppily()
		return
	}
	goleak.VerifyTestMain(m)
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

func addTool(s *sdk.Server, name, schema string, run func(context.Context, json.RawMessage) *sdk.CallToolResult) {
	tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
	s.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return run(ctx, req.Params.Arguments), nil
	})
}

const anyObject = `{"type":"object"}`

// newServer returns a server that lists two tools to a page.
func newServer(die func()) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
	addTool(s, "echo.raw", `{"type":"object","properties":{"n":{"type":"integer"}}}`, func(_ context.Context, args json.RawMessage) *sdk.CallToolResult {
		return text(string(args))
	})
	addTool(s, "lookahead", `{"type":"object","properties":{"a":{"pattern":"(?=x)"}}}`, nil)
	addTool(s, "loop", `{"type":"object","$ref":"#"}`, nil)
	addTool(s, "die", anyObject, func(context.Context, json.RawMessage) *sdk.CallToolResult {
		die()
		return text("too late")
	})
	addTool(s, "mixed", anyObject, func(context.Context, json.RawMessage) *sdk.CallToolResult {
		return &sdk.CallToolResult{StructuredContent: []int{1, 2}, Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte{1, 2, 3}},
			&sdk.ResourceLink{Name: "notes", URI: "file:///notes"},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "file:///a", Text: "世界"}},
		}}
	})
	sdk.AddTool(s, &sdk.Tool{Name: "fail"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return nil, nil, errors.New("the disk is full")
	})
	sdk.AddTool(s, &sdk.Tool{Name: "getenv"}, func(_ context.Context, _ *sdk.CallToolRequest, args struct{ Name string }) (*sdk.CallToolResult, any, error) {
		return text(os.Getenv(args.Name)), nil, nil
	})
	return s
}

func handler(s *sdk.Server, stateless bool) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

func serveHTTP(t *testing.T, s *sdk.Server, h http.Handler) *httptest.Server {
	web := httptest.NewServer(h)
	t.Cleanup(func() {
		web.Close()
		for session := range s.Sessions() {
			session.Close()
		}
	})
	return web
}

func stdio(t *testing.T) mcp.Config {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return mcp.Config{Command: []string{self, "serve"}, Env: []string{"GORACE=atexit_sleep_ms=0"}}
}

func eachTransport(t *testing.T, test func(*testing.T, mcp.Config)) {
	t.Run("stdio", func(t *testing.T) { test(t, stdio(t)) })
	for name, stateless := range map[string]bool{"http": false, "stateless http": true} {
		t.Run(name, func(t *testing.T) {
			var dead atomic.Bool
			var web *httptest.Server
			s := newServer(func() {
				if dead.Swap(true) {
					t.Error("the call was repeated")
				}
				web.CloseClientConnections()
			})
			web = serveHTTP(t, s, handler(s, stateless))
			// Or the next call could be sent on an idle connection that is just being cut.
			web.Config.SetKeepAlivesEnabled(false)
			test(t, mcp.Config{URL: web.URL})
		})
	}
}
