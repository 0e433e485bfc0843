// Package inspect is a web page for a store's threads: their graphs, live, their
// history and state, and an inbox of all that waits for a person.
//
// [New] makes a handler that a host mounts under any path. [Serve] is the same
// page for one person on their own machine. The page and its JSON API are
// described in docs/inspector.md.
package inspect

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A User is who made a request, and what they may do.
type User struct {
	// Name goes into the audit record with each answer. A user with no name is refused.
	Name string `json:"name"`
	// Prefix confines the user to the threads whose IDs start with it. End it with
	// a separator: "acme" also admits "acme-corp/1".
	Prefix string `json:"prefix,omitzero"`
	// ReadOnly users can look, but not answer, edit, fork or resume.
	ReadOnly bool `json:"read_only,omitzero"`
}

// A Handler serves the page and its API. It is safe for concurrent use.
type Handler struct {
	store     checkpoint.Store
	authorize func(*http.Request) (User, error)
	resolve   func(context.Context, checkpoint.Thread) (*graph.Graph, error)
	resume    func(context.Context, string, ...graph.Answer) error // nil to run threads here
	hosts     []string
	log       *slog.Logger
	origins   http.CrossOriginProtection
	work      *background
}

// New returns a handler for the threads in store. It works under any path that
// ends in a slash, with or without [http.StripPrefix].
//
// authorize is called for every request, and an error refuses it. The error's
// text is not sent to the client.
//
// Without [WithGraphs] or [WithGraphFunc], threads can be read, answered and
// forked, but not drawn, edited or run. Call [Handler.Close] before closing store.
func New(store checkpoint.Store, authorize func(*http.Request) (User, error), options ...Option) (*Handler, error) {
	if store == nil {
		return nil, invalid("it needs the store that holds the threads")
	}
	if authorize == nil {
		return nil, invalid("it needs a func that authorises each request; for one person on this machine, use inspect.Serve")
	}
	h := &Handler{store: store, authorize: authorize, log: slog.Default(), work: newBackground()}
	for _, option := range options {
		if option == nil {
			return nil, invalid("an option is nil")
		}
		if err := option(h); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Close stops the runs that the handler has resumed, and waits for them. Their
// running nodes get five seconds to finish, and are then cancelled; either way the
// threads can be resumed.
//
// After Close the handler still reads threads, but changes none.
func (h *Handler) Close() { h.work.close() }

func invalid(format string, args ...any) error {
	return fmt.Errorf("inspect: %w: %s", graph.ErrInvalid, fmt.Sprintf(format, args...))
}
