package agenttest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
)

func ask(text string, more ...agent.Message) agent.Request {
	return agent.Request{Messages: append([]agent.Message{agent.UserMessage(text)}, more...)}
}

func TestRepliesDependOnlyOnTheRequest(t *testing.T) {
	script := agenttest.Calls(agenttest.Call("f", "{}"), agenttest.Call("f", "{}"))
	shared := agenttest.Script(script)
	replies := make([]agent.Reply, 8)
	var wg sync.WaitGroup
	for i := range replies {
		wg.Go(func() { replies[i], _ = shared.Generate(t.Context(), ask(fmt.Sprint(i))) })
	}
	wg.Wait()
	ids := map[string]bool{}
	for i, got := range replies {
		want, _ := agenttest.Script(script).Generate(t.Context(), ask(fmt.Sprint(i)))
		if diff := cmp.Diff(want, got); diff != "" || got.Stop != agent.StopToolCalls {
			t.Errorf("stop %s\n%s", got.Stop, diff)
		}
		for _, c := range got.Message.Calls {
			ids[c.ID] = true
		}
	}
	if len(ids) != 16 || len(shared.Requests()) != 8 {
		t.Errorf("got %d IDs and %d requests", len(ids), len(shared.Requests()))
	}
}

func TestOrphanedCallIsRejected(t *testing.T) {
	model := agenttest.Script(agenttest.Calls(agenttest.Call("f", "{}")), agenttest.Text("Done"))
	first, _ := model.Generate(t.Context(), ask("Go"))
	if _, err := model.Generate(t.Context(), ask("Go", first.Message, agent.UserMessage("Stop"))); !errors.Is(err, agent.ErrInvalidRequest) {
		t.Errorf("got %v", err)
	}
}

func TestRunningPastTheScript(t *testing.T) {
	if _, err := agenttest.Script().Generate(t.Context(), ask("Go")); err == nil || !strings.Contains(err.Error(), "needs reply 1") {
		t.Errorf("got %v", err)
	}
}

func TestTokenLimitTruncates(t *testing.T) {
	scripted := agenttest.Calls(agenttest.Call("f", "{}"))
	scripted.Message.Text = "世界世界"
	req := ask("Go")
	req.MaxTokens = 2
	got, err := agenttest.Script(scripted).Generate(t.Context(), req)
	if err != nil || !errors.Is(got.Err(), agent.ErrTruncated) || got.Message.Text != "世界" || got.Message.Calls != nil || got.Usage.OutputTokens != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTokensAreStreamedUntilCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var tokens []string
	req := ask("Go")
	req.OnToken = func(text string) error {
		if tokens = append(tokens, text); len(tokens) == 2 {
			cancel()
		}
		return nil
	}
	_, err := agenttest.Script(agenttest.Text("one two three")).Generate(ctx, req)
	if diff := cmp.Diff([]string{"one ", "two "}, tokens); diff != "" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v\n%s", err, diff)
	}
}

func TestScriptSkipsNothingAfterAnotherAgent(t *testing.T) {
	said := func(text string) agent.Message { return agent.Message{Role: agent.RoleAssistant, Text: text} }
	model, history := agenttest.Script(agenttest.Text("one"), agenttest.Text("two")), []agent.Message{}
	for _, want := range []string{"one", "two"} {
		history = append(history, said("from another"), agent.UserMessage("go on"))
		reply, err := model.Generate(t.Context(), ask("hi", history...))
		if err != nil || reply.Message.Text != want {
			t.Fatalf("got %q and %v, want %q", reply.Message.Text, err, want)
		}
		history = append(history, reply.Message, agent.UserMessage("go on"))
	}
}

func TestExchangesKeepTheirPlaceInATrimmedHistory(t *testing.T) {
	said := func(text string) agent.Message { return agent.Message{Role: agent.RoleAssistant, Text: text} }
	model := agenttest.Exchanges(map[string][]agent.Reply{
		"count": {agenttest.Text("one"), agenttest.Text("two"), agenttest.Text("three")},
		"":      {agenttest.Text("anything else")},
	})
	for want, req := range map[string]agent.Request{
		"one":           ask("count", said("one"), agent.UserMessage("count")),
		"two":           ask("count", said("one"), agent.UserMessage("go on")),
		"three":         ask("count", said("two")),
		"anything else": ask("summarize"),
	} {
		reply, err := model.Generate(t.Context(), req)
		if err != nil || reply.Message.Text != want {
			t.Errorf("got %q and %v, want %q", reply.Message.Text, err, want)
		}
	}
	if _, err := agenttest.Exchanges(nil).Generate(t.Context(), ask("count")); err == nil {
		t.Error("a message with no script got a reply")
	}
}

func TestRequestPastTheWindowOverflows(t *testing.T) {
	model := agenttest.Script(agenttest.Text("ok")).WithWindow(2)
	if _, err := model.Generate(t.Context(), ask("12345678")); err != nil {
		t.Error(err)
	}
	_, err := model.Generate(t.Context(), ask("123456789"))
	if overflow, _ := errors.AsType[*agent.OverflowError](err); overflow == nil || *overflow != (agent.OverflowError{Tokens: 3, Limit: 2}) {
		t.Errorf("got %v", err)
	}
}
