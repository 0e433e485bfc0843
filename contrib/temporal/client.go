package temporal

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A Client ties a Temporal task queue to the store of its threads. It holds no
// resources of its own, and is safe for concurrent use.
type Client struct {
	conn  client.Client
	queue string
	store checkpoint.Store
	policy
}

// A policy says when a worker counts as lost, and how often that may happen.
type policy struct {
	Heartbeat time.Duration `json:"heartbeat"`
	Attempts  int           `json:"attempts"`
}

// An Option configures a [Client]. Give clients and workers the same ones.
type Option func(*policy)

// WithHeartbeatTimeout sets how long a worker may be silent before its runs go to
// another. They also wait for its lease to end: see [graph.WithLease]. The default
// for both is 6 seconds.
func WithHeartbeatTimeout(d time.Duration) Option { return func(p *policy) { p.Heartbeat = d } }

// WithAttempts sets how many times in a row a run may lose its worker or its
// store, with no superstep finished, before it ends in [ErrGaveUp]. The default
// is 10. A node's error is not retried here at all: see [graph.Retry].
func WithAttempts(n int) Option { return func(p *policy) { p.Attempts = n } }

// New returns a client for the task queue of that name. Every client and worker
// of the queue must use the same store, which takes the place of any that a graph
// was compiled with. The caller still closes conn and store.
func New(conn client.Client, queue string, store checkpoint.Store, options ...Option) (*Client, error) {
	c := &Client{conn, queue, store, policy{Heartbeat: 6 * time.Second, Attempts: 10}}
	for _, option := range options {
		if option != nil {
			option(&c.policy)
		}
	}
	switch {
	case conn == nil || store == nil || queue == "":
		return nil, fmt.Errorf("%w: temporal.New needs a connection, the name of a task queue and a store", graph.ErrInvalid)
	case strings.ContainsFunc(queue, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fmt.Errorf("%w: the task queue is called %q; Temporal needs a name in printable ASCII", graph.ErrInvalid, queue)
	case c.Heartbeat < time.Second:
		return nil, fmt.Errorf("%w: the heartbeat timeout is %v; it must be at least 1s", graph.ErrInvalid, c.Heartbeat)
	case c.Attempts < 1 || c.Attempts > math.MaxInt32:
		return nil, fmt.Errorf("%w: the number of attempts is %d; it must be from 1 to %d", graph.ErrInvalid, c.Attempts, math.MaxInt32)
	}
	return c, nil
}

// Resumer returns [Thread.Resume] for any thread of the graphs, which it tells
// apart by name. Give it to inspect.WithResume. It does not wait for a busy thread,
// but fails with [checkpoint.ErrBusy].
func (c *Client) Resumer(graphs ...*graph.Graph) func(ctx context.Context, thread string, answers ...graph.Answer) error {
	named, fault := byName(graphs)
	return func(ctx context.Context, thread string, answers ...graph.Answer) error {
		if fault != nil {
			return fault
		}
		s, err := graph.Stored(c.store, thread).Summary(ctx)
		if err != nil {
			return err
		}
		if named[s.Graph] == nil {
			return fmt.Errorf("thread %q: %w: %q; give it to Resumer", thread, ErrUnknownGraph, s.Graph)
		}
		return c.Thread(named[s.Graph], thread).resume(ctx, answers, fmt.Errorf("thread %q: %w", thread, checkpoint.ErrBusy))
	}
}

func byName(graphs []*graph.Graph) (map[string]*graph.Graph, error) {
	if len(graphs) == 0 {
		return nil, fmt.Errorf("%w: give at least one graph", graph.ErrInvalid)
	}
	named := make(map[string]*graph.Graph, len(graphs))
	for _, g := range graphs {
		name, err := nameOf(g)
		if err != nil {
			return nil, err
		}
		if named[name] != nil {
			return nil, fmt.Errorf("%w: two graphs are called %q", graph.ErrDuplicate, name)
		}
		named[name] = g
	}
	return named, nil
}

// nameOf returns the name by which a worker finds g.
func nameOf(g *graph.Graph) (string, error) {
	if g == nil {
		return "", fmt.Errorf("%w: the graph is nil", graph.ErrInvalid)
	}
	name := g.Topology().Name
	if name == "" {
		return "", fmt.Errorf("%w: workers find a graph by its name, so compile it with graph.WithName", graph.ErrInvalid)
	}
	return name, nil
}
