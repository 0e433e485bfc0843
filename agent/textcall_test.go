package agent_test

import (
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/internal/expect"
)

func TestCallWrittenAsTextIsSentBackAndNeverRun(t *testing.T) {
	const call = `{"name": "web__search", "arguments": {"query": "text"}}`
	for _, text := range []string{
		call,
		call + "\n" + call,
		"```json\n[" + call + "]\n```",
		`{"type":"function","function":{"name":"web.search","parameters":{}}}`,
		"Let me look.\n<tool_call>\n" + call + "\n</tool_call>",
		"<function=web__search>\n<parameter=query>text</parameter></function>",
		`[TOOL_CALLS]web__search[ARGS]{"query":"text"}`,
		`<|python_tag|>{"name":"web__search","parameters":{"query":"te`,
	} {
		var d desk
		search := d.tool("web.search").Unattended()
		model := agenttest.Script(agenttest.Text(text), asks("web.search real"), agenttest.Text("done"))
		out, err := threadOf(t, agent.Agent{Model: model, Tools: tools(search)}).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		holds(t, outline(chat.Get(out)), "go", text, "as text, so nothing ran", "web.search", "found real", "done")

		_, err = threadOf(t, agent.Agent{Model: always(text), Tools: tools(search)}).Invoke(t.Context(), says("go"))
		fails(t, err, agent.ErrBadOutput, "the server parses")
		d.ran(t, "web.search real")
	}
}

func TestAnswerThatOnlyResemblesACallStands(t *testing.T) {
	for _, text := range []string{
		`{"name": "search", "kind": "a noun"}`,
		`{"name": "another_tool", "arguments": {}}`,
		"Qwen writes `<tool_call>` before a search.",
		"It looks like this:\n```\n<tool_call>{\"name\": \"search\", \"arguments\": {}}</tool_call>\n```",
		"I will search no more.",
	} {
		out, err := threadOf(t, agent.Agent{Model: always(text), Tools: tools(returning("x"))}).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "chat", []string{"user: go", "assistant: " + text}, outline(chat.Get(out)))
	}
}
