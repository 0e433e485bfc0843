package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
)

// call calls a tool. It sends the call again only if a session ended without taking it.
func (c *Client) call(ctx context.Context, name string, arguments json.RawMessage) (agent.Content, error) {
	const attempts = 2
	for attempt := 1; ; attempt++ {
		s, err := c.session(ctx)
		if err != nil {
			return agent.Content{}, c.failure(ctx, ErrUnavailable, err)
		}
		r, err := c.send(ctx, s, name, arguments)
		answer := r.answer.Load()
		switch {
		case answer != nil && answer.Error == nil:
			return c.readResult(answer.Result)
		case answer != nil:
			return agent.Content{}, c.reported(s, answer.Error)
		case r.sent.Load():
			return agent.Content{}, c.failure(ctx, ErrNoAnswer, err)
		}
		// It was not taken. The server may still have said why, under an HTTP status.
		refusal, ok := errors.AsType[*jsonrpc.Error](err)
		if ok && refusal.Code == jsonrpc.CodeInvalidParams {
			return agent.Content{}, c.reported(s, refusal)
		}
		if s.web == nil && ctx.Err() == nil || errors.Is(err, sdk.ErrConnectionClosed) {
			s.retire()
		}
		if s.retired.Err() == nil || attempt == attempts {
			return agent.Content{}, c.failure(ctx, ErrUnavailable, err)
		}
	}
}

func (c *Client) send(ctx context.Context, s *session, name string, arguments json.RawMessage) (*receipt, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	ctx, r := withReceipt(ctx)
	_, err := s.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: arguments})
	return r, err
}

// A proxy reports in these words that the server behind it gave no answer.
var lostByProxy = regexp.MustCompile(`(?i)^(MCP error -\d+: )?(request timed out|connection closed)$`)

// reported returns the failure for an error that the server answered with.
func (c *Client) reported(s *session, err error) error {
	if lostByProxy.MatchString(err.Error()) {
		return fmt.Errorf("%w: %s", ErrNoAnswer, err.Error())
	}
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code == jsonrpc.CodeInvalidParams {
		s.noteChange() // the tool may have gone or changed, unannounced
	}
	return fmt.Errorf("%w: %s", ErrToolFailed, c.redact(err.Error()))
}
