package graph

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/persist"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// Compile checks the graph and makes it runnable. Its error is a [*CompileError]
// that lists every fault. The builder can be changed and compiled again.
func (b *Builder) Compile(options ...Option) (*Graph, error) {
	c := &compiler{program: &program{}, noOptions: &nodeConfig{}}
	c.addChannels(b.channels)
	c.inputs, c.outputs = c.newPort(b.inputs, "Inputs"), c.newPort(b.outputs, "Outputs")
	c.addNodes(b.nodes)
	c.addLinks(b)
	c.Topo.Seal()
	c.types = sync.OnceValue(c.findTypes)
	c.outline = sync.OnceValue(c.findOutline)
	c.checkPaths()
	c.checkWriters()
	c.checkOmissions()

	g := &Graph{prog: c.program, cache: &thread.Cache{}, config: config{lease: thread.DefaultLease}}
	WithOptions(options...)(&g.config)
	c.faults = slices.Concat(c.faults, checkSubgraphOptions(g), checkOptions(g), runChecks(g, slices.Concat(c.checks, g.checks)))
	if len(c.faults) > 0 {
		return nil, &CompileError{c.faults}
	}
	g.checks, g.amended = nil, true
	g.ownLimits, g.ownSettings = g.limits, len(g.settings)
	return g, nil
}

// A compiler builds a program, and gathers every fault on the way.
type compiler struct {
	*program
	noOptions *nodeConfig // shared by the nodes that have none
	faults    []error
	checks    []func(Topology) error // of the nodes

	// One typo should be one fault, so these nodes are excused from the checks of paths.
	misspelt []int32 // probably meant by an unknown name
	dangling []int32 // they have an edge to an unknown name
	hints    int
}

