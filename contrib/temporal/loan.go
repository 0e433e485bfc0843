package temporal

import (
	"context"
	"sync"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// loans are the runners through which a client's [Thread] handles act. Calls that
// overlap share one, and so its connection to the store. The last to return shuts it
// down, which is why a Client needs no closing.
type loans struct {
	mu      sync.Mutex
	byGraph map[*graph.Graph]*loan
}

type loan struct {
	runner *runner.Runner
	users  int
}

// borrow returns a runner for g that has no workers. Its Work stores what a run begins
// with, but starts no node.
func (c *Client) borrow(g *graph.Graph) (_ *runner.Runner, giveBack func(), _ error) {
	if err := checkNames(g); err != nil {
		return nil, nil, err
	}
	c.loans.mu.Lock()
	defer c.loans.mu.Unlock()
	l := c.loans.byGraph[g]
	if l == nil {
		stopped := make(chan struct{})
		close(stopped)
		r, err := c.Start([]*graph.Graph{g.With(graph.WithStop(stopped))}, runner.WithoutWorkers())
		if err != nil {
			return nil, nil, err
		}
		l = &loan{runner: r}
		c.loans.byGraph[g] = l
	}
	l.users++
	return l.runner, func() {
		if c.loans.release(g) {
			_ = l.runner.Shutdown(context.Background()) // It fails only if its context ends.
		}
	}, nil
}

// release reports whether the loan has no users left.
func (ls *loans) release(g *graph.Graph) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byGraph[g]
	l.users--
	if l.users == 0 {
		delete(ls.byGraph, g)
	}
	return l.users == 0
}
