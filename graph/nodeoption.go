package graph

import (
	"errors"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// A NodeOption configures one node.
type NodeOption func(*nodeConfig)

type nodeConfig struct {
	eachArrival, deferred bool

	targets       []string
	reads, writes []state.AnyChannel // nil if not declared
	timeout       time.Duration
	retry         RetryPolicy
	errorTarget   *string
	errorWrites   func(state.Snapshot, error) state.Update
	concurrency   int
	cache         *CachePolicy
	settings      []any
	checks        []func(Topology) error
}

// EachArrival makes a node run in the superstep after any of its edges fires,
// as in LangGraph, instead of waiting for the other branches.
func EachArrival() NodeOption { return func(c *nodeConfig) { c.eachArrival = true } }

// Deferred holds a node, once triggered, until nothing else is left to run.
func Deferred() NodeOption { return func(c *nodeConfig) { c.deferred = true } }

// Targets declares where a node may route itself, by putting [Goto] or [Send]
// in its update.
func Targets(nodes ...string) NodeOption {
	return func(c *nodeConfig) { c.targets = append(c.targets, nodes...) }
}

// Reads declares every channel that a node reads. Reading another fails it.
func Reads(channels ...state.AnyChannel) NodeOption {
	return func(c *nodeConfig) { c.reads = declare(c.reads, channels) }
}

// Writes declares every channel that a node writes. Writing another fails it.
// Compile can then find writes that are sure to conflict.
func Writes(channels ...state.AnyChannel) NodeOption {
	return func(c *nodeConfig) { c.writes = declare(c.writes, channels) }
}

func declare(old, more []state.AnyChannel) []state.AnyChannel {
	return channel.Flatten(slices.Concat(old, more))
}

// Timeout cancels the context of each attempt after d. The run still waits for
// the node to return, so the node must heed its context.
func Timeout(d time.Duration) NodeOption { return func(c *nodeConfig) { c.timeout = d } }

// Concurrency runs at most n of a node's tasks at once, within one run.
func Concurrency(n int) NodeOption { return func(c *nodeConfig) { c.concurrency = n } }

// OnError sends the run to another node when this one has failed its last
// attempt, in place of its edges and routers. If writes is not nil, what it
// returns stands in for the node's update. It is given the state that the task saw,
// so for a Send it can note which item failed: the target runs once, however many did.
// What the task has put in a [Draft], such as an agent's finished turns, is kept: it is
// in that state, and is merged before those writes.
//
// It does not catch a pause, the end of the run, or a mistake in the graph such
// as an unknown channel or target.
func OnError(target string, writes func(state.Snapshot, error) state.Update) NodeOption {
	return func(c *nodeConfig) { c.errorTarget, c.errorWrites = &target, writes }
}

// Setting attaches a value to a node. See [Settings].
func Setting(value any) NodeOption {
	return func(c *nodeConfig) { c.settings = append(c.settings, value) }
}

// Check is [WithCheck] for a node option. It is given the graph that the node is in.
func Check(check func(Topology) error) NodeOption {
	return func(c *nodeConfig) {
		if check != nil {
			c.checks = append(c.checks, check)
		}
	}
}

// Retry runs a node again when it fails. A subgraph goes on from the inner
// superstep that failed.
func Retry(policy RetryPolicy) NodeOption {
	if policy.Attempts == 0 {
		policy.Attempts = 3
	}
	if policy.Delay == 0 {
		policy.Delay = 200 * time.Millisecond
	}
	if policy.MaxDelay == 0 {
		policy.MaxDelay = max(30*time.Second, policy.Delay)
	}
	return func(c *nodeConfig) { c.retry = policy }
}

// A RetryPolicy says how to retry a node. The zero value is a usable policy.
//
// A pause is never retried. Nor is an error with a method Retryable() bool that
// reports false, such as a panic or an error marked by [Permanent].
type RetryPolicy struct {
	Attempts int              // in all; 3 by default
	Delay    time.Duration    // the first wait, which then doubles; 200ms by default
	MaxDelay time.Duration    // the longest wait; 30s by default
	If       func(error) bool // if set, only errors that it accepts are retried
}

func (p *RetryPolicy) allows(err error, tries int) bool {
	if tries >= p.Attempts || isFault(err) {
		return false
	}
	if e, ok := errors.AsType[retryable](err); ok && !e.Retryable() {
		return false
	}
	return p.If == nil || p.If(err)
}

func (p *RetryPolicy) wait(tries int) time.Duration {
	return backoff.Policy{First: p.Delay, Most: p.MaxDelay}.After(tries)
}

type retryable interface {
	error
	Retryable() bool
}

// Permanent marks err as not worth a retry. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }
func (permanent) Retryable() bool { return false }