func (c *compiler) fail(kind error, format string, args ...any) {
	c.faults = append(c.faults, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
}

// validName reports whether name survives JSON and every store.
func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

func (c *compiler) addChannels(handles []state.AnyChannel) {
	c.Channels = make(map[string]*channel.Def, len(handles))
	var defs []*channel.Def
	for i, h := range handles {
		d := channel.DefOf(h)
		switch {
		case d == nil:
			c.fail(ErrInvalid, "channel %d given to New is a zero value; make it with state.Value or state.Reduced", i+1)
		case c.Channels[d.Name] == d:
		case c.Channels[d.Name] != nil:
			c.fail(ErrDuplicate, "two channels are named %q; declare it once and share the handle, or rename one", d.Name)
		default:
			if !validName(d.Name) {
				c.fail(ErrInvalid, "channel name %q is empty or is not text", d.Name)
			}
			if d.Broken {
				c.fail(ErrInvalid, "the reducer of channel %q is nil; take one from package reducer", d.Name)
			}
			c.Channels[d.Name] = d
			defs = append(defs, d)
		}
	}
	c.Layout = channel.NewLayout(defs, "pass it to graph.New")
}

func (c *compiler) addNodes(specs []nodeSpec) {
	c.Topo = topo.New(len(specs))
	c.nodes = make([]node, 1, len(specs)+1)
	c.nodes[topo.Start] = node{name: Start, nodeConfig: c.noOptions, readable: c.Layout, writable: c.Layout}
	for _, spec := range specs {
		if _, taken := c.Topo.Index(spec.name); taken || spec.name == End || isOutward(spec.name) {
			c.fail(ErrDuplicate, "the name of node %q is already taken; give it another", spec.name)
			continue
		}
		n := node{name: spec.name, body: spec.body, nodeConfig: c.configure(spec.options)}
		if spec.sub != nil && spec.sub.prog != nil {
			n.sub = spec.sub
		}
		n.index = c.Topo.Add(topo.Node{Name: n.name, Deferred: n.deferred, EachArrival: n.eachArrival})
		n.plain = n.sub == nil && n.timeout == 0 && n.concurrency == 0
		c.checkNode(&n)
		if n.sub != nil {
			c.addSubgraph(&n)
		}
		n.readable = c.restrict(&n, n.reads, "Reads")
		n.writable = c.restrict(&n, n.writes, "Writes")
		c.checks = append(c.checks, n.checks...)
		if n.cache != nil {
			c.addCache(&n)
		}
		c.nodes = append(c.nodes, n)
	}
}

func (c *compiler) configure(options []NodeOption) *nodeConfig {
	if len(options) == 0 {
		return c.noOptions
	}
	config := &nodeConfig{}
	for _, option := range options {
		if option != nil {
			option(config)
		}
	}
	return config
}

func (c *compiler) addSubgraph(n *node) {
	if n.sub.err != nil {
		c.faults = append(c.faults, fmt.Errorf("subgraph %q: %w", n.name, n.sub.err))
	}
	if n.reads != nil {
		c.fail(ErrInvalid, "subgraph %q has Reads; it reads the channels that it shares, so declare reads on its nodes", n.name)
	}
	put(&c.Subgraphs, n.index, persist.Subgraph{Program: &n.sub.prog.Program, Migrations: n.sub.migrations})
	c.observed = c.observed || n.sub.prog.observed || len(n.sub.observers) > 0
	for _, d := range n.sub.prog.allChannels() {
		if own := c.Channels[d.Name]; own != nil && own != d {
			c.fail(ErrDuplicate, "subgraph %q has another channel named %q; share one handle, or rename one", n.name, d.Name)
		}
		if !slices.Contains(c.nested[d.Name], d) {
			put(&c.nested, d.Name, append(c.nested[d.Name], d))
		}
	}
}

func (c *compiler) restrict(n *node, handles []state.AnyChannel, option string) *channel.Layout {
	if handles == nil {
		return c.Layout
	}
	var defs []*channel.Def
	for _, h := range handles {
		d := channel.DefOf(h)
		switch {
		case d == nil:
			c.fail(ErrInvalid, "the %s of node %q hold a zero channel", option, n.name)
		case c.Layout.Index(d) < 0:
			c.faults = append(c.faults, fmt.Errorf("the %s of node %q: %w", option, n.name, c.Layout.Missing(d)))
		default:
			defs = append(defs, d)
		}
	}
	return c.Layout.Restrict(defs, fmt.Sprintf("add it to the node's graph.%s, and to graph.New", option))
}

func (c *compiler) addLinks(b *Builder) {
	for _, e := range b.edges {
		from := c.origin(e.from, "an edge")
		to, ok := c.link(from, e.to, "an edge", true)
		switch {
		case !ok:
		case to <= topo.End:
			from.outward = append(from.outward, to)
		default:
			c.Topo.AddEdge(from.index, to)
		}
	}
	for _, r := range b.routers {
		from := c.origin(r.from, "a router")
		if r.one == nil && r.many == nil || len(r.to) == 0 {
			c.fail(ErrInvalid, "the router of %q needs a func, and after it every node that it may choose", r.from)
		}
		declared := c.linkAll(from, r.to, "a router")
		if from != nil {
			from.routers = append(from.routers, router{declared, r.one, r.many})
		}
	}
	for _, j := range b.joins {
		c.addJoin(j)
	}
	for i := range c.nodes {
		c.addOwnRoutes(&c.nodes[i])
	}
	c.leaves = len(c.Topo.OutwardNames()) > 0
}

// addOwnRoutes links a node to where it may route itself. A subgraph routes itself
// to wherever its nodes may route in their parent.
func (c *compiler) addOwnRoutes(n *node) {
	names := n.targets
	if n.sub != nil {
		for _, name := range n.sub.prog.Topo.OutwardNames() {
			names = added(names, strings.TrimPrefix(name, topo.ParentPrefix))
		}
	}
	n.gotos = c.linkAll(n, names, "Targets")
	if n.errorTarget != nil {
		var ok bool
		n.onError, ok = c.link(n, *n.errorTarget, "OnError", false)
		c.Topo.Nodes[n.index].Catches = ok
	}
}

func (c *compiler) addJoin(spec joinSpec) {
	if len(spec.from) == 0 || isOutward(spec.to) {
		c.fail(ErrInvalid, "the join to %q has no sources, or does not lead to a node of this graph", spec.to)
		return
	}
	to, known := c.target(nil, spec.to, "a join")
	var sources []int32
	for _, name := range spec.from {
		from := c.origin(name, "a join")
		if c.connect(from, to, known, true) {
			sources = append(sources, from.index)
		}
	}
	if known {
		c.Topo.AddJoin(sources, to)
	}
}

func (c *compiler) linkAll(from *node, names []string, what string) (t targets) {
	for _, name := range names {
		if to, ok := c.link(from, name, what, false); ok {
			t.names = append(t.names, name)
			t.indexes = append(t.indexes, to)
		}
	}
	if len(t.names) > 8 {
		t.byName = make(map[string]int32, len(t.names))
		for i, name := range t.names {
			t.byName[name] = t.indexes[i]
		}
	}
	return t
}

// link records a way from a node to the named target, and reports whether both exist.
func (c *compiler) link(from *node, name, what string, plain bool) (int32, bool) {
	to, known := c.target(from, name, what)
	return to, c.connect(from, to, known, plain)
}

func (c *compiler) connect(from *node, to int32, known, plain bool) bool {
	switch {
	case from != nil && known:
		c.Topo.Link(from.index, to, plain)
		return true
	case from != nil:
		c.dangling = append(c.dangling, from.index)
	case known && to > topo.End:
		c.misspelt = append(c.misspelt, to)
	}
	return false
}

func (c *compiler) origin(name, what string) *node {
	if index, ok := c.Topo.Index(name); ok {
		return &c.nodes[index]
	}
	if name == End {
		c.fail(ErrInvalid, "%s leaves End; nothing runs after End", what)
	} else {
		c.fail(ErrUnknownNode, "%s leaves %q; %s", what, name, c.hint(name, &c.dangling))
	}
	return nil
}

func (c *compiler) target(from *node, name, what string) (int32, bool) {
	if isOutward(name) {
		return c.Topo.Outward(name), true
	}
	if index, ok := c.Topo.Target(name); ok {
		return index, true
	}
	if from != nil {
		what += fmt.Sprintf(" from %q", from.name)
	}
	if name == Start {
		c.fail(ErrInvalid, "%s leads to Start; lead it to the first node instead", what)
	} else {
		c.fail(ErrUnknownNode, "%s leads to %q; %s", what, name, c.hint(name, &c.misspelt))
	}
	return 0, false
}

// maxHints keeps Compile linear when very many names are unknown.
const maxHints = 50

// hint suggests a name, and adds that node to excused.
func (c *compiler) hint(name string, excused *[]int32) string {
	c.hints++
	if c.hints > maxHints {
		return "add that node"
	}
	if strings.EqualFold(name, "start") {
		*excused = append(*excused, topo.Start)
	} else if nearest, ok := c.nearest(name); ok {
		index, _ := c.Topo.Index(nearest)
		*excused = append(*excused, index)
	}
	return c.cure(name)
}

// put sets a key of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
