package runs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

var (
	chatMessages = agent.Messages("messages")
	chatFiles    = state.Value[map[string]string]("files")
)

const (
	// chatPrefix starts the name of a chat's graph, so that a server, which takes up the
	// threads of its graphs, leaves the plain runs of the same workflow alone.
	chatPrefix = "chat+"
	chatNode   = "workflow"
)

// chatName is escaped because a cron's thread, and so its folder, is named after its graph.
func chatName(workflowID string) string { return chatPrefix + url.QueryEscape(workflowID) }

// workflowOf returns the ID of the workflow behind a thread's graph, and whether that is a chat.
func workflowOf(graphName string) (id string, served bool) {
	escaped, served := strings.CutPrefix(graphName, chatPrefix)
	id, err := url.QueryUnescape(escaped)
	if !served || err != nil {
		return graphName, false
	}
	return id, true
}

// AsChat wraps a workflow's graph for chat front ends. The user's message is the task,
// the reply is the result, and the workflow's own state stays out of a client's reach.
// Each message's run is given the labels.
func (h *Home) AsChat(w *yamlgraph.Workflow, workflow *graph.Graph, labels map[string]string, options ...graph.Option) (*graph.Graph, error) {
	work := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		messages := chatMessages.View(s)
		if len(messages) == 0 || messages[len(messages)-1].Role != agent.RoleUser {
			return nil, errors.New(`give the task as a message, as in {"messages": "TEXT"}`)
		}
		task := messages[len(messages)-1]
		if len(task.Files) > 0 {
			return nil, errors.New("a workflow's task is text, and cannot have files")
		}
		// A call with another input would start afresh, as after a restart with another model.
		kept, err := graph.Once(ctx, "labels", func(context.Context) (map[string]string, error) { return labels, nil })
		if err != nil {
			return nil, err
		}
		final, err := workflow.Invoke(ctx, w.Input(task.Text, kept))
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
	options = append(options, graph.WithName(chatName(w.ID)), graph.WithCheckpointer(h.Store))
	return graph.New(chatMessages, chatFiles).Inputs(chatMessages).Outputs(chatMessages, chatFiles).
		AddNode(chatNode, work).AddEdge(graph.Start, chatNode).AddEdge(chatNode, graph.End).Compile(options...)
}
