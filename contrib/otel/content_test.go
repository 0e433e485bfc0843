package otel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/contrib/otel"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

// confide makes a run that has a secret in every place where users' data can be.
func confide(t *testing.T, b *backend, content ...otel.Content) {
	a := agent.Agent{
		System: "secret_system", Tools: []*agent.Tool{echo("send")},
		Model: agenttest.Script(
			agenttest.Calls(agent.ToolCall{ID: "c1", Name: "send", Arguments: `{"text":"secret_proposal"}`}, agent.ToolCall{ID: "c2", Name: "secret_name", Arguments: "{"}),
			agenttest.Text("secret_reply")),
	}
	thread := compile(t, graph.New(note).
		AddNode("a", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			_, err := a.Run(ctx, "ask", s, []agent.Message{agent.UserMessage("secret_prompt")})
			return state.Update{note.Write("secret_state")}, err
		}).
		AddNode("b", fails(errors.New("secret_error"))).
		AddEdge(graph.Start, "a").AddEdge("a", "b").AddEdge("b", graph.End), b.option(content...)).Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	request := hitl.Requests(pause(t, err).Interrupts)[0]
	if _, err = thread.Resume(t.Context(), request.Edit(json.RawMessage(`{"text":"secret_edit"}`), "secret_person", "secret_reason")); err == nil {
		t.Fatal("node b did not fail")
	}
}

func secrets(text string) string {
	var found []string
	for _, match := range regexp.MustCompile(`secret_([a-z]+)`).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

func TestContentIsRecordedOnlyOnRequest(t *testing.T) {
	for _, c := range []struct {
		content []otel.Content
		want    string
	}{
		{nil, ""},
		{[]otel.Content{otel.Arguments}, "edit"},
		{[]otel.Content{otel.State}, "state"},
		{[]otel.Content{otel.ErrorTexts}, "error"},
		{[]otel.Content{otel.Decisions}, "person reason"},
		{[]otel.Content{otel.Prompts}, "edit name prompt proposal reply system"},
	} {
		b := newBackend(t)
		confide(t, b, c.content...)
		spans, err := json.Marshal(b.exporter.GetSpans())
		expect.NoError(t, err)
		expect.Equal(t, secrets(string(spans)), c.want)
		metrics, err := json.Marshal(b.metrics())
		expect.NoError(t, err)
		expect.Equal(t, secrets(string(metrics)), "")
	}
}

func TestFormOfContent(t *testing.T) {
	b := newBackend(t)
	confide(t, b, otel.Prompts, otel.Arguments, otel.State)
	first := attrs(b.span("chat scripted", "gen_ai.response.finish_reasons", "[tool_call]").Attributes)
	expect.Equal(t, first["gen_ai.system_instructions"], `[{"type":"text","content":"secret_system"}]`)
	expect.Equal(t, first["gen_ai.input.messages"], `[{"role":"user","parts":[{"type":"text","content":"secret_prompt"}]}]`)
	expect.Equal(t, first["gen_ai.output.messages"], `[{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"send","arguments":{"text":"secret_proposal"}},`+
		`{"type":"tool_call","id":"c2","name":"secret_name","arguments":"{"}],"finish_reason":"tool_call"}]`)
	second := attrs(b.span("chat scripted", "gen_ai.response.finish_reasons", "[stop]").Attributes)["gen_ai.input.messages"]
	if !strings.Contains(second, `{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"`) {
		t.Errorf("the tool's result is missing from %s", second)
	}
	b.span("execute_tool send", "gen_ai.tool.call.arguments", `{"text":"secret_edit"}`)
	b.span("node a", "superstep.update", `[{"channel":"note","value":"secret_state"}]`)
	b.span("invoke_workflow g", "superstep.state", `{"note":"secret_state"}`)
}

func TestLongConversationKeepsItsNewestMessages(t *testing.T) {
	var history []agent.Message
	for i := range 50 {
		history = append(history, agent.UserMessage(fmt.Sprint(i, strings.Repeat("語", 10_000))))
	}
	b := newBackend(t)
	_, err := compile(t, single(does(func(ctx context.Context) error {
		_, err := agent.Agent{Model: agenttest.Script(agenttest.Text("Yes."))}.Run(ctx, "ask", state.NewSnapshot(), history)
		return err
	})), b.option(otel.Prompts)).Invoke(t.Context(), nil)
	expect.NoError(t, err)
	var kept []struct{ Parts []struct{ Content string } }
	expect.NoError(t, json.Unmarshal([]byte(attrs(b.span("chat scripted", "superstep.messages.omitted", "47").Attributes)["gen_ai.input.messages"]), &kept))
	expect.Equal(t, len(kept), 3)
	expect.Equal(t, kept[2].Parts[0].Content, "49"+strings.Repeat("語", (16<<10-2)/3)+"…")
}

func TestErrorTextIsClippedAndValid(t *testing.T) {
	b := newBackend(t)
	_, _ = compile(t, single(fails(errors.New(strings.Repeat("a\xff", 1<<20)))), b.option(otel.ErrorTexts)).Invoke(t.Context(), nil)
	if text := b.span("node a").Status.Description; !utf8.ValidString(text) || len(text) > 48<<10 || !strings.HasSuffix(text, "…") {
		t.Errorf("the status has %d bytes, and starts %.20q", len(text), text)
	}
}

type touchy struct{}

func (touchy) MarshalJSON() ([]byte, error) { panic("boom") }

func TestStateWithoutJSONDoesNotFailTheRun(t *testing.T) {
	anything := state.Value[any]("anything")
	for _, value := range []any{make(chan int), touchy{}} {
		b := newBackend(t)
		g, err := graph.New(anything).AddEdge(graph.Start, "a").AddEdge("a", graph.End).
			AddNode("a", func(context.Context, state.Snapshot) (state.Update, error) {
				return state.Update{anything.Write(value)}, nil
			}).Compile(b.option(otel.State))
		expect.NoError(t, err)
		_, err = g.Invoke(t.Context(), nil)
		expect.NoError(t, err)
		b.wantTree("\ninvoke_workflow\n  node a\n")
	}
}
