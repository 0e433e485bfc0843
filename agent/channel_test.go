package agent_test

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestMessagesAppendReplaceAndRemove(t *testing.T) {
	m := func(id, text string) agent.Message { return agent.Message{ID: id, Role: agent.RoleUser, Text: text} }
	before := state.NewSnapshot(chat.Write([]agent.Message{m("", "hi"), m("", "hi"), m("a", "old"), m("b", "gone")}))
	after := before.Apply(state.Update{chat.Write([]agent.Message{
		m("c", "last"), m("a", "new"), agent.RemoveMessage("b"), agent.RemoveMessage("unknown"), agent.RemoveMessage("")})})
	equal(t, "after", []agent.Message{m("", "hi"), m("", "hi"), m("a", "new"), m("c", "last")}, chat.Get(after))
	equal(t, "before", "old", chat.Get(before)[2].Text)
}

func TestCheckpointsHoldOnlyTheNewMessages(t *testing.T) {
	model := agenttest.New(func(agent.Request) (agent.Reply, error) { return agenttest.Text(strings.Repeat("x", 100)), nil })
	thread := threadOf(t, agent.Agent{Model: model})
	var out state.Snapshot
	for range 50 {
		var err error
		out, err = thread.Invoke(t.Context(), says("more"))
		expect.NoError(t, err)
	}
	equal(t, "messages", 100, len(chat.Get(out)))
	expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Write([]agent.Message{agent.RemoveMessage(chat.Get(out)[1].ID)})}))
	for c, err := range thread.History(t.Context(), 0) {
		expect.NoError(t, err)
		if len(c.Changes) != 1 || len(c.Changes[0].Value) > 500 { // one message, with its stamp
			t.Fatalf("checkpoint %d holds %s", c.ID, c.Changes[0].Value)
		}
	}
}
