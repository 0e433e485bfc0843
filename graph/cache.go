package graph

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

// Cache gives a task the update of an earlier task of the node that read the same values,
// and does not call the node. Of identical tasks that start together in one process, one
// runs. The node's middleware and routers run all the same. Declare its [Reads], or every
// channel counts.
//
// Only a task's first attempt uses the cache. Nothing is kept of one that fails, is stopped,
// asks a question, uses package memory, or has a call that needs approval, fails or is over
// budget. That holds inside the graphs that it calls too. See also [NoCache].
func Cache(policy CachePolicy) NodeOption { return func(c *nodeConfig) { c.cache = &policy } }

// A CachePolicy says how long a node's results are kept, where, and for whom.
type CachePolicy struct {
	// TTL is how long a result is kept. It is required.
	TTL time.Duration
	// Scope names those who may share a result, and is required. It must cover whatever the
	// node learns from its context or thread, such as the user; if there is nothing, give
	// [Everyone]. A task whose scope is "" does not use the cache.
	Scope func(context.Context) string
	// Store, if set, keeps results across processes, for graphs that have the same name.
	// Otherwise the compiled node keeps the latest 64 MiB of them.
	Store *memory.Store
	// Version sets this code's results apart from those that other code left in the Store.
	Version string
}

// A CacheEvent is the Data of a [Custom] event. It says that a task's update came from the
// [Cache], or else why the cache was passed over.
type CacheEvent struct {
	Hit  bool   `json:"hit"`
	Note string `json:"note,omitzero"`
}

// NoCache keeps the running task's result out of the [Cache], and so too the results of
// the tasks around it. The reason becomes the Note of a [CacheEvent].
func NoCache(ctx context.Context, reason string) { attemptOf(ctx).spoil(reason) }

func (a *attempt) spoil(reason string) {
	for ; a != nil; a = a.frame.owner {
		if a.node.cache != nil {
			_ = a.with(func(u *usage) error { u.spoilt = &reason; return nil }) // If it has ended, its result is settled.
		}
	}
}

// A cachedNode stands in for the body of a node that has a [Cache].
type cachedNode struct {
	CachePolicy
	body  NodeFunc
	shelf shelf

	// A singleflight.Group would run the body on another goroutine, and hand one task's
	// error or panic to the rest.
	mu      sync.Mutex
	flights map[string]*flight
}

// A flight is the one task of a process that is looking up or working out a result.
type flight struct {
	done   chan struct{}
	result []cachedWrite
	shared bool // the result may be used; both are set before done is closed
}

func (c *compiler) addCache(n *node) {
	switch {
	case n.sub != nil:
		c.fail(ErrInvalid, "subgraph %q has a Cache; give it to the subgraph's nodes, or to a node that invokes that graph", n.name)
	case n.cache.TTL <= 0:
		c.fail(ErrInvalid, "the Cache of node %q needs a TTL above zero", n.name)
	case n.cache.Scope == nil:
		c.fail(ErrInvalid, "the Cache of node %q needs a Scope: a func that names the user, or graph.Everyone to share its results among all users and threads", n.name)
	}
	for _, d := range c.Layout.Defs {
		if n.readable.Index(d) >= 0 && d.Type.Err != nil {
			c.fail(ErrInvalid, "the Cache of node %q cannot be keyed by channel %q; leave it out of the node's graph.Reads: %v", n.name, d.Name, d.Type.Err)
		}
	}
	cached := &cachedNode{CachePolicy: *n.cache, body: n.body, shelf: newLocalShelf(n.cache.TTL), flights: map[string]*flight{}}
	if cached.Store != nil {
		cached.shelf = storedShelf{memory.Of[[]cachedWrite](cached.Store, "graph/cache").WithTTL(cached.TTL)}
		name := n.name
		c.checks = append(c.checks, func(t Topology) error {
			if t.Name == "" {
				return fmt.Errorf("%w: the Cache of node %q has a Store, so the graph needs a name of its own; give Compile graph.WithName", ErrInvalid, name)
			}
			return nil
		})
	}
	n.body = cached.run
}

