package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent/agenttest"
)

func TestItStreamsRemembersAndAsks(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	path, served := filepath.Join(t.TempDir(), "chat.db"), make(chan error)
	go func() { served <- serve(ctx, listener, agenttest.New(scripted), path, "http://localhost:3000") }()
	defer func() {
		stop()
		if err := <-served; err != nil {
			t.Error(err)
		}
	}()

	for _, turn := range []struct{ thread, members, want string }{
		{"a", `"input":{"messages":"hello"}`, `"content":"script, "`},
		{"a", `"input":{"messages":"remember I like tea"}`, `"status":"success"`},
		{"b", `"input":{"messages":"recall tea"}`, "I like tea"},
		{"b", `"input":{"messages":"send hello"}`, "action_requests"},
		{"b", `"command":{"resume":{"decisions":[{"type":"approve"}]}}`, "The note was sent."},
	} {
		body := `{"assistant_id":"agent","if_not_exists":"create","stream_mode":["messages-tuple","updates"],` + turn.members + `}`
		resp, err := http.Post("http://"+listener.Addr().String()+"/threads/"+turn.thread+"/runs/stream", "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		stream, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || !strings.Contains(string(stream), turn.want) {
			t.Fatalf("%s gave %v, and no %s in:\n%s", turn.members, err, turn.want, stream)
		}
	}
}
