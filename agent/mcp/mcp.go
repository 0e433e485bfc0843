// Package mcp offers the tools of a Model Context Protocol server to a model,
// over stdio or streamable HTTP.
//
// A server is not trusted. Its tools need approval, whatever their annotations
// claim, unless the host names them in [Config.Unattended]. A call that may have
// reached its tool is never repeated. A session that has ended is replaced when the
// next call needs one.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
)

var (
	// ErrToolFailed marks a failure that the server reported. Its text is meant for the model.
	ErrToolFailed = errors.New("the tool failed")
	// ErrUnavailable marks a call that did not reach its tool, because the server is
	// down or turned it away, or the client is closed. It is safe to make again.
	ErrUnavailable = errors.New("the MCP server is unavailable, and the tool did not run")
	// ErrNoAnswer marks a request that was left without a result, because the server
	// died, broke down or timed out. A tool may or may not have run, so it wraps
	// [hitl.ErrUnknownOutcome].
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

// Client is a link to one server, through as many sessions as it takes. It is safe
// for concurrent use.
type Client struct {
	config Config
	redact func(string) string
	// closed ends the calls in flight, which the SDK's Close would wait for.
	closed context.Context
	close  context.CancelFunc
	// sessions counts those that have not been cleaned up.
	sessions sync.WaitGroup

	// turn is held to connect or to list. It guards latest.
	turn    *semaphore.Weighted
	latest  *session
	catalog atomic.Pointer[catalog]
}

// Connect starts or reaches a server and lists its tools. The client outlives
// ctx: end it with [Client.Close].
func Connect(ctx context.Context, config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("mcp: %w", err)
	}
	config.Timeout = cmp.Or(config.Timeout, 2*time.Minute)
	config.Command, config.Env, config.Unattended = slices.Clone(config.Command), slices.Clone(config.Env), slices.Clone(config.Unattended)
	config.Header = config.Header.Clone()
	if config.Stderr != nil {
		config.Stderr = &sharedWriter{w: config.Stderr}
	}
	c := &Client{config: config, redact: config.redactor(), turn: semaphore.NewWeighted(1)}
	c.closed, c.close = context.WithCancel(context.Background())
	_, err := c.session(ctx)
	if err == nil {
		err = c.catalog.Load().checkNames(config.Unattended)
	}
	if err != nil {
		_ = c.Close() // err is the cause
		return nil, fmt.Errorf("mcp: %w", err)
	}
	return c, nil
}

// Tools returns the tools that the server last listed, in its order. They are listed
// again when the server says that they have changed, and in each new session. A
// tool from an earlier list goes on working for as long as the server has it.
func (c *Client) Tools() []*agent.Tool { return slices.Clone(c.catalog.Load().tools) }

// Skipped says why tools were left out of [Client.Tools], such as for a schema
// that cannot be checked. One such tool does not take the others with it.
func (c *Client) Skipped() []error { return slices.Clone(c.catalog.Load().skipped) }

// Refresh lists the tools now, for a server that does not announce its changes.
func (c *Client) Refresh(ctx context.Context) error {
	s, err := c.session(ctx)
	if err == nil {
		err = c.relist(ctx, s)
	}
	if err != nil && s != nil && s.retired.Err() != nil {
		_, err = c.session(ctx) // it had expired, and a new one lists them
	}
	if err != nil {
		return fmt.Errorf("mcp: %w", err)
	}
	return nil
}

// Close ends the calls in flight and the session, and waits for a Command to
// exit. One that ignores the end of its input is terminated.
func (c *Client) Close() error {
	c.close()
	_ = c.turn.Acquire(context.Background(), 1) // it cannot fail, and closing has freed the holder
	last := c.latest
	c.turn.Release(1)
	c.sessions.Wait()
	if last != nil && last.closeErr != nil {
		return fmt.Errorf("mcp: closing: %s", c.redact(last.closeErr.Error()))
	}
	return nil
}

// bounded returns a context that also ends with the timeout, and with the client.
func (c *Client) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	stop := context.AfterFunc(c.closed, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// failure returns a failure of a kind, or the error of the caller's context. It
// keeps only the text of err, which may hold a request and its secrets.
func (c *Client) failure(ctx context.Context, kind, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.closed.Err() != nil:
		return fmt.Errorf("%w: the client is closed", kind)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w within the timeout of %v", kind, c.config.Timeout)
	}
	return fmt.Errorf("%w: %s", kind, c.redact(err.Error()))
}
