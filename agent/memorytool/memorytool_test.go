package memorytool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/memory"
)

type user struct {
	t                    *testing.T
	save, recall, forget *agent.Tool
}

func newUser(t *testing.T, store *memory.Store, namespace ...string) user {
	tools := memorytool.Tools(memorytool.In(memory.Of[memorytool.Fact](store, namespace...)))
	return user{t, tools[0], tools[1], tools[2]}
}

func (u user) call(tool *agent.Tool, format string, args ...any) string {
	u.t.Helper()
	text, err := tool.Run(u.t.Context(), fmt.Sprintf(format, args...))
	if err != nil {
		u.t.Fatal(err)
	}
	return text
}

func (u user) refused(tool *agent.Tool, want, format string, args ...any) {
	u.t.Helper()
	_, err := tool.Run(u.t.Context(), fmt.Sprintf(format, args...))
	if err == nil || !strings.Contains(err.Error(), want) {
		u.t.Errorf("%s returned %v; want an error with %q", tool.Spec().Name, err, want)
	}
}

func (u user) knows(query string) (facts []struct{ ID, Text string }) {
	u.t.Helper()
	err := json.Unmarshal([]byte(u.call(u.recall, `{"query": %q}`, query)), &facts)
	if err != nil {
		u.t.Fatal(err)
	}
	return facts
}

func TestSaveCorrectAndForget(t *testing.T) {
	ann := newUser(t, memory.New(), "ann")
	for i := range 12 {
		ann.call(ann.save, `{"text": "Fact %d."}`, i)
	}
	saved := ann.call(ann.save, `{"text": "Lives in Oslo."}`)
	facts := ann.knows("where she lives")
	if len(facts) != 10 || facts[0].Text != "Lives in Oslo." || !strings.Contains(saved, facts[0].ID) {
		t.Fatalf("after %q, she recalls %v", saved, facts)
	}
	id := facts[0].ID
	ann.call(ann.save, `{"text": "Lives in Bergen.", "id": %q}`, id)
	facts = ann.knows("lives")
	if facts[0].Text != "Lives in Bergen." || strings.Contains(facts[1].Text, "Lives") {
		t.Errorf("after a correction, she recalls %v", facts)
	}
	ann.call(ann.forget, `{"id": %q}`, id)
	ann.refused(ann.forget, "no fact has that id", `{"id": %q}`, id)
	ann.refused(ann.save, "give one fact", `{"text": " "}`)
	ann.refused(ann.save, "give one fact", `{"text": %q}`, strings.Repeat("x", 4001))
}

func TestToolsStayInTheirNamespace(t *testing.T) {
	store := memory.New()
	ann := newUser(t, store, "users", "ann")
	ann.call(ann.save, `{"text": "Lives in Oslo."}`)
	id := ann.knows("")[0].ID
	for _, other := range []user{newUser(t, store, "users", "an"), newUser(t, store, "users")} {
		for _, guess := range []string{id, "ann/" + id, "../ann/" + id, "ann." + id} {
			other.refused(other.forget, "no fact has that id", `{"id": %q}`, guess)
			other.refused(other.save, "no fact has that id", `{"text": "x", "id": %q}`, guess)
		}
		if len(other.knows("Oslo")) != 0 {
			t.Error("another namespace recalls her fact")
		}
	}
	nobody := newUser(t, store, "users", "")
	nobody.refused(nobody.recall, "empty", `{"query": "Oslo"}`)

	signedOut := errors.New("signed out")
	tools := memorytool.Tools(func(context.Context) (memory.Collection[memorytool.Fact], error) {
		return memory.Collection[memorytool.Fact]{}, signedOut
	})
	ann.refused(tools[0], "signed out", `{"text": "x"}`)
}
