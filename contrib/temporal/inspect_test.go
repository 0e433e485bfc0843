package temporal_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/toy"
)

func TestInspectorsDecisionResumesTheThreadOnAWorker(t *testing.T) {
	t.Parallel()
	f, g := newRig(t).fleet(), probe{}.orders()
	worker := f.add()
	page, err := inspect.New(f.store, func(*http.Request) (inspect.User, error) { return inspect.User{Name: "clerk"}, nil },
		inspect.WithGraphs(g), inspect.WithResume(f.Resumer(g)), inspect.WithLogger(slog.New(slog.DiscardHandler)))
	f.ok(err)
	defer page.Close()
	call := func(method, route, body string) *httptest.ResponseRecorder {
		request := httptest.NewRequestWithContext(f.ctx, method, "http://localhost/api/"+route, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response := httptest.NewRecorder()
		page.ServeHTTP(response, request)
		return response
	}

	thread := f.start(g, "t", toy.Text.Write("x"))
	request := hitl.Requests(f.pauses(thread).Interrupts)[0]
	f.reaches(thread, unscheduled)
	if inbox := call("GET", "inbox", "").Body.String(); !strings.Contains(inbox, request.ID) {
		t.Fatalf("the inbox lacks the request: %s", inbox)
	}
	decision, err := json.Marshal(request.Accept("", "").Value)
	f.ok(err)
	body := `{"answers": [{"id": "` + request.ID + `", "value": ` + string(decision) + `}]}`
	if response := call("POST", "answer?thread=t", body); response.Code != http.StatusOK {
		t.Fatalf("status %d: %s", response.Code, response.Body)
	}
	f.equal(f.await(func(n note) bool { return n.What == "paid" }).Worker, worker)
	f.finishes(thread, "plan x", "left x", "right x", "middle x", `paid {"order":"x"}`, "report x")
	f.equal(call("POST", "answer?thread=t", body).Code, http.StatusConflict)
	audit, err := hitl.Audit(f.ctx, graph.Stored(f.store, "t"))
	f.ok(err)
	f.equal([]any{len(audit), audit[0].By}, []any{1, "clerk"})
}
