package runner

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// An Option configures a [Runner].
type Option func(*config)

type config struct {
	context     func(context.Context, Run) (context.Context, error)
	find        func(context.Context, checkpoint.Thread) (*graph.Graph, error)
	takes       func(thread string) bool
	concurrency int
	graphLimits map[string]int
	queueLimit  int
	crashLimit  int
	retention   time.Duration
	lease       time.Duration
	log         *slog.Logger
	idle        bool
	engine      Engine
}

// The limits that hold unless an option says otherwise.
const (
	DefaultConcurrency = 1024
	DefaultQueueLimit  = 1000
	DefaultCrashLimit  = 5
)

func (c *config) check(graphs *catalog) error {
	for _, name := range slices.Sorted(maps.Keys(c.graphLimits)) {
		if graphs.byName[name] == nil {
			return fmt.Errorf("%w: WithGraphConcurrency names %q, but the graphs are %q", ErrUnknownGraph, name, graphs.names)
		}
	}
	limits := slices.AppendSeq([]int{c.concurrency, c.queueLimit, c.crashLimit}, maps.Values(c.graphLimits))
	if slices.Min(limits) < 1 || c.retention < 0 || c.lease < 10*time.Millisecond {
		return fmt.Errorf("%w: its limits must be at least 1, its lease at least 10ms, and its retention not negative", graph.ErrInvalid)
	}
	return nil
}

// WithContext has f make the context of each run from its Settings, such as the user
// that it runs for. It is called each time that the run starts or goes on, in whichever
// process that is. An error fails the run, and so does the end of that context, so a timeout
// on it bounds each stretch of work.
func WithContext(f func(context.Context, Run) (context.Context, error)) Option {
	return func(c *config) { c.context = f }
}

// WithConcurrency lets at most n runs work at once in this process. The rest stay
// queued. A run that is paused or asleep does not count, and one whose node waits for another
// run lends that its place.
func WithConcurrency(n int) Option { return func(c *config) { c.concurrency = n } }

// WithGraphConcurrency is [WithConcurrency] for the runs of one graph.
func WithGraphConcurrency(name string, n int) Option {
	return func(c *config) { c.graphLimits[name] = n }
}

// WithQueueLimit lets at most n runs, and as many signals, wait on one thread. One more
// is refused with [ErrQueueFull].
func WithQueueLimit(n int) Option { return func(c *config) { c.queueLimit = n } }

// WithCrashLimit sets how many times in a row a run may lose its process, with no task
// finishing, before it fails with [ErrCrashing]. Below 3, a run that only shares a
// process with the guilty one may fail too.
func WithCrashLimit(n int) Option { return func(c *config) { c.crashLimit = n } }

// WithRetention deletes the threads of the runner's graphs that are done, failed, stopped or
// still empty, once they have been so for age. By default nothing is deleted.
func WithRetention(age time.Duration) Option { return func(c *config) { c.retention = age } }

// WithLease sets how long a dead process keeps its threads. The default is 6 seconds.
func WithLease(d time.Duration) Option { return func(c *config) { c.lease = d } }

// WithLogger sets where failed runs and trouble with the store are logged. The default
// is [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// WithoutWorkers makes a runner that submits, answers and listens, and leaves the
// work to other processes.
func WithoutWorkers() Option { return func(c *config) { c.idle = true } }
