package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/cmd/superstep/internal/settings"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/yamlgraph"
)

func uiCommand(e *env) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use: "ui", Short: "Watch runs and decide on their calls in a browser",
		Long: "Watch runs and decide on their calls in a browser.\n\nThe page is served on 127.0.0.1 alone, and its address holds a new random token.\n" +
			"A run that you answer there goes on in this process, with the model and tools that it began with.",
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` to listen on (default any free one)")
	return leaf(e.formatted(cmd), func(ctx context.Context, _ []string) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process
		return e.withHome(ctx, runs.Create, func(home *runs.Home) error {
			graphs := &graphSource{connector: e.connector(), home: home, connections: map[string]*settings.Connection{}}
			defer graphs.close()
			ready := func(url string) {
				_ = e.print(map[string]string{"url": url}, func(p printer) { // Main reports a failed write
					p.linef("Open %s", url)
					p.linef("Whoever has that address can approve calls as you. Ctrl-C stops the page.")
				})
			}
			return inspect.Serve(ctx, home.Store, int(port), userName(), ready,
				inspect.WithGraphFunc(graphs.find), inspect.WithLogger(slog.New(slog.NewTextHandler(e.err, nil))))
		})
	})
}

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
	key := fmt.Sprint(t.ID, " ", t.Created.UnixMicro())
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
	host, unready := s.host(ctx, w, r.Origin.Labels)
	if unready == nil {
		return s.home.Compile(w, host, func(yamlgraph.Event) {}, s.warn)
	}
	// Without its key or tools a run can still be drawn and answered.
	g, err := outline(w)
	return g, cmp.Or(err, fmt.Errorf("superstep ui cannot run this: %w", unready))
}

func (s *graphSource) host(ctx context.Context, w *yamlgraph.Workflow, labels map[string]string) (yamlgraph.Host, error) {
	choice, err := s.choose(&hostFlags{}, labels)
	if err != nil {
		return yamlgraph.Host{}, err
	}
	key := fmt.Sprintf("%q %q", labels[settings.LabelSettings], choice.Labels())
	s.mu.Lock()
	defer s.mu.Unlock()
	conn := s.connections[key]
	if conn == nil {
		conn, err = s.connect(ctx, choice)
		if err != nil {
			return yamlgraph.Host{}, err
		}
		s.connections[key] = conn
	}
	host, _, err := hostFor(w, conn, true)
	return host, err
}

func (s *graphSource) close() {
	for _, conn := range s.connections {
		s.disconnect(conn)
	}
}
