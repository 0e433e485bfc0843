package server_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/contrib/server/testdata/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestAUsersEventIsStreamedWhateverItsPackageIsCalled(t *testing.T) {
	report := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, agent.Progress{Percent: 50})
		return nil, nil
	}
	ann := newSite(t, chain(t, "g", []graph.NodeFunc{report})).as("ann", own)
	readUntil(t, ann.watch("POST /runs/stream", runBody("g", `"input":{},"stream_mode":"custom"`)), `data: {"Percent":50}`)
}

func TestRejoiningAfterTokensAreGoneRepeatsNoText(t *testing.T) {
	store := checkpoint.NewMemory()
	first := startRunner(t, store)
	stream := serve(t, first).as("ann", own).ok("POST /threads/t/runs/stream", runBody("chat", `"input":{"messages":"hi"},"stream_mode":"messages-tuple"`))
	expect.NoError(t, first.Shutdown(t.Context()))
	firstToken := strings.Split(stream, "\n\n")[1]
	_, id, _ := strings.Cut(firstToken, "\nid: ")

	ann := serve(t, startRunner(t, store)).as("ann", own)
	run := at(t, ann.ok("GET /threads/t/runs", ""), "0.run_id")
	rest := ann.want(200, "GET /threads/t/runs/"+run+"/stream", "", "Last-Event-ID", id)
	same(t, "the two streams", tokensIn(t, firstToken+"\n\n"+rest), "You <start>You said: hi")
}

func TestAStreamIsWholeBehindAMiddlewareThatCannotFlush(t *testing.T) {
	var logged strings.Builder
	h, err := server.New(startRunner(t, checkpoint.NewMemory()), byKey, server.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
	expect.NoError(t, err)
	wrapped := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(struct{ http.ResponseWriter }{w}, r) })
	ann := client{tb: t, base: "http://site", transport: direct{wrapped}}.as("ann", own)
	readUntil(t, ann.watch("POST /runs/stream", runBody("slow", `"input":{"ms":10}`)), `"status":"success"`)
	if strings.Count(logged.String(), "Unwrap") != 1 {
		t.Errorf("the log should give the cure once, and is:\n%s", &logged)
	}
}
