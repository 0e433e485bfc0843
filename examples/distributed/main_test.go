package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/internal/temporaltest"
)

func TestCommands(t *testing.T) {
	t.Setenv("TEMPORAL_ADDRESS", temporaltest.New(t).Address(t))
	t.Setenv("DATABASE_URL", pgtest.New(t).DSN(t))
	ctx, stop := context.WithCancel(t.Context())
	worked := make(chan error)
	go func() {
		err := run(ctx, io.Discard, []string{"worker"})
		stop()
		worked <- err
	}()
	defer func() {
		stop()
		if err := <-worked; err != nil {
			t.Error(err)
		}
	}()

	const waiting = `waiting for approval; findings: ["the parcel came back" "the account is in good standing"]`
	for _, step := range [][2]string{
		{"start 42", waiting},
		{"status 42", "paused"},
		{"approve 42", `refunded {"order":"42"}`},
		{"start 42", `refunded {"order":"42"}`},
		{"start 43", waiting},
		{"cancel 43", "cancelled"},
		{"resume 43", waiting},
		{"reject 43", "not refunded: rejected"},
		{"start 44", waiting},
	} {
		var out strings.Builder
		if err := run(ctx, &out, strings.Fields(step[0])); err != nil || out.String() != step[1]+"\n" {
			t.Fatalf("%s: got %q, %v; want %q", step[0], out.String(), err, step[1])
		}
	}
	approveOnThePage(ctx, t, "44")
	if err := run(ctx, io.Discard, []string{"start"}); err == nil || err.Error() != usage {
		t.Errorf("a start with no order gave %v", err)
	}
}

// approveOnThePage accepts an order's refund through the inspect command's API, and
// waits for a worker to pay it.
func approveOnThePage(ctx context.Context, t *testing.T, id string) {
	ctx, stop := context.WithCancel(ctx)
	printed, out := io.Pipe()
	served := make(chan error, 1)
	go func() {
		defer out.Close()
		served <- run(ctx, out, []string{"inspect"})
	}()
	defer func() {
		stop()
		if err := <-served; err != nil {
			t.Error(err)
		}
	}()
	var address string
	if _, err := fmt.Fscanln(printed, &address); err != nil {
		t.Fatal(err)
	}
	call := func(method, route, body string) (s graph.Summary) {
		request, _ := http.NewRequestWithContext(ctx, method, address+"api/"+route+"?thread="+id, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if err := json.NewDecoder(response.Body).Decode(&s); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: status %d, %v", route, response.StatusCode, err)
		}
		return s
	}
	asked := call("GET", "thread", "").Interrupts[0]
	call("POST", "answer", fmt.Sprintf(`{"answers":[{"id":%q,"value":{"action":"accept"}}]}`, asked.ID))
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		switch s := call("GET", "thread", ""); s.Status {
		case checkpoint.Done:
			return
		case checkpoint.Failed:
			t.Fatalf("the order is %s: %s", s.Status, s.Error)
		}
	}
}
