package samples

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
)

var messages = agent.Messages("messages")

func agentGraph(a agent.Agent) *graph.Builder {
	return line(open(messages).AddNode("model", a.Node(messages)), "model")
}

// say streams text a word at a time, each after a pause.
func say(ctx context.Context, req agent.Request, text string, pause time.Duration) (agent.Reply, error) {
	for _, word := range words.FindAllString(text, -1) {
		if pause > 0 {
			if err := wait(ctx, pause); err != nil {
				return agent.Reply{}, err
			}
		}
		if err := req.OnToken(word); err != nil {
			return agent.Reply{}, err
		}
	}
	return agent.Reply{Message: agent.Message{Role: agent.RoleAssistant, Text: text}, Stop: agent.StopEnd}, nil
}

var words = regexp.MustCompile(`\S+\s*`)

func lastSaid(req agent.Request) string {
	for _, m := range slices.Backward(req.Messages) {
		if m.Role == agent.RoleUser {
			return m.Text
		}
	}
	return ""
}

func chat() *graph.Builder {
	echo := func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		said := lastSaid(req)
		var pause time.Duration
		if strings.HasPrefix(said, "slowly") {
			pause = 100 * time.Millisecond
		}
		return say(ctx, req, "You said: "+said, pause)
	}
	return agentGraph(agent.Agent{Model: agent.ModelFunc(echo)})
}

func approval() *graph.Builder {
	type email struct {
		To string `json:"to"`
	}
	send := agent.NewTool("send_email", "Sends an email.", func(_ context.Context, e email) (string, error) {
		return "sent to " + e.To, nil
	})
	propose := func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		if req.Messages[len(req.Messages)-1].Role == agent.RoleTool {
			return say(ctx, req, "Done.", 0)
		}
		reply := agent.Reply{Message: agent.Message{Role: agent.RoleAssistant}, Stop: agent.StopToolCalls}
		for word := range strings.FieldsSeq(lastSaid(req)) {
			args, err := json.Marshal(email{word})
			if err != nil {
				return reply, err
			}
			reply.Message.Calls = append(reply.Message.Calls, agent.ToolCall{ID: "call_" + rand.Text(), Name: "send_email", Arguments: string(args)})
		}
		return reply, nil
	}
	return agentGraph(agent.Agent{Model: agent.ModelFunc(propose), Tools: []*agent.Tool{send}})
}
