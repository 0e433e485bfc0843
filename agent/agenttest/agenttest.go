// Package agenttest provides a scripted model for tests.
//
// A reply depends only on the request, never on how many calls came before. So
// one model serves parallel branches, and gives the same replies after a
// resume, even in another process. Like a provider, it rejects a malformed
// history, streams its text, reports usage and stops at the token limit.
package agenttest

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/superstep/superstep/agent"
)

// bytesPerToken is roughly what real tokenizers reach on English.
const bytesPerToken = 4

// Model is a scripted [agent.Model]. It is safe for concurrent use.
type Model struct {
	reply func(agent.Request) (agent.Reply, error)

	mu       sync.Mutex
	requests []agent.Request
}

// New returns a model that answers with reply, which may be called concurrently.
// Whatever a reply leaves out is filled in: role, call IDs, stop reason, usage
// (a token for every four bytes) and names.
func New(reply func(agent.Request) (agent.Reply, error)) *Model {
	return &Model{reply: reply}
}

// Script returns a model that plays one conversation: a request that holds its
// first n replies gets replies[n], and one that holds them all gets an error. Other
// messages do not count, so each agent in a conversation can have its own script.
func Script(replies ...agent.Reply) *Model {
	return New(func(req agent.Request) (agent.Reply, error) {
		turn := 0
		for _, m := range req.Messages {
			if turn < len(replies) && m.Role == agent.RoleAssistant && saysTheSame(m, replies[turn].Message) {
				turn++
			}
		}
		if turn >= len(replies) {
			return agent.Reply{}, fmt.Errorf("agenttest: the conversation needs reply %d, but the script has %d", turn+1, len(replies))
		}
		return replies[turn], nil
	})
}

func saysTheSame(a, b agent.Message) bool {
	same := func(a, b string) bool { return strings.ToValidUTF8(a, "\uFFFD") == strings.ToValidUTF8(b, "\uFFFD") }
	return same(a.Text, b.Text) && slices.EqualFunc(a.Calls, b.Calls, func(a, b agent.ToolCall) bool {
		return same(a.Name, b.Name) && same(a.Arguments, b.Arguments)
	})
}

// Text returns a reply that says text.
func Text(text string) agent.Reply {
	return agent.Reply{Message: agent.Message{Text: text}}
}

// Calls returns a reply that asks for tools.
func Calls(calls ...agent.ToolCall) agent.Reply {
	return agent.Reply{Message: agent.Message{Calls: calls}}
}

// Call returns a call for [Calls]. The arguments need not be valid.
func Call(tool, arguments string) agent.ToolCall {
	return agent.ToolCall{Name: tool, Arguments: arguments}
}

// Requests returns the requests so far, rejected ones included, in order of
// arrival and without their OnToken.
func (m *Model) Requests() []agent.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Generate implements [agent.Model].
func (m *Model) Generate(ctx context.Context, req agent.Request) (agent.Reply, error) {
	failed := agent.Reply{Provider: "agenttest", Model: "scripted"}
	if err := ctx.Err(); err != nil {
		return failed, err
	}
	onToken := req.OnToken
	req.OnToken, req.Messages, req.Tools = nil, slices.Clone(req.Messages), slices.Clone(req.Tools)
	m.mu.Lock()
	m.requests = append(m.requests, req)
	m.mu.Unlock()

	if err := req.Validate(); err != nil {
		return failed, err
	}
	reply, err := m.reply(req)
	if err != nil {
		failed.Usage = reply.Usage
		return failed, err
	}
	reply.Provider, reply.Model = cmp.Or(reply.Provider, failed.Provider), cmp.Or(reply.Model, failed.Model)
	complete(&reply, req)
	for word := range strings.SplitAfterSeq(reply.Message.Text, " ") {
		if onToken == nil || word == "" {
			break
		}
		if err := cmp.Or(onToken(word), ctx.Err()); err != nil {
			return failed, err
		}
	}
	return reply, nil
}

func complete(reply *agent.Reply, req agent.Request) {
	// Call IDs come from the request: stable on a resume, distinct between branches.
	digest := fnv.New64a()
	input := write(digest, req.System)
	for _, t := range req.Tools {
		input += write(digest, t.Name, t.Description, string(t.Schema))
	}
	for _, m := range req.Messages {
		input += writeMessage(digest, m)
	}
	msg := &reply.Message
	output := writeMessage(digest, *msg)
	msg.Role, msg.Calls = agent.RoleAssistant, slices.Clone(msg.Calls)
	for i, c := range msg.Calls {
		msg.Calls[i].ID = cmp.Or(c.ID, fmt.Sprintf("call_%016x_%d", digest.Sum64(), i))
		reply.Stop = cmp.Or(reply.Stop, agent.StopToolCalls)
	}
	reply.Stop = cmp.Or(reply.Stop, agent.StopEnd)
	reply.Usage = cmp.Or(reply.Usage, agent.Usage{InputTokens: tokens(input), OutputTokens: tokens(output)})
	if req.MaxTokens > 0 && reply.Usage.OutputTokens > req.MaxTokens {
		kept := msg.Text[:min(len(msg.Text), req.MaxTokens*bytesPerToken)]
		msg.Text, msg.Calls = strings.ToValidUTF8(kept, ""), nil
		reply.Stop, reply.Usage.OutputTokens = agent.StopTruncated, req.MaxTokens
	}
}

func tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// writeMessage writes what a model would read of m, and returns its size.
func writeMessage(w io.Writer, m agent.Message) int {
	size := write(w, m.Text)
	for _, c := range m.Calls {
		size += write(w, c.Name, c.Arguments)
	}
	for _, r := range m.Results {
		size += write(w, r.Text)
	}
	return size
}

func write(w io.Writer, texts ...string) (size int) {
	for _, text := range texts {
		fmt.Fprint(w, text, "\x00")
		size += len(text)
	}
	return size
}
