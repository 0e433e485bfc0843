package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/memory"
)

func TestTheTeamRemembersEachUserAndAsksBeforeItBooks(t *testing.T) {
	users := accounts{}
	first := users.add(server.User{ID: "first", Rights: travellerRights})
	second := users.add(server.User{ID: "second", Rights: travellerRights})
	manager := users.add(server.User{ID: "manager", Rights: managerRights})
	r, api, err := start(agenttest.New(scripted), checkpoint.NewMemory(), memory.New(), users)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Shutdown(context.Background()) //nolint:errcheck // It fails only if its context ends.

	for _, step := range []struct {
		key, thread, body string
		status            int
		want              string
	}{
		{"guess", "a", fmt.Sprintf(says, "Hello."), 401, ""},
		{first, "a", fmt.Sprintf(says, "I live in Oslo."), 200, "Noted."},
		{second, "b", fmt.Sprintf(says, "Get me home."), 200, "Where do you live?"},
		{first, "c", fmt.Sprintf(says, "Get me home."), 200, `"book_seat"`},
		{first, "c", accept, 403, ""},
		{manager, "c", accept, 200, "Booked a seat on R10."},
	} {
		req := httptest.NewRequestWithContext(t.Context(), "POST", "/threads/"+step.thread+"/runs/wait", strings.NewReader(step.body))
		req.Header.Set("X-Api-Key", step.key)
		got := httptest.NewRecorder()
		api.ServeHTTP(got, req)
		if got.Code != step.status || !strings.Contains(got.Body.String(), step.want) {
			t.Fatalf("%s: got %d %s, want %d and %q", step.body, got.Code, got.Body, step.status, step.want)
		}
	}
}
