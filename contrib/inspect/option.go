package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// An Option configures a [Handler].
type Option func(*config) error

type config struct {
	authorize func(*http.Request) (User, error)
	graphs    []*graph.Graph // from WithGraphs
	find      func(context.Context, checkpoint.Thread) (*graph.Graph, error)
	starters  func(context.Context) ([]Starter, error)
	resume    resumeFunc
	hosts     []string
	values    context.Context // from Serve
	log       *slog.Logger
}

func configure(authorize func(*http.Request) (User, error), options []Option) (*config, error) {
	if authorize == nil {
		return nil, invalid("it needs a func that authorises each request; for one person on this machine, use inspect.Serve")
	}
	c := &config{authorize: authorize, log: slog.Default()}
	for _, option := range options {
		if option == nil {
			return nil, invalid("an option is nil")
		}
		if err := option(c); err != nil {
			return nil, err
		}
	}
	if c.starters != nil && c.resume != nil {
		return nil, invalid("under WithResume the page starts no runs, so it cannot have WithStarters")
	}
	return c, nil
}

// WithGraphs gives the graphs that run the store's threads. A thread belongs to
// the one whose name, from [graph.WithName], it was stored with. At most one of
// them may have no name.
func WithGraphs(graphs ...*graph.Graph) Option {
	return func(c *config) error {
		byName := make(map[string]*graph.Graph, len(graphs))
		for _, g := range graphs {
			if g == nil {
				return invalid("a graph is nil")
			}
			name := cmp.Or(g.Name(), runner.Unnamed)
			if byName[name] != nil {
				return invalid("two graphs are named %q; give each its own name with graph.WithName", name)
			}
			byName[name] = g
		}
		c.graphs = slices.Clone(graphs)
		return WithGraphFunc(func(_ context.Context, t checkpoint.Thread) (*graph.Graph, error) {
			if g := byName[cmp.Or(t.Graph, runner.Unnamed)]; g != nil {
				return g, nil
			}
			return nil, fmt.Errorf("it was run by a graph named %q, which this server does not have", t.Graph)
		})(c)
	}
}

// WithGraphFunc finds each thread's graph by a func, for a host that builds
// graphs on demand. It is called whenever a thread is shown, edited or run, so it should
// be quick. If it fails, the page shows its error, and the thread can still be read and answered.
// A graph that comes with an error is drawn, and is not run.
func WithGraphFunc(find func(context.Context, checkpoint.Thread) (*graph.Graph, error)) Option {
	return func(c *config) error {
		switch {
		case find == nil:
			return invalid("the func that finds graphs is nil")
		case c.find != nil:
			return invalid("give WithGraphs or WithGraphFunc once, for all graphs")
		}
		c.find = find
		return nil
	}
}

// WithStarters lets the page start runs of graphs that the host builds on demand. list is
// called when the page asks what it can start, and again for each start. The runner must be
// able to find the graph of a thread that has begun, as through [WithGraphFunc].
func WithStarters(list func(context.Context) ([]Starter, error)) Option {
	return func(c *config) error {
		if list == nil {
			return invalid("the func that lists starters is nil")
		}
		c.starters = list
		return nil
	}
}

// WithResume has threads run elsewhere, such as on a worker, and not in the
// handler's process. resume must record the answers, of which there may be none,
// and see that the thread goes on. It should return as soon as that is certain,
// without waiting for the run.
//
// On a busy thread it should fail at once with [checkpoint.ErrBusy], and is then
// called again. Errors such as [graph.ErrAnswered] and [graph.ErrBadAnswer] reach
// the user as what they are. Its context has the request's values, and outlives
// the request.
func WithResume(resume func(ctx context.Context, thread string, answers ...graph.Answer) error) Option {
	return func(c *config) error {
		if resume == nil {
			return invalid("the func that resumes threads is nil")
		}
		c.resume = resume
		return nil
	}
}

// WithHosts names the hosts under which the page is reached, such as
// "admin.example.com", on any port. Requests for any other host but localhost and
// loopback addresses are refused, which defeats DNS rebinding.
func WithHosts(hosts ...string) Option {
	return func(c *config) error {
		for _, host := range hosts {
			if hostname(host) == "" || strings.ContainsAny(host, "/* ") {
				return invalid("%q is not a host; give a name such as admin.example.com, with no scheme, path or wildcard", host)
			}
			c.hosts = append(c.hosts, hostname(host))
		}
		return nil
	}
}

// WithLogger says where to log who changed a thread, and the errors of resumed
// runs. The default is [slog.Default].
func WithLogger(log *slog.Logger) Option {
	return func(c *config) error {
		if log == nil {
			return invalid("the logger is nil")
		}
		c.log = log
		return nil
	}
}

func noGraphs(context.Context, checkpoint.Thread) (*graph.Graph, error) {
	return nil, errors.New("this server was given no graphs")
}
