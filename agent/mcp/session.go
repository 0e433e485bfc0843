package mcp

import (
	"context"
	"fmt"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is one run of a Command, or one session at a URL.
type session struct {
	*sdk.ClientSession
	web *webLink // nil for a Command
	// retired ends when the session should take no new call. Those in flight may finish.
	retired context.Context
	retire  context.CancelFunc
	changed chan struct{} // holds a token while the tools need listing again
	// listed has each tool as the server wrote it, by name. The client's turn guards it.
	listed map[string]listedTool
	// closeErr may be read once the client's sessions have been waited for.
	closeErr error
}

// session returns a session that is not known to have ended.
func (c *Client) session(ctx context.Context) (*session, error) {
	setup, cancel := c.bounded(ctx)
	defer cancel()
	if err := c.turn.Acquire(setup, 1); err != nil {
		return nil, fmt.Errorf("connecting: %w", c.failure(ctx, ErrNoAnswer, err))
	}
	defer c.turn.Release(1)
	if c.latest != nil && c.latest.retired.Err() == nil {
		return c.latest, nil
	}
	s, err := c.open(setup)
	if err != nil {
		return nil, fmt.Errorf("connecting: %w", c.failure(ctx, ErrNoAnswer, err))
	}
	c.sessions.Go(func() { c.tend(s) })
	if err := c.list(setup, s); err != nil {
		s.retire()
		return nil, fmt.Errorf("listing tools: %w", c.failure(ctx, ErrNoAnswer, err))
	}
	c.latest = s
	return s, nil
}

func (c *Client) open(ctx context.Context) (*session, error) {
	if err := c.closed.Err(); err != nil {
		return nil, err
	}
	s := &session{changed: make(chan struct{}, 1), listed: map[string]listedTool{}}
	s.retired, s.retire = context.WithCancel(c.closed)
	var transport sdk.Transport = commandTransport{c.config}
	if c.config.URL != "" {
		s.web = newWebLink(c.config, s.retire)
		transport = s.web.transport()
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "superstep", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		MultiRoundTrip:         &sdk.MultiRoundTripOptions{Disabled: true}, // it would repeat a call
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { s.noteChange() },
	})
	t := &tap{transport: transport, session: s}
	var err error
	s.ClientSession, err = client.Connect(ctx, t, nil)
	if err != nil {
		s.retire()
		if t.Connection != nil {
			_ = t.Close() // not every failure in the SDK does so, and err is the cause
		}
		return nil, err
	}
	s.web.agreeOn(s.InitializeResult().ProtocolVersion)
	return s, nil
}

func (s *session) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// tend follows a session's tools until it is retired, and then closes it.
func (c *Client) tend(s *session) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		_ = s.Wait() // the calls that this fails have their own errors
		s.retire()
	})
	// The latest protocol has no sessions, and there the SDK subscribes to changes.
	offers := s.InitializeResult().Capabilities
	if s.web != nil && s.ID() != "" && offers != nil && offers.Tools != nil && offers.Tools.ListChanged {
		helpers.Go(func() { s.web.listen(s.retired, s.ID(), s.noteChange) })
	}
	for {
		select {
		case <-s.changed:
			_ = c.relist(s.retired, s) // the last list stands until one succeeds
		case <-s.retired.Done():
			s.closeErr = s.Close()
			return
		}
	}
}
