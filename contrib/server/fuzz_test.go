package server_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
)

// FuzzRequests sends any body to any route, on a thread that waits for an approval. The
// answer must be JSON or a stream, the server never to blame, and the thread still usable.
//
// The first "go test -fuzz" prints nothing for minutes, while it instruments every dependency.
func FuzzRequests(f *testing.F) {
	routes := server.Routes()
	for i, pattern := range routes {
		f.Add(uint8(i), strings.ReplaceAll(accesses[pattern].body, "counter", "approval"))
	}
	for _, members := range []string{
		approve, `"command":{"resume":{"decisions":[{"type":"edit","edited_action":{"args":7}}]}}`,
		`"input":{"messages":[["user",[{"type":"file","data":"AA==","mime_type":"a/b"}]],"\u0000",{"role":"tool"}]}`,
		`"command":{"resume":{"decisions":[{"type":"reject"}]},"update":[["messages",{"type":"remove","id":"m"}]]},"multitask_strategy":"rollback"`,
		`"input":{"messages":""},"checkpoint":{"checkpoint_id":""},"interrupt_after":"*","config":{"configurable":{},"recursion_limit":1}`,
	} {
		f.Add(uint8(slices.Index(routes, "POST /threads/{thread}/runs/stream")), runBody("approval", members))
	}
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		h, err := server.New(startRunner(t, checkpoint.NewMemory()), byKey, server.WithMemory(memory.New()))
		expect.NoError(t, err)
		send := func(route, body string, patience time.Duration) (answer *httptest.ResponseRecorder, late bool) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			method, path, _ := strings.Cut(route, " ")
			req := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
			req.Header.Set("X-Api-Key", client{}.as("ann", own).key)
			answer = httptest.NewRecorder()
			h.ServeHTTP(answer, req)
			return answer, ctx.Err() != nil
		}
		propose := func() {
			answer, _ := send("POST /threads/t/runs/wait", runBody("approval", `"input":{"messages":"bob"},"multitask_strategy":"interrupt"`), time.Minute)
			if !strings.Contains(answer.Body.String(), "action_requests") {
				t.Fatalf("the thread answers input with %d %s", answer.Code, answer.Body)
			}
		}
		propose()
		names := strings.NewReplacer("{thread}", "t", "{assistant}", "chat", "{", "", "}", "")
		answer, late := send(names.Replace(routes[int(route)%len(routes)]), body, 200*time.Millisecond)
		isJSON := answer.Header().Get("Content-Type") == "application/json"
		if answer.Code >= 500 && !late || isJSON && !json.Valid(answer.Body.Bytes()) {
			t.Fatalf("status %d: %s", answer.Code, answer.Body)
		}
		propose()
	})
}
