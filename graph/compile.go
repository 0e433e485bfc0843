package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/suggest"
	"github.com/superstep/superstep/state"
)

// Compile checks the graph and makes it runnable. Its error is a [*CompileError]
// that lists every fault. The builder can be changed and compiled again.
func (b *Builder) Compile(options ...Option) (*Graph, error) {
	c := &compiler{program: &program{}, plain: &nodeConfig{}}
	c.addChannels(b.channels)
	c.addNodes(b.nodes)
	c.addLinks(b)
	c.shape = sync.OnceValue(c.findShape)
	c.types = sync.OnceValue(c.findTypes)
	c.checkPaths()
	c.checkWriters()

	g := &Graph{prog: c.program, cache: &cache{}, config: config{lease: defaultLease}}
	WithOptions(options...)(&g.config)
	c.faults = append(c.faults, g.checkOptions()...)
	if checks := slices.Concat(c.checks, g.checks); len(checks) > 0 {
		topology := g.Topology()
		for _, check := range checks {
			if err := check(topology); err != nil {
				c.faults = append(c.faults, err)
			}
		}
	}
	if len(c.faults) > 0 {
		return nil, &CompileError{c.faults}
	}
	return g, nil
}

type compiler struct {
	*program
	plain    *nodeConfig // shared by the nodes that have no options
	faults   []error
	checks   []func(Topology) error // of the nodes
	hints    int
	misspelt []int32 // nodes that were probably meant by an unknown name
	dangling []int32 // nodes with an edge to an unknown name
}

