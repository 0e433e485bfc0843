// Package mcp offers the tools of a Model Context Protocol server to a model,
// over stdio or streamable HTTP.
//
// A server is not trusted. Its tools need approval, whatever their annotations
// claim, unless the host names them in [Config.Unattended]. A call is sent once
// and never repeated.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
)

var (
	// ErrToolFailed marks a failure that the server reported. Its text is meant for the model.
	ErrToolFailed = errors.New("the tool failed")
	// ErrNoAnswer marks a request without a result, because the server died, broke
	// down, timed out or could not be reached. A tool may or may not have run, so
	// it wraps [hitl.ErrUnknownOutcome].
	ErrNoAnswer error = noAnswerError{}
)

type noAnswerError struct{}

func (noAnswerError) Error() string { return "no answer from the MCP server" }
func (noAnswerError) Unwrap() error { return hitl.ErrUnknownOutcome }

// Config describes a server. Set either Command or URL.
type Config struct {
	// Command is a program and its arguments, run without a shell.
	Command []string
	// Env holds KEY=value settings for Command. Of the host's own environment it
	// gets only what programs need to start, such as PATH and HOME.
	Env []string
	// Dir is Command's working directory.
	Dir string
	// Stderr, if set, receives Command's standard error.
	Stderr io.Writer

	// URL is a streamable HTTP endpoint.
	URL string
	// Header is sent with every request to URL. Its values are kept out of errors.
	Header http.Header
	// HTTPClient is optional. Redirects are never followed.
	HTTPClient *http.Client

	// Prefix goes before each tool's name, as in "files.", to keep servers apart.
	Prefix string
	// Unattended names the tools, without Prefix, that may run without approval.
	Unattended []string
	// Timeout limits connecting, and then each call. The default is two minutes.
	Timeout time.Duration
}

// Client is a session with one server. It is safe for concurrent use.
type Client struct {
	session *sdk.ClientSession
	timeout time.Duration
	redact  func(string) string
	// closed ends the calls in flight, which the SDK's Close would wait for.
	closed context.Context
	close  context.CancelFunc

	tools   []*agent.Tool
	skipped []error
}

// Connect starts or reaches a server and lists its tools. The session outlives
// ctx: end it with [Client.Close].
func Connect(ctx context.Context, config Config) (*Client, error) {
	transport, err := config.transport()
	if err != nil {
		return nil, fmt.Errorf("mcp: %w", err)
	}
	if config.Timeout < 0 {
		return nil, errors.New("mcp: the Timeout is negative")
	}
	c := &Client{timeout: cmp.Or(config.Timeout, 2*time.Minute), redact: config.redactor()}
	setup, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	client := sdk.NewClient(&sdk.Implementation{Name: "superstep", Version: "1"}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // it would repeat a call
	})
	if c.session, err = client.Connect(setup, transport, nil); err != nil {
		return nil, fmt.Errorf("mcp: connecting: %w", c.noAnswer(ctx, err))
	}
	c.closed, c.close = context.WithCancel(context.Background())
	listed, err := c.list(setup)
	if err != nil {
		err = fmt.Errorf("listing tools: %w", cmp.Or(ctx.Err(), err))
	} else {
		err = c.adopt(listed, config)
	}
	if err != nil {
		_ = c.Close() // err is the cause
		return nil, fmt.Errorf("mcp: %w", err)
	}
	return c, nil
}

// Tools returns the tools that the server listed on connecting, in its order.
func (c *Client) Tools() []*agent.Tool { return slices.Clone(c.tools) }

// Skipped says why tools were left out of [Client.Tools], such as for a schema
// that cannot be checked. One such tool does not take the others with it.
func (c *Client) Skipped() []error { return slices.Clone(c.skipped) }

// Close ends the calls in flight and the session, and waits for a Command to
// exit. One that ignores the end of its input is terminated.
func (c *Client) Close() error {
	c.close()
	if err := c.session.Close(); err != nil {
		return fmt.Errorf("mcp: closing: %s", c.redact(err.Error()))
	}
	return nil
}

// noAnswer keeps only the text of err, which may hold a request and its secrets.
func (c *Client) noAnswer(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w within the timeout of %v", ErrNoAnswer, c.timeout)
	}
	return fmt.Errorf("%w: %s", ErrNoAnswer, c.redact(err.Error()))
}
