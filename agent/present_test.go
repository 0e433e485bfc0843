package agent_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/state"
)

// The scripted model refuses what a provider would, so a run that ends has shown it a valid history.
func TestAnyHistoryCanBeAnswered(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		var history []agent.Message
		for i := range random.IntN(12) {
			m := agent.Message{ID: pick("", fmt.Sprint(i)), Role: agent.Role(pick("user", "assistant", "assistant", "tool", "tool", "system", "")), Text: pick("", " ", strings.Repeat("text ", 100))}
			for range random.IntN(3) {
				m.Calls = append(m.Calls, agent.ToolCall{ID: pick("", "a", "b"), Name: "f"})
			}
			for range random.IntN(3) {
				m.Results = append(m.Results, agent.ToolResult{CallID: pick("", "a", "b"), Text: pick("", strings.Repeat("result ", 100))})
			}
			history = append(history, m)
		}
		history = append(history, agent.UserMessage("go"))
		before := fmt.Sprint(history)
		model := always("ok")
		a := agent.Agent{Model: model, MaxResult: 100, Window: agent.Window{Tokens: 300 * random.IntN(3), Summarize: random.IntN(2) == 0}}
		_, err := graphtest.RunNode(t.Context(), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			_, err := a.Run(ctx, "k", s, history)
			return nil, err
		}, state.NewSnapshot())
		if err != nil || fmt.Sprint(history) != before {
			t.Fatalf("%v, for %s", err, before)
		}
		shown := lastRequest(model).Messages
		equal(t, "the last message", "go", shown[len(shown)-1].Text)
	}
}
