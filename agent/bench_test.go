package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

// BenchmarkTurn measures our overhead per model turn, with a model and a tool that
// do nothing. A visit is one run of the node on a thread in memory: either one
// answer, or nine turns that call a tool and then an answer.
func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{1, 10} {
		for _, length := range []int{10, 1000} {
			b.Run(fmt.Sprintf("turns=%d/history=%d", turns, length), func(b *testing.B) { benchmarkTurn(b, turns, length) })
		}
	}
}

func benchmarkTurn(b *testing.B, turns, length int) {
	history := make([]agent.Message, length)
	for i := range history {
		history[i] = agent.Message{ID: fmt.Sprint(i), Role: agent.RoleUser, Text: strings.Repeat("word ", 80)}
	}
	call, usage := asks("search a").Message, agent.Usage{InputTokens: 100, OutputTokens: 10}
	a := agent.Agent{
		Tools: tools(agent.NewTool("search", "", func(context.Context, query) (string, error) { return "found", nil }).Unattended()),
		Model: agent.ModelFunc(func(_ context.Context, req agent.Request) (agent.Reply, error) {
			if len(req.Messages) < length+2*(turns-1) {
				return agent.Reply{Message: call, Usage: usage}, nil
			}
			return agent.Reply{Message: agent.Message{Text: "done"}, Usage: usage}, nil
		}),
	}
	// The history keeps its length, since each visit's messages go elsewhere.
	latest, visits := state.Value[[]agent.Message]("latest"), 0
	g := compile(b, graph.New(chat, latest).AddNode("agent", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if visits++; visits == 1 {
			b.ResetTimer() // the input has been stored
		}
		result, err := a.Run(ctx, "chat", s, chat.Get(s))
		return state.Update{latest.Write(result.Messages)}, err
	}).AddEdge(graph.Start, "agent").AddConditionalEdges("agent", func(state.Snapshot) string {
		if visits < b.N {
			return "agent"
		}
		return graph.End
	}, "agent", graph.End), graph.WithStepLimit(b.N))
	b.ReportAllocs()
	_, err := g.Thread("t").Invoke(b.Context(), state.Update{chat.Write(history)})
	expect.NoError(b, err)
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*turns), "ns/turn")
}

// BenchmarkChat measures a whole exchange: Invoke with a user's message, one model
// turn, and the checkpoints. The history is cut back, untimed, every ten exchanges.
func BenchmarkChat(b *testing.B) {
	for _, length := range []int{10, 1000} {
		b.Run(fmt.Sprintf("history=%d", length), func(b *testing.B) {
			history := make([]agent.Message, length)
			for i := range history {
				history[i] = agent.Message{ID: fmt.Sprint(i), Role: agent.RoleUser, Text: strings.Repeat("word ", 80)}
			}
			thread := threadOf(b, agent.Agent{Model: agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) {
				return agent.Reply{Message: agent.Message{Text: "done"}}, nil
			})})
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%10 == 0 {
					b.StopTimer()
					_, err := thread.Invoke(b.Context(), state.Update{chat.Replace(history)})
					expect.NoError(b, err)
					b.StartTimer()
				}
				_, err := thread.Invoke(b.Context(), says("more"))
				expect.NoError(b, err)
			}
		})
	}
}
