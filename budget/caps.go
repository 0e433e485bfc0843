package budget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
)

// A setting is one use of WithCaps or Caps.
type setting struct {
	caps   Amounts
	onNode bool
}

// WithCaps caps what each run may use. A unit with no cap is only counted.
//
// It replaces earlier caps on the same units, so a run that ran out can go on:
//
//	thread.With(budget.WithCaps(higher)).Resume(ctx)
//
// Caps that are given through With are stored with the run, and hold at every Resume
// until one replaces them or [WithoutCaps] clears them.
//
// On a graph that is used as a subgraph, it caps that subgraph's node. On one that a
// node calls, it caps each call, within the caps around that node.
func WithCaps(caps Amounts) graph.Option {
	s := &setting{caps: maps.Clone(caps)}
	options := []graph.Option{graph.WithSetting(s), graph.WithCheck(s.checkGraph), graph.WithRunMiddleware(recordCaps)}
	for unit, limit := range caps {
		options = append(options, graph.WithSafeguard(capPrefix+unit, limit))
	}
	return graph.WithOptions(options...)
}

// WithoutCaps clears the caps on those units that a run was given through With. The
// graph's own caps then hold again.
func WithoutCaps(units ...string) graph.Option {
	options := []graph.Option{graph.WithSetting(cleared(slices.Clone(units))), graph.WithRunMiddleware(recordCaps)}
	for _, unit := range units {
		options = append(options, graph.WithSafeguard(capPrefix+unit, nil))
	}
	return graph.WithOptions(options...)
}

// capPrefix and a unit are the key of a run's cap, among its safeguards.
const capPrefix = "budget/cap/"

// cleared is one use of WithoutCaps.
type cleared []string

// Caps caps what one node may use in a run, over all its visits and Sends. On a
// subgraph it covers every node inside. The run's caps apply as well, and a cap
// above the run's on the same unit is a fault at Compile.
func Caps(caps Amounts) graph.NodeOption {
	s := &setting{caps: maps.Clone(caps), onNode: true}
	return both(graph.Setting(s), graph.Check(s.checkNode))
}

func both[Option ~func(Config), Config any](first, second Option) Option {
	return func(c Config) { first(c); second(c) }
}

// recordCaps lets [Stored] show the run's caps before anything has been spent,
// and what a fork has given back.
func recordCaps(ctx context.Context, next func(context.Context) error) error {
	err := Transact(ctx, func(tx *graph.Tx, l *Ledger) error {
		stored, _ := accountEntry(nil).Get(tx)
		if !maps.Equal(stored.Caps, l.accounts(nil)[0].Caps) || stored.Branch != l.branch {
			l.put(l.accounts(nil)[0])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return next(ctx)
}

// merged returns the caps among settings, and the last setting to give any.
func merged(settings []any) (caps Amounts, last *setting) {
	caps = Amounts{}
	for _, value := range settings {
		if s, ok := value.(*setting); ok {
			maps.Copy(caps, s.caps)
			last = s
		}
	}
	return caps, last
}

func (s *setting) checkGraph(t graph.Topology) error {
	run, last := merged(t.Settings)
	if s != last {
		return nil // one report is enough
	}
	if t.Amended { // One run may well have less than a node is allowed.
		return run.check()
	}
	return errors.Join(append(checkNodes(t, nil, run), run.check())...)
}

func (s *setting) checkNode(t graph.Topology) error {
	err := s.caps.check()
	if err == nil {
		return nil
	}
	i := slices.IndexFunc(t.Nodes, func(n graph.TopologyNode) bool { return slices.Contains(n.Settings, any(s)) })
	if i < 0 {
		return err
	}
	return fmt.Errorf("the caps of node %q: %w", t.Nodes[i].Name, err)
}

func checkNodes(t graph.Topology, outer []string, run Amounts) (faults []error) {
	for _, n := range t.Nodes {
		path := append(slices.Clip(outer), n.Name)
		caps, _ := merged(n.Settings)
		for _, unit := range caps.units() {
			if limit, ok := run[unit]; ok && caps[unit] > limit {
				faults = append(faults, invalid("%s may use %d %q, but the run only %d; lower the one cap or raise the other",
					owner(path), caps[unit], unit, limit))
			}
		}
		if n.Subgraph != nil {
			faults = append(faults, checkNodes(*n.Subgraph, path, run)...)
		}
	}
	return faults
}

// A scope is the run, or a node with caps.
type scope struct {
	path    []string
	caps    Amounts
	cleared []string // the units that this call has taken the run's caps from
}

// scopesOf returns the scopes around the running node, the run first.
func scopesOf(ctx context.Context) ([]scope, error) {
	scopes, ofNode := []scope{{caps: Amounts{}}}, []Amounts{{}}
	for key, limit := range graph.Safeguards[int64](ctx, capPrefix) {
		scopes[0].caps[strings.TrimPrefix(key, capPrefix)] = limit
	}
	for _, units := range graph.Settings[cleared](ctx) {
		scopes[0].cleared = append(scopes[0].cleared, units...)
	}
	if err := scopes[0].caps.check(); err != nil {
		return nil, fmt.Errorf("the caps of %s: %w", owner(nil), err)
	}
	for path, s := range graph.Settings[*setting](ctx) {
		if len(path) == 0 { // The run's own caps are its safeguards.
			continue
		}
		if err := s.caps.check(); err != nil {
			return nil, fmt.Errorf("the caps of %s: %w", owner(path), err)
		}
		if len(path) > len(scopes[len(scopes)-1].path) {
			scopes, ofNode = append(scopes, scope{path: path, caps: Amounts{}}), append(ofNode, Amounts{})
		}
		if last := len(scopes) - 1; s.onNode {
			maps.Copy(ofNode[last], s.caps)
		} else {
			maps.Copy(scopes[last].caps, s.caps)
		}
	}
	// A subgraph is bound both by its own caps and by those of its node.
	for i, caps := range ofNode {
		for unit, n := range caps {
			scopes[i].caps.lower(unit, n)
		}
	}
	return scopes, nil
}