func (c *compiler) fail(kind error, format string, args ...any) {
	c.faults = append(c.faults, fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
}

// validName reports whether name survives JSON and every store.
func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

func (c *compiler) addChannels(handles []state.AnyChannel) {
	c.channels = make(map[string]*channel.Def, len(handles))
	var defs []*channel.Def
	for i, h := range handles {
		switch d := channel.DefOf(h); {
		case d == nil:
			c.fail(ErrInvalid, "channel %d given to New is a zero value; make it with state.Value or state.Reduced", i+1)
		case c.channels[d.Name] == d:
		case c.channels[d.Name] != nil:
			c.fail(ErrDuplicate, "two channels are named %q; declare it once and share the handle, or rename one", d.Name)
		default:
			if !validName(d.Name) {
				c.fail(ErrInvalid, "channel name %q is empty or is not text", d.Name)
			}
			if d.Broken {
				c.fail(ErrInvalid, "the reducer of channel %q is nil; take one from package reducer", d.Name)
			}
			c.channels[d.Name], defs = d, append(defs, d)
		}
	}
	c.layout = channel.NewLayout(defs, "pass it to graph.New")
}

func (c *compiler) addNodes(specs []nodeSpec) {
	c.index = make(map[string]int32, len(specs)+1)
	c.nodes = append(make([]node, 0, len(specs)+1), node{name: Start, nodeConfig: c.plain, readable: c.layout, writable: c.layout})
	c.index[Start] = startIndex
	for _, spec := range specs {
		if _, taken := c.index[spec.name]; taken || spec.name == End {
			c.fail(ErrDuplicate, "the name of node %q is already taken; give it another", spec.name)
			continue
		}
		n := node{name: spec.name, index: int32(len(c.nodes)), body: spec.body, sub: spec.sub, nodeConfig: c.plain}
		if len(spec.options) > 0 {
			n.nodeConfig = &nodeConfig{}
			for _, option := range spec.options {
				if option != nil {
					option(n.nodeConfig)
				}
			}
		}
		c.checkNode(&n)
		c.checks = append(c.checks, n.checks...)
		n.wrapped = n.sub != nil || n.timeout > 0 || n.concurrency > 0
		n.readable, n.writable = c.restrict(&n, n.reads, "Reads"), c.restrict(&n, n.writes, "Writes")
		c.index[n.name], c.nodes = n.index, append(c.nodes, n)
	}
}

func (c *compiler) checkNode(n *node) {
	if !validName(n.name) {
		c.fail(ErrInvalid, "node name %q is empty or is not text", n.name)
	}
	if n.timeout < 0 || n.concurrency < 0 || n.retry.Attempts < 0 || n.retry.Delay < 0 || n.retry.MaxDelay < 0 {
		c.fail(ErrInvalid, "node %q has a negative timeout, concurrency or retry setting", n.name)
	}
	if n.sub != nil && n.sub.prog == nil {
		n.sub = nil
	}
	if n.sub == nil {
		if n.body == nil {
			c.fail(ErrInvalid, "node %q has no func or compiled graph to run", n.name)
		}
		return
	}
	if n.sub.err != nil {
		c.faults = append(c.faults, fmt.Errorf("subgraph %q: %w", n.name, n.sub.err))
	}
	if n.reads != nil {
		c.fail(ErrInvalid, "subgraph %q has Reads; it reads the channels that it shares, so declare reads on its nodes", n.name)
	}
	if c.nested == nil {
		c.nested = map[string][]*channel.Def{}
	}
	for _, d := range n.sub.prog.allChannels() {
		if own := c.channels[d.Name]; own != nil && own != d {
			c.fail(ErrDuplicate, "subgraph %q has another channel named %q; share one handle, or rename one", n.name, d.Name)
		}
		if !slices.Contains(c.nested[d.Name], d) {
			c.nested[d.Name] = append(c.nested[d.Name], d)
		}
	}
}

func (c *compiler) restrict(n *node, handles []state.AnyChannel, option string) *channel.Layout {
	if handles == nil {
		return c.layout
	}
	var defs []*channel.Def
	for _, h := range handles {
		switch d := channel.DefOf(h); {
		case d == nil:
			c.fail(ErrInvalid, "the %s of node %q hold a zero channel", option, n.name)
		case c.layout.Index(d) < 0:
			c.faults = append(c.faults, fmt.Errorf("the %s of node %q: %w", option, n.name, c.layout.Missing(d)))
		default:
			defs = append(defs, d)
		}
	}
	return c.layout.Restrict(defs, fmt.Sprintf("add it to the node's graph.%s, and to graph.New", option))
}

func (c *compiler) addLinks(b *Builder) {
	for _, e := range b.edges {
		from := c.origin(e.from, "an edge")
		switch to, ok := c.target(from, e.to, "an edge"); {
		case !c.link(from, to, ok, true):
		case to == endIndex:
			from.plainEnd = true
		default:
			from.edges = append(from.edges, to)
		}
	}
	for _, r := range b.routers {
		from := c.origin(r.from, "a router")
		if r.one == nil && r.many == nil || len(r.to) == 0 {
			c.fail(ErrInvalid, "the router of %q needs a func, and after it every node that it may choose", r.from)
		}
		if t := c.targets(from, r.to, "a router"); from != nil {
			from.routers = append(from.routers, router{t, r.one, r.many})
		}
	}
	for _, j := range b.joins {
		c.addJoin(j)
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		n.gotos = c.targets(n, n.targets, "Targets")
		if n.errorTarget != nil {
			to, ok := c.target(n, *n.errorTarget, "OnError")
			if n.onError = to; !c.link(n, to, ok, false) {
				n.errorTarget = nil
			}
		}
	}
	for i := range c.nodes {
		c.nodes[i].tidy()
	}
}

func (c *compiler) addJoin(spec joinSpec) {
	if len(spec.from) == 0 {
		c.fail(ErrInvalid, "the join to %q has no sources", spec.to)
		return
	}
	to, ok := c.target(nil, spec.to, "a join")
	j := join{to: to}
	for _, name := range spec.from {
		if from := c.origin(name, "a join"); c.link(from, to, ok, true) {
			j.from = append(j.from, from.index)
		}
	}
	slices.Sort(j.from)
	j.from = slices.Compact(j.from)
	id := int32(len(c.joins))
	for slot, from := range j.from {
		c.nodes[from].arrives = append(c.nodes[from].arrives, arrival{id, int32(slot)})
	}
	if c.joins = append(c.joins, j); to == endIndex {
		c.endJoins = append(c.endJoins, id)
	} else if ok {
		c.nodes[to].joined = append(c.nodes[to].joined, id)
	}
}

func (c *compiler) targets(from *node, names []string, what string) (t targets) {
	for _, name := range names {
		if to, ok := c.target(from, name, what); c.link(from, to, ok, false) {
			t.names, t.indexes = append(t.names, name), append(t.indexes, to)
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

// link records a way from one node to another, if both are known.
func (c *compiler) link(from *node, to int32, known, plain bool) bool {
	switch {
	case from == nil:
		if known && to != endIndex {
			c.misspelt = append(c.misspelt, to)
		}
		return false
	case !known:
		c.dangling = append(c.dangling, from.index)
	case to == endIndex:
		from.ends = true
	default:
		from.next = append(from.next, to)
		c.nodes[to].sources = append(c.nodes[to].sources, source{from.index, plain})
	}
	return known
}

// tidy sorts a node's edges, and removes repeats.
func (n *node) tidy() {
	slices.Sort(n.edges)
	slices.Sort(n.next)
	n.edges, n.next = slices.Compact(n.edges), slices.Compact(n.next)
	slices.SortFunc(n.sources, func(a, b source) int { return int(a.from - b.from) })
	kept := n.sources[:0]
	for _, s := range n.sources {
		if last := len(kept) - 1; last >= 0 && kept[last].from == s.from {
			kept[last].plain = kept[last].plain || s.plain
		} else {
			kept = append(kept, s)
		}
	}
	n.sources, n.waits = kept, len(kept) > 1 && !n.eachArrival
}

func (c *compiler) origin(name, what string) *node {
	if i, ok := c.index[name]; ok {
		return &c.nodes[i]
	}
	if name == End {
		c.fail(ErrInvalid, "%s leaves End; nothing runs after End", what)
	} else {
		c.fail(ErrUnknownNode, "%s leaves %q; %s", what, name, c.hint(name, &c.dangling))
	}
	return nil
}

func (c *compiler) target(from *node, name, what string) (int32, bool) {
	i, ok := c.index[name]
	switch {
	case name == End:
		return endIndex, true
	case ok && i != startIndex:
		return i, true
	case from != nil:
		what += fmt.Sprintf(" from %q", from.name)
	}
	if ok {
		c.fail(ErrInvalid, "%s leads to Start; lead it to the first node instead", what)
	} else {
		c.fail(ErrUnknownNode, "%s leads to %q; %s", what, name, c.hint(name, &c.misspelt))
	}
	return 0, false
}

// maxHints keeps Compile linear when very many names are unknown.
const maxHints = 50

// hint suggests a name, and adds that node to excused, so that one typo is
// reported as one fault.
func (c *compiler) hint(name string, excused *[]int32) string {
	if c.hints++; c.hints > maxHints {
		return "add that node"
	}
	if strings.EqualFold(name, "start") {
		*excused = append(*excused, startIndex)
	} else if nearest, ok := suggest.Nearest(name, maps.Keys(c.index)); ok {
		*excused = append(*excused, c.index[nearest])
	}
	return c.cure(name)
}

// cure says what to do about an unknown node name.
func (p *program) cure(name string) string {
	if word := strings.ToLower(name); word == "start" || word == "end" {
		return "did you mean graph." + strings.ToUpper(word[:1]) + word[1:] + "?"
	}
	if nearest, ok := suggest.Nearest(name, maps.Keys(p.index)); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the graph has no such node"
}
