package graphtest

import (
	"context"
	"slices"
	"sync"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A pathfinder puts a run's steps in an order that timing cannot change. A
// subgraph's steps are held back until the step around them commits.
type pathfinder struct {
	nodes map[string]bool // by full name; those of called graphs are not among them

	mu   sync.Mutex
	root trail
}

// A trail is the path of the run's graph, or of one task.
type trail struct {
	node  string
	names []string
	tasks map[string]*trail // those of the step under way, by key
}

// in returns the trail of the task that ctx belongs to. The pathfinder is its own context key.
func (p *pathfinder) in(ctx context.Context) *trail {
	if t, ok := ctx.Value(p).(*trail); ok {
		return t
	}
	return &p.root
}

// declares tells the graph's own nodes from those of a graph that a node calls, whose
// calls have no order but their timing.
func (p *pathfinder) declares(path []string, node string) bool {
	_, ok := p.nodes[fullName(path, node)]
	return ok
}

func (p *pathfinder) option() graph.Option {
	return graph.WithOptions(graph.WithMiddleware(p.enter), graph.WithObserver(p.observe))
}

func (p *pathfinder) enter(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
	task, _ := graph.Current(ctx)
	if !p.declares(task.Path, task.Node) {
		return next(ctx, s)
	}
	p.mu.Lock()
	around := p.in(ctx)
	if around.tasks == nil {
		around.tasks = map[string]*trail{}
	}
	if around.tasks[task.Key] == nil {
		around.tasks[task.Key] = &trail{node: task.Node}
	}
	ctx = context.WithValue(ctx, p, around.tasks[task.Key])
	p.mu.Unlock()
	return next(ctx, s)
}

func (p *pathfinder) observe(ctx context.Context, e graph.Event) {
	if e.Kind != graph.StepEnd || !p.declares(e.Path, e.Nodes[0]) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t, inner := p.in(ctx), map[string][][]string{}
	for _, task := range t.tasks {
		if len(task.names) > 0 {
			inner[task.node] = append(inner[task.node], task.names)
		}
	}
	for _, paths := range inner {
		slices.SortFunc(paths, slices.Compare)
	}
	for _, node := range e.Nodes {
		if paths := inner[node]; len(paths) > 0 {
			t.names, inner[node] = append(t.names, paths[0]...), paths[1:]
		} else {
			t.names = append(t.names, fullName(e.Path, node))
		}
	}
	t.tasks = nil
}
