package graph

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// An Option configures a graph. Give it to [Builder.Compile], or later to
// [Graph.With] or [Thread.With].
//
// Limits and breakpoints that are given through With are stored with a thread's run,
// and hold at a later Resume: see [WithSafeguard].
type Option func(*config)

type config struct {
	// These concern a whole run on a thread.
	store    checkpoint.Store
	name     string
	lease    time.Duration
	busyWait time.Duration
	abandon  bool

	limits
	ownLimits   limits               // as Compile left them
	ownGuards   record.SafeguardList // given to Compile
	givenGuards []record.Safeguard   // given through With, in order
	amended     bool                 // Compile is over, so any further option comes through With

	runAhead      bool
	stops         []<-chan struct{}
	middleware    []Middleware
	runMiddleware []RunMiddleware
	observers     []func(context.Context, Event)
	settings      []any
	ownSettings   int // how many of those were given to Compile
	checks        []func(Topology) error
	migrations    []persist.Migration
	faults        []error // of options that no later one can replace
}

// added never shares its result with list, which another copy of the graph holds.
func added[T any](list []T, items ...T) []T { return append(slices.Clip(list), items...) }

func (c *config) require(ok bool, format string, args ...any) {
	if !ok {
		c.faults = added(c.faults, fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...)))
	}
}

// WithCheckpointer gives the store in which [Graph.Thread] keeps its threads.
func WithCheckpointer(store checkpoint.Store) Option { return func(c *config) { c.store = store } }

// WithName names the graph. The name is stored with its threads, so that a host
// with several graphs can tell which one a thread belongs to.
func WithName(name string) Option { return func(c *config) { c.name = name } }

// WithStepLimit lets each call run at most n supersteps, and then fail with
// [ErrStepLimit]. The default is the number of nodes plus 100, and never stops
// a graph that has no cycle. A subgraph counts its own steps; unless it sets a
// limit, it gets the higher of its default and n.
func WithStepLimit(n int) Option {
	return func(c *config) {
		c.stepLimit, c.hasStepLimit = n, true
		c.guard(StepLimitKey, n)
	}
}

// WithConcurrency runs at most n nodes at once within a run, those in subgraphs and
// called graphs included. A subgraph's own task takes no place, and a node gives its
// place to a graph that it calls. The default, 0, is no limit.
func WithConcurrency(n int) Option {
	return func(c *config) {
		c.concurrency = n
		c.guard(ConcurrencyKey, n)
	}
}

// DefaultSendLimit keeps a large batch within a process's files and processors.
const DefaultSendLimit = 256

// WithSendLimit lets at most n Sends of a run work at once, at all depths together.
// The nodes of a subgraph or called graph that a Send started count in its place.
// The default is [DefaultSendLimit], and 0 is no limit. A called graph's own limit
// holds for each call, within the run's.
func WithSendLimit(n int) Option {
	return func(c *config) {
		c.sendLimit, c.hasSendLimit = n, true
		c.guard(SendLimitKey, n)
	}
}

// WithLease sets how long a dead runner keeps its thread busy. A live one renews
// its lease three times in that span. The default is 6 seconds.
func WithLease(d time.Duration) Option { return func(c *config) { c.lease = d } }

// WithStop stops a run gracefully once stop is closed. Running tasks finish and
// are stored, no more start, and the call returns [ErrStopped]. If it is given
// more than once, closing any of the channels stops the run.
func WithStop(stop <-chan struct{}) Option { return func(c *config) { c.stops = added(c.stops, stop) } }

// WithBusyWait has a call wait up to d for a busy thread, before it fails with
// [checkpoint.ErrBusy]. A job that restarts after a crash should wait for longer
// than the lease. The default is not to wait.
func WithBusyWait(d time.Duration) Option { return func(c *config) { c.busyWait = d } }

// WithAbandon lets new input replace a thread's unfinished run. The writes of
// its finished tasks are kept, and so is each [Draft]. Its other tasks and its
// questions are dropped.
func WithAbandon() Option { return func(c *config) { c.abandon = true } }

// Abandons reports whether the graph has [WithAbandon].
func (g *Graph) Abandons() bool { return g.abandon }

// WithPauseBefore pauses before any superstep in which one of nodes would run.
// It replaces any earlier WithPauseBefore.
func WithPauseBefore(nodes ...string) Option {
	return func(c *config) {
		c.pauseBefore = slices.Clone(nodes)
		c.guard(PauseBeforeKey, orNil(nodes))
	}
}

// WithPauseAfter pauses after any superstep in which one of nodes ran, unless it
// was the last. It replaces any earlier WithPauseAfter.
func WithPauseAfter(nodes ...string) Option {
	return func(c *config) {
		c.pauseAfter = slices.Clone(nodes)
		c.guard(PauseAfterKey, orNil(nodes))
	}
}

// orNil has an empty list of breakpoints clear the stored one.
func orNil(nodes []string) any {
	if len(nodes) == 0 {
		return nil
	}
	return nodes
}

// A Middleware wraps each attempt of each node: the graph's own, its subgraphs and their
// nodes, and those of a graph that a node calls. A graph that a middleware calls is not
// wrapped. [Current] says which node it is.
type Middleware func(ctx context.Context, s state.Snapshot, next NodeFunc) (state.Update, error)

// WithMiddleware adds a middleware. The first one added is the outermost.
func WithMiddleware(m Middleware) Option {
	return func(c *config) {
		c.require(m != nil, "a middleware is nil")
		c.middleware = added(c.middleware, m)
	}
}

// A RunMiddleware wraps the supersteps of one call. It must call next once. Its
// context can use [Current], [Settings], [Values] and the run's entries in the
// [Journal]. That of a subgraph or called graph wraps each stretch of its supersteps.
type RunMiddleware func(ctx context.Context, next func(context.Context) error) error

// WithRunMiddleware adds a run middleware. The first one added is the outermost.
func WithRunMiddleware(m RunMiddleware) Option {
	return func(c *config) {
		c.require(m != nil, "a run middleware is nil")
		c.runMiddleware = added(c.runMiddleware, m)
	}
}

// WithObserver has observe called with each event, under Invoke as under Stream.
// A run makes one such call at a time, and waits for it. The context is not a node's,
// so [Emit] does nothing with it.
func WithObserver(observe func(context.Context, Event)) Option {
	return func(c *config) {
		c.require(observe != nil, "an observer is nil")
		if observe != nil {
			c.observers = added(c.observers, observe)
		}
	}
}

// WithSetting attaches a value to the graph. See [Settings].
func WithSetting(value any) Option {
	return func(c *config) { c.settings = added(c.settings, value) }
}

// WithCheck adds a check of the graph's shape and settings to Compile or With,
// which reports its error among the faults.
func WithCheck(check func(Topology) error) Option {
	return func(c *config) {
		c.require(check != nil, "a check is nil")
		if check != nil {
			c.checks = added(c.checks, check)
		}
	}
}

// WithOptions makes one option of several.
func WithOptions(options ...Option) Option {
	return func(c *config) {
		for _, option := range options {
			if option != nil {
				option(c)
			}
		}
	}
}