func (c *cachedNode) run(ctx context.Context, s state.Snapshot) (state.Update, error) {
	a, err := attemptFor(ctx, "a node with a Cache")
	if err != nil {
		return nil, err
	}
	scope := c.Scope(ctx)
	key, note := c.keyOf(a, scope, s)
	if note != "" {
		Emit(ctx, CacheEvent{Note: note})
		return c.body(ctx, s)
	}
	f, leads := c.join(key)
	if leads {
		defer c.land(key, f)
		f.result, f.shared = c.shelf.get(ctx, key)
	} else if a.frame.await(ctx, receive(f.done)) < 0 {
		return nil, Halted(ctx)
	}
	if f.shared {
		update, err := restoreCached(a.frame.g.prog, a.node.writable, f.result)
		if err == nil {
			Emit(ctx, CacheEvent{Hit: true})
			return update, nil
		}
	}
	if !leads {
		f = &flight{} // The leader had nothing to share, so each of the others runs alone.
	}
	return c.compute(watch(ctx, a, scope), a, s, key, f)
}

// compute calls the node, and shares its result through f and the shelf if that is safe.
func (c *cachedNode) compute(ctx *watched, a *attempt, s state.Snapshot, key string, f *flight) (state.Update, error) {
	f.shared = false
	update, err := c.body(ctx, s)
	if err != nil {
		return nil, err
	}
	note := whyNotCached(ctx, a)
	if note == "" {
		f.result, err = storeCached(a, update)
		f.shared = err == nil
	}
	if f.shared {
		err = c.shelf.put(ctx, key, f.result)
	}
	if err != nil {
		note = "its update could not be kept: " + err.Error()
	}
	if note != "" {
		Emit(ctx, CacheEvent{Note: note})
	}
	return update, nil
}

func whyNotCached(ctx *watched, a *attempt) (note string) {
	if asked := ctx.asked.Load(); asked != nil {
		return fmt.Sprintf("it looked up %s, which may differ between callers; give it a Scope other than Everyone", *asked)
	}
	if a.frame.halted(ctx) != nil {
		return "it was told to stop"
	}
	_ = a.with(func(u *usage) error { // The attempt lasts until its node returns.
		switch {
		case u.spoilt != nil:
			note = "it depends on more than the state: " + *u.spoilt
		case u.paused || u.halted || u.fault != nil:
			note = "it has not finished"
		}
		return nil
	})
	return note
}

// keyOf returns the key of a task's result, or else why it has none.
func (c *cachedNode) keyOf(a *attempt, scope string, s state.Snapshot) (key, note string) {
	if a.number > 1 {
		return "", "it is not the task's first attempt"
	}
	for outer := a.frame.owner; outer != nil; outer = outer.frame.owner {
		if outer.node == a.node {
			return "", "the node is inside a call of its own" // It might wait for itself.
		}
	}
	if scope == "" {
		return "", "its scope is empty"
	}
	parts := []string{a.frame.g.name, a.node.name, c.Version, scope}
	for d, cell := range channel.Snapshot(s).All() {
		data, err := encodeWrite(d, cell)
		if err != nil {
			return "", "what it reads makes no key: " + err.Error()
		}
		parts = append(parts, d.Name, strconv.FormatUint(d.Type.Hash, 16), string(data))
	}
	sum := record.Sum(0, parts...)
	return hex.EncodeToString(sum[:]), ""
}

func (c *cachedNode) join(key string) (f *flight, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.flights[key]; f != nil {
		return f, false
	}
	c.flights[key] = &flight{done: make(chan struct{})}
	return c.flights[key], true
}

func (c *cachedNode) land(key string, f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, key)
	close(f.done)
}
