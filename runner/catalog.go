package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// Unnamed is what a runner calls its graph if that has no name.
const Unnamed = "graph"

// A catalog is a runner's graphs, each with the runner's store. It never changes.
type catalog struct {
	store  checkpoint.Store
	byName map[string]*graph.Graph
	names  []string                                                       // in the order given
	find   func(context.Context, checkpoint.Thread) (*graph.Graph, error) // may be nil
}

func (c *catalog) add(graphs []*graph.Graph) error {
	if c.store == nil || len(graphs) == 0 && c.find == nil || slices.Contains(graphs, nil) {
		return fmt.Errorf("%w: it needs a store, and at least one graph", graph.ErrInvalid)
	}
	for _, g := range graphs {
		name := cmp.Or(g.Name(), Unnamed)
		if c.byName[name] != nil {
			return fmt.Errorf("%w: two graphs are named %q; give each its own with graph.WithName", graph.ErrDuplicate, name)
		}
		g = g.With(graph.WithCheckpointer(c.store), graph.WithName(name))
		if err := g.Err(); err != nil {
			return fmt.Errorf("graph %q: %w", name, err)
		}
		c.byName[name] = g
		c.names = append(c.names, name)
	}
	return nil
}

// named returns one of the graphs that Start was given. The only one needs no name.
func (c *catalog) named(name string) (*graph.Graph, error) {
	if name == "" && len(c.names) == 1 {
		name = c.names[0]
	}
	if c.byName[name] == nil {
		return nil, fmt.Errorf("%w: %q; this runner has %q", ErrUnknownGraph, name, c.names)
	}
	return c.byName[name], nil
}

// toRun returns the graph that a thread belongs to, or that it is to belong to if one is wanted.
func (c *catalog) toRun(ctx context.Context, wanted string, info checkpoint.Thread) (*graph.Graph, error) {
	if c.find != nil && c.byName[info.Graph] == nil && (wanted == "" || wanted == info.Graph) {
		return c.onDemand(ctx, info)
	}
	g, err := c.named(cmp.Or(wanted, info.Graph))
	if err == nil && info.Graph != "" && info.Graph != g.Name() {
		return nil, fmt.Errorf("%w: it belongs to graph %q, not %q", graph.ErrInvalid, info.Graph, g.Name())
	}
	return g, err
}

func (c *catalog) onDemand(ctx context.Context, info checkpoint.Thread) (*graph.Graph, error) {
	g, err := c.find(ctx, info)
	if err == nil && g == nil {
		err = errors.New("none was found")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrUnknownGraph, err) //nolint:errorlint // The cause is not to be taken for the store's.
	}
	g = g.With(graph.WithCheckpointer(c.store))
	return g, g.Err()
}

// mayHave reports whether a thread of that graph may be one for this runner.
func (c *catalog) mayHave(graph string) bool { return c.byName[graph] != nil || c.find != nil }

// forQuery returns the Graphs of a query for threads of those graphs, and of any that
// [WithGraphFunc] may supply.
func (c *catalog) forQuery(names []string) []string {
	if c.find != nil {
		return nil
	}
	return names
}

// nameFor returns the graph's name under which workers are to look for a thread.
func (c *catalog) nameFor(info checkpoint.Thread) string {
	if info.Graph != "" || c.find != nil {
		return info.Graph
	}
	return c.names[0]
}

// claim has a post give a thread that has no graph's name the runner's only one, so that
// it is found when it is due.
func (c *catalog) claim(info checkpoint.Thread, post *checkpoint.Post) (*checkpoint.Post, error) {
	if info.Created.IsZero() && info.Status == "" {
		return nil, checkpoint.ErrNotFound
	}
	if info.Graph == "" && c.find == nil {
		g, err := c.named("")
		if err != nil {
			return nil, err
		}
		post.Graph = g.Name()
	}
	return post, nil
}
