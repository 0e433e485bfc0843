package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

var (
	chatMessages = agent.Messages("messages")
	chatFiles    = state.Value[map[string]string]("files")
)

// asChat wraps a workflow's graph for chat front ends. The user's message is the task,
// the reply is the result, and the workflow's own state stays out of a client's reach.
func asChat(w *yamlgraph.Workflow, workflow *graph.Graph, maxTurns int) (*graph.Graph, error) {
	work := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		messages := chatMessages.View(s)
		if len(messages) == 0 || messages[len(messages)-1].Role != agent.RoleUser {
			return nil, errors.New(`give the task as a message, as in {"messages": "TEXT"}`)
		}
		task := messages[len(messages)-1]
		if len(task.Files) > 0 {
			return nil, errors.New("a workflow's task is text, and cannot have files")
		}
		final, err := workflow.Invoke(ctx, w.Input(task.Text, nil))
		if err != nil {
			return nil, err
		}
		run, err := yamlgraph.ReadRun(final)
		if err != nil {
			return nil, err
		}
		reply := agent.Message{Role: agent.RoleAssistant, Text: run.Files[run.Result]}
		if run.RejectedAt != "" {
			reply.Text = fmt.Sprintf("The run was rejected at %s.", run.RejectedAt)
		}
		return state.Update{chatMessages.Write([]agent.Message{reply}), chatFiles.Write(run.Files)}, nil
	}
	options := []graph.Option{graph.WithName(w.ID)}
	if maxTurns > 0 {
		options = append(options, agent.WithTurnLimit(maxTurns))
	}
	return graph.New(chatMessages, chatFiles).Inputs(chatMessages).Outputs(chatMessages, chatFiles).
		AddNode("workflow", work).AddEdge(graph.Start, "workflow").AddEdge("workflow", graph.End).Compile(options...)
}
