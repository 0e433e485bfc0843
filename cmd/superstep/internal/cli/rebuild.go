package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

// A graphSource rebuilds each run's graph from what is stored with it.
type graphSource struct {
	connector
	home   *runs.Home
	recent sync.Map // of func() built, by run

	mu          sync.Mutex
	connections map[string]*settings.Connection // shared by runs that chose alike
}

// A built is the result of building one run's graph.
type built struct {
	graph *graph.Graph
	err   error
}

// remembered is how long a built is used. The page asks several times a second, and a
// tool server that was down may since have come up.
const remembered = 15 * time.Second

func (s *graphSource) find(ctx context.Context, t checkpoint.Thread) (*graph.Graph, error) {
	key := fmt.Sprint(t.ID, " ", t.Created.UnixMicro(), " ", t.Graph) // It has no graph until it has its input.
	found, loaded := s.recent.LoadOrStore(key, sync.OnceValue(func() built {
		g, err := s.build(context.WithoutCancel(ctx), t)
		return built{g, err}
	}))
	if !loaded {
		time.AfterFunc(remembered, func() { s.recent.Delete(key) })
	}
	b := found.(func() built)()
	return b.graph, b.err
}

func (s *graphSource) build(ctx context.Context, t checkpoint.Thread) (*graph.Graph, error) {
	r, err := s.home.Get(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	w, err := r.Origin.Load()
	if err != nil {
		return nil, err
	}
	if r.Served {
		return s.outlineChat(w)
	}
	host, unready := s.host(ctx, w, r.Origin.Labels)
	if unready == nil {
		return s.home.Compile(w, host, func(yamlgraph.Event) {}, s.warn)
	}
	// Without its key or tools a run can still be drawn and answered.
	g, err := outline(w)
	return g, cmp.Or(err, fmt.Errorf("superstep ui cannot run this: %w", unready))
}

// outlineChat draws a served thread. Its next message is for the server's workflow, which
// may not be the one that is stored with the last.
func (s *graphSource) outlineChat(w *yamlgraph.Workflow) (*graph.Graph, error) {
	g, err := outline(w)
	if err != nil {
		return nil, err
	}
	g, err = s.home.AsChat(w, g, nil)
	return g, cmp.Or(err, errors.New(`"superstep serve" runs this thread`))
}

func (s *graphSource) host(ctx context.Context, w *yamlgraph.Workflow, labels map[string]string) (yamlgraph.Host, error) {
	choice, err := s.choose(&hostFlags{}, labels)
	if err != nil {
		return yamlgraph.Host{}, err
	}
	conn, err := s.connection(ctx, choice, labels)
	if err != nil {
		return yamlgraph.Host{}, err
	}
	host, _, err := hostFor(w, conn, true)
	return host, err
}

// connection returns the one for a run with these labels, which chose so.
func (s *graphSource) connection(ctx context.Context, choice settings.Choice, labels map[string]string) (*settings.Connection, error) {
	key := fmt.Sprintf("%q %q", labels[settings.LabelSettings], choice.Labels())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections[key] != nil {
		return s.connections[key], nil
	}
	conn, err := s.connect(ctx, choice)
	if err == nil {
		s.connections[key] = conn
	}
	return conn, err
}

func (s *graphSource) close() {
	for _, conn := range s.connections {
		s.disconnect(conn)
	}
}
