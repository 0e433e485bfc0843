package agenttest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// Script returns a model that plays one conversation: a request that holds its
// first n replies gets replies[n], and one that holds them all gets an error. Other
// messages do not count, so each agent in a conversation can have its own script.
// For a conversation that is trimmed, use [Exchanges].
func Script(replies ...agent.Reply) *Model {
	return New(func(req agent.Request) (agent.Reply, error) {
		return replyAt(replies, follow(replies, 0, req.Messages))
	})
}

// Exchanges returns a model with a script for each thing that the user may say. It
// plays that of the latest such message, and looks at nothing before it, so it keeps
// its place in a chat of any length, however that is trimmed. The script for "" is
// for a request with no such message, as one for a summary is.
func Exchanges(scripts map[string][]agent.Reply) *Model {
	scripts = maps.Clone(scripts)
	return New(func(req agent.Request) (agent.Reply, error) {
		for i, m := range slices.Backward(req.Messages) {
			if replies, found := scripts[m.Text]; found && m.Role == agent.RoleUser {
				return replyAt(replies, placeIn(replies, req.Messages[i+1:]))
			}
		}
		if replies, found := scripts[""]; found {
			return replyAt(replies, placeIn(replies, req.Messages))
		}
		return agent.Reply{}, errors.New(`agenttest: no message of the user's has a script, and there is none for ""`)
	})
}

func replyAt(replies []agent.Reply, index int) (agent.Reply, error) {
	if index >= len(replies) {
		return agent.Reply{}, fmt.Errorf("agenttest: the conversation needs reply %d, but the script has %d", index+1, len(replies))
	}
	return replies[index], nil
}

// follow returns the index of the next reply, if messages play the script from start.
func follow(replies []agent.Reply, start int, messages []agent.Message) int {
	next := start
	for _, m := range messages {
		if next < len(replies) && m.Role == agent.RoleAssistant && saysTheSame(m, replies[next].Message) {
			next++
		}
	}
	return next
}

// placeIn is follow for messages that may have lost their first replies. It takes
// the earliest start that accounts for the most of them.
func placeIn(replies []agent.Reply, messages []agent.Message) int {
	best, longest := 0, 0
	for start := range replies {
		next := follow(replies, start, messages)
		if next-start > longest {
			best, longest = next, next-start
		}
	}
	return best
}

func saysTheSame(a, b agent.Message) bool {
	same := func(a, b string) bool { return strings.ToValidUTF8(a, "\uFFFD") == strings.ToValidUTF8(b, "\uFFFD") }
	return same(a.Text, b.Text) && slices.EqualFunc(a.Calls, b.Calls, func(a, b agent.ToolCall) bool {
		return same(a.Name, b.Name) && same(a.Arguments, b.Arguments)
	})
}
