package graph

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
)

func (c *compiler) checkNode(n *node) {
	if !validName(n.name) {
		c.fail(ErrInvalid, "node name %q is empty or is not text", n.name)
	}
	if n.timeout < 0 || n.concurrency < 0 || n.retry.Attempts < 0 || n.retry.Delay < 0 || n.retry.MaxDelay < 0 {
		c.fail(ErrInvalid, "node %q has a negative timeout, concurrency or retry setting", n.name)
	}
	if n.sub == nil && n.body == nil {
		c.fail(ErrInvalid, "node %q has no func or compiled graph to run", n.name)
	}
}

// checkPaths finds nodes that a run cannot reach, or cannot end after.
func (c *compiler) checkPaths() {
	reached := c.Topo.Reached(append(c.misspelt, topo.Start))
	exits := slices.Clone(c.dangling)
	for i := range int32(len(c.nodes)) {
		n := &c.Topo.Nodes[i]
		dead := len(n.Next) == 0 && !n.Ends && !slices.Contains(c.dangling, i)
		switch {
		case dead && i == topo.Start:
			c.fail(ErrNoExit, "nothing leaves Start; add an edge from graph.Start to the first node")
		case dead:
			c.fail(ErrNoExit, "nothing leaves node %q; add an edge from it, perhaps to graph.End", n.Name)
		}
		if !reached[i] {
			c.fail(ErrUnreachable, "nothing leads from Start to %q; add an edge to it, or if a node goes there by Goto or Send, name it in that node's graph.Targets", n.Name)
		}
		if dead || n.Ends {
			exits = append(exits, i)
		}
	}
	for _, cycle := range c.Topo.EndlessCycles(exits) {
		c.fail(ErrNoExit, "the cycle of %s never ends; make one of its edges conditional, with a way out", quoted(c.Topo.Names(cycle)))
	}
}

// checkWriters finds declared writes that are sure to conflict.
func (c *compiler) checkWriters() {
	if !slices.ContainsFunc(c.nodes, func(n node) bool { return len(n.writes) > 0 }) {
		return
	}
	for together := range c.Topo.Together() {
		writers := map[*channel.Def]*node{}
		for _, i := range together {
			n := &c.nodes[i]
			for _, h := range n.writes {
				d := channel.DefOf(h)
				if first := writers[d]; first == nil {
					writers[d] = n
				} else if d != nil && !d.Reduces && first != n {
					c.faults = append(c.faults, conflict(d, []string{first.name, n.name}))
				}
			}
		}
	}
}

func conflict(d *channel.Def, nodes []string) error {
	writers := "nodes " + quoted(nodes)
	if len(slices.Compact(slices.Clone(nodes))) == 1 {
		writers = fmt.Sprintf("%d tasks of node %q", len(nodes), nodes[0])
	}
	return fmt.Errorf("%w: %s write channel %q in one superstep; give it a reducer with state.Reduced, or let one node write it",
		ErrConflict, writers, d.Name)
}

// checkOptions finds options that do not fit the graph. It looks at what holds now,
// so a faulty option that has been replaced is no fault.
func checkOptions(g *Graph) []error {
	faults := slices.Clip(g.faults)
	require := func(ok bool, format string, value any) {
		if !ok {
			faults = append(faults, fmt.Errorf("%w: "+format, ErrInvalid, value))
		}
	}
	require(!g.hasStepLimit || g.stepLimit > 0, "the step limit is %d; it must be at least 1", g.stepLimit)
	require(g.concurrency >= 0, "the concurrency limit is %d; it must not be negative", g.concurrency)
	require(g.sendLimit >= 0, "the limit on Sends is %d; it must not be negative", g.sendLimit)
	require(g.lease >= 10*time.Millisecond, "the lease is %v; it must be at least 10ms", g.lease)
	for _, name := range slices.Concat(g.pauseBefore, g.pauseAfter) {
		if g.prog.node(name) == nil {
			faults = append(faults, fmt.Errorf("%w: a breakpoint names %q; %s", ErrUnknownNode, name, g.prog.cure(name)))
		}
	}
	for _, m := range g.migrations {
		if err := checkMigration(m, g.prog); err != nil {
			faults = append(faults, err)
		}
	}
	if g.store != nil {
		faults = append(faults, g.prog.outline().unstorable...)
	}
	return faults
}

// checkSubgraphOptions finds options that only the thread's own graph can have, and
// that a subgraph was given otherwise.
func checkSubgraphOptions(g *Graph) (faults []error) {
	for i := 0; i < len(g.prog.nodes) && len(g.prog.Subgraphs) > 0; i++ {
		n := &g.prog.nodes[i]
		if n.sub == nil {
			continue
		}
		require := func(ok bool, option string) {
			if !ok {
				faults = append(faults, fmt.Errorf("%w: subgraph %q runs on its parent's thread, so its own %s would do nothing; give that option to the parent instead",
					ErrInvalid, n.name, option))
			}
		}
		sub := n.sub
		require(sub.store == nil || reflect.ValueOf(sub.store).Comparable() && sub.store == g.store, "WithCheckpointer")
		require(sub.lease == thread.DefaultLease || sub.lease == g.lease, "WithLease")
		require(sub.busyWait == 0 || sub.busyWait == g.busyWait, "WithBusyWait")
		require(!sub.abandon || g.abandon, "WithAbandon")
		require(!sub.hasSendLimit || g.hasSendLimit && sub.sendLimit == g.sendLimit, "WithSendLimit")
	}
	return faults
}

func runChecks(g *Graph, checks []func(Topology) error) (faults []error) {
	if len(checks) == 0 {
		return nil
	}
	topology := g.Topology()
	topology.Amended = g.amended
	for _, check := range checks {
		if err := check(topology); err != nil {
			faults = append(faults, err)
		}
	}
	return faults
}
