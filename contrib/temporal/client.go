package temporal

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A Client ties a Temporal task queue to the store of its threads. It needs no
// closing, and is safe for concurrent use.
type Client struct {
	conn  client.Client
	queue string
	store checkpoint.Store
	config
	loans loans
}

type config struct {
	heartbeat time.Duration
	attempts  int
	worker    worker.Options
}

// An Option configures a [Client]. Give every process the same ones.
type Option func(*config)

// WithHeartbeatTimeout sets how long a worker may be silent before its runs go to
// another. It is also the length of the worker's leases. The default is 6 seconds.
func WithHeartbeatTimeout(d time.Duration) Option { return func(c *config) { c.heartbeat = d } }

// WithAttempts is [runner.WithCrashLimit] for all of the client's workers.
func WithAttempts(n int) Option { return func(c *config) { c.attempts = n } }

// WithWorkerOptions configures the worker that [Client.Start] starts.
func WithWorkerOptions(options worker.Options) Option { return func(c *config) { c.worker = options } }

// New returns a client for the task queue of that name. Every process on the queue
// must use the same store, which takes the place of any that a graph was compiled
// with. The caller still closes conn and store.
func New(conn client.Client, queue string, store checkpoint.Store, options ...Option) (*Client, error) {
	c := &Client{conn: conn, queue: queue, store: store, config: config{heartbeat: 6 * time.Second, attempts: runner.DefaultCrashLimit}}
	c.loans.byGraph = map[*graph.Graph]*loan{}
	for _, option := range options {
		if option != nil {
			option(&c.config)
		}
	}
	switch {
	case conn == nil || store == nil || queue == "":
		return nil, fmt.Errorf("%w: temporal.New needs a connection, the name of a task queue and a store", graph.ErrInvalid)
	case strings.ContainsFunc(queue, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, fmt.Errorf("%w: the task queue is called %q; Temporal needs a name in printable ASCII", graph.ErrInvalid, queue)
	case c.heartbeat < time.Second:
		return nil, fmt.Errorf("%w: the heartbeat timeout is %v; it must be at least 1s", graph.ErrInvalid, c.heartbeat)
	case c.attempts < 1:
		return nil, fmt.Errorf("%w: the number of attempts is %d; it must be at least 1", graph.ErrInvalid, c.attempts)
	}
	return c, nil
}

// Start is [runner.Start] on Temporal. The process is a worker of the queue until
// [runner.Runner.Shutdown], unless the options have [runner.WithoutWorkers]. Each
// graph needs a name of its own: see [graph.WithName].
func (c *Client) Start(graphs []*graph.Graph, options ...runner.Option) (*runner.Runner, error) {
	return c.start(engine{c, c.serve}, graphs, options...)
}

func (c *Client) start(e engine, graphs []*graph.Graph, options ...runner.Option) (*runner.Runner, error) {
	if err := checkNames(graphs...); err != nil {
		return nil, err
	}
	own := []runner.Option{runner.WithEngine(e), runner.WithLease(c.heartbeat), runner.WithCrashLimit(c.attempts)}
	return runner.Start(c.store, graphs, append(own, options...)...)
}

// checkNames makes sure that workers can find each graph by its name.
func checkNames(graphs ...*graph.Graph) error {
	if len(graphs) == 0 {
		return fmt.Errorf("%w: give at least one graph", graph.ErrInvalid)
	}
	taken := map[string]bool{}
	for _, g := range graphs {
		switch {
		case g == nil:
			return fmt.Errorf("%w: the graph is nil", graph.ErrInvalid)
		case g.Name() == "":
			return fmt.Errorf("%w: workers find a graph by its name, so compile it with graph.WithName", graph.ErrInvalid)
		case taken[g.Name()]:
			return fmt.Errorf("%w: two graphs are called %q", graph.ErrDuplicate, g.Name())
		}
		taken[g.Name()] = true
	}
	return nil
}

// An engine is a client as a [runner.Engine].
type engine struct {
	c     *Client
	serve func(*runner.Runner) (stop func(), _ error)
}

func (e engine) Serve(r *runner.Runner) (stop func(), _ error) { return e.serve(r) }

// Wake signals the thread's workflow, and starts it if it is not running.
func (e engine) Wake(ctx context.Context, thread, graphName string) error {
	j := job{Thread: thread, Graph: graphName, Policy: policy{Heartbeat: e.c.heartbeat}, Posted: true}
	_, err := e.c.conn.SignalWithStartWorkflow(ctx, e.c.workflowID(thread), signalName, order{Run: &j}, client.StartWorkflowOptions{
		TaskQueue:           e.c.queue,
		WorkflowTaskTimeout: 4 * time.Second, // how long a dead worker holds up a workflow task
	}, workflowType, j)
	return err
}

// workflowID is escaped because the SDK sends it in a header, which takes only
// ASCII. A long one is cut to fit the narrowest of Temporal's databases.
func (c *Client) workflowID(thread string) string {
	const most = 255
	id := "superstep/" + url.PathEscape(c.queue) + "/" + url.PathEscape(thread)
	if len(id) <= most {
		return id
	}
	sum := fmt.Sprintf("/%x", sha256.Sum256([]byte(id)))
	return id[:most-len(sum)] + sum
}
