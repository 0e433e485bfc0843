package agent_test

import (
	"context"
	"errors"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

type noted struct {
	Note string `json:"note"`
}

// askForNote returns the typed answer that model gives. The note "vague" fails its check.
func askForNote(t *testing.T, model agent.Model) (note string) {
	t.Helper()
	output := agent.NewOutput(func(n noted) error {
		if n.Note == "vague" {
			return errors.New("look it up")
		}
		return nil
	})
	_, err := compile(t, lone(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		value, _, err := output.Run(ctx, agent.Agent{Model: model}, "note", s, prompt("go"))
		if err == nil {
			note = value.Note
		}
		return nil, err
	})).Invoke(t.Context(), nil)
	expect.NoError(t, err)
	return note
}

func TestTypedAnswerMayFollowAThinkBlock(t *testing.T) {
	for text, want := range map[string]string{
		"<think>\n\n</think>\n\n{\"note\":\"a\"}":                     "a",
		"<think>{\"note\":\"x\"}</think>```json\n{\"note\":\"b\"}```": "b",
		"Hm.\n</think>\n{\"note\":\"c\"}":                             "c",
		`{"note":"</think>"}`:                                         "</think>",
	} {
		equal(t, text, want, askForNote(t, agenttest.Script(agenttest.Text(text))))
	}
}

func TestSchemaIsInsistedOnOnlyAfterItWasMissed(t *testing.T) {
	model := agenttest.Script(agenttest.Text(`{"note":"vague"}`), agenttest.Text("Prose."), agenttest.Text(`{"note":"a"}`))
	askForNote(t, model)
	var insisted []bool
	for _, req := range model.Requests() {
		insisted = append(insisted, req.AnswerNow)
	}
	equal(t, "AnswerNow", []bool{false, false, true}, insisted)
}
