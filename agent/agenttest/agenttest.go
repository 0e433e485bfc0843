// Package agenttest provides a scripted model for tests.
//
// A reply depends only on the request, never on how many calls came before. So
// one model serves parallel branches, and gives the same replies after a
// resume, even in another process. Like a provider, it rejects a malformed
// history, streams its reasoning, text and calls, reports usage and stops at
// the token limit.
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

const (
	bytesPerToken = 4    // roughly what real tokenizers reach on English
	fileTokens    = 1000 // for any file
)

// Model is a scripted [agent.Model]. It is safe for concurrent use.
type Model struct {
	reply  func(agent.Request) (agent.Reply, error)
	window int // 0 for no limit

	mu       sync.Mutex
	requests []agent.Request
}

// New returns a model that answers with reply, which may be called concurrently.
// Whatever a reply leaves out is filled in: role, call IDs, stop reason, usage
// (a token for every four bytes, and 1,000 for a file) and names.
func New(reply func(agent.Request) (agent.Reply, error)) *Model {
	return &Model{reply: reply}
}

// WithWindow returns a model like m that refuses a request of more than that many
// tokens with [agent.ErrContextOverflow], as a provider does.
func (m *Model) WithWindow(tokens int) *Model { return &Model{reply: m.reply, window: tokens} }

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
// arrival and without their callbacks.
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
	listener := req
	req.OnToken, req.OnReasoning, req.OnArguments = nil, nil, nil
	req.Messages, req.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
	m.mu.Lock()
	m.requests = append(m.requests, req)
	m.mu.Unlock()

	if err := req.Validate(); err != nil {
		return failed, err
	}
	if m.window > 0 && Tokens(req) > m.window {
		overflow := &agent.OverflowError{Tokens: Tokens(req), Limit: m.window}
		return failed, &agent.ModelError{Provider: failed.Provider, Status: 400, Message: overflow.Error(), Cause: overflow}
	}
	reply, err := m.reply(req)
	if err != nil {
		failed.Usage = reply.Usage
		return failed, err
	}
	reply.Provider, reply.Model = cmp.Or(reply.Provider, failed.Provider), cmp.Or(reply.Model, failed.Model)
	complete(&reply, req)
	if err := stream(ctx, reply.Message, listener); err != nil {
		return failed, err
	}
	return reply, nil
}

// stream gives m to the callbacks of req: its words one by one, and each call whole.
func stream(ctx context.Context, m agent.Message, req agent.Request) error {
	words := func(text string, send func(string) error) error {
		for word := range strings.SplitAfterSeq(text, " ") {
			if send == nil || word == "" {
				break
			}
			if err := cmp.Or(send(word), ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	}
	if err := words(m.Reasoning, req.OnReasoning); err != nil {
		return err
	}
	if err := words(m.Text, req.OnToken); err != nil {
		return err
	}
	if req.OnArguments == nil {
		return nil
	}
	for i, c := range m.Calls {
		if err := req.OnArguments(agent.CallPiece{Index: i, ID: c.ID, Name: c.Name, Text: c.Arguments}); err != nil {
			return err
		}
	}
	return nil
}

// Tokens returns the input tokens that a scripted model counts for req.
func Tokens(req agent.Request) int { return tokens(writeRequest(io.Discard, req)) }

func complete(reply *agent.Reply, req agent.Request) {
	// Call IDs come from the request: stable on a resume, distinct between branches.
	digest := fnv.New64a()
	input := writeRequest(digest, req)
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

// writeRequest writes what a model would read of req, and returns its size.
func writeRequest(w io.Writer, req agent.Request) int {
	size := write(w, req.System)
	for _, t := range req.Tools {
		size += write(w, t.Name, t.Description, string(t.Schema))
	}
	for _, m := range req.Messages {
		size += writeMessage(w, m)
	}
	return size
}

func tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// writeMessage writes what a model would read of m, and returns its size.
func writeMessage(w io.Writer, m agent.Message) int {
	size := write(w, m.Text) + len(m.Files)*fileTokens*bytesPerToken
	for _, c := range m.Calls {
		size += write(w, c.Name, c.Arguments)
	}
	for _, r := range m.Results {
		size += write(w, r.Text) + len(r.Files)*fileTokens*bytesPerToken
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
