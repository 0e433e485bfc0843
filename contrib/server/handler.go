package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/rs/cors"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

// A Handler serves a runner's graphs. It keeps nothing between requests, so any
// number of them can serve one store. To mount it under a path, use [http.StripPrefix].
type Handler struct {
	runner     *runner.Runner
	authorize  AuthorizeFunc
	assistants []*assistant
	entry      http.Handler
	streams    streamCounter
	unflushed  sync.Once
	config
}

type config struct {
	graphs    []string
	names     map[string]string // of assistants, by graph
	memory    *memory.Store
	origins   []string
	log       *slog.Logger
	errorText func(*graph.Failure) string // nil by default
	limits    Limits
}

// Limits bound what clients can ask for. A field that is zero has its default.
type Limits struct {
	Body           int64 // bytes in a request; 16 MiB
	Streams        int   // streams and waits that are open at once; 20,000
	StreamsPerUser int   // the same for one user; 100
}

// An Option configures a handler.
type Option func(*config)

// WithGraphs serves only the named ones of the runner's graphs.
func WithGraphs(names ...string) Option {
	return func(c *config) { c.graphs = append([]string{}, names...) }
}

// WithAssistantName has clients know a graph by another name than its own.
func WithAssistantName(graphName, name string) Option {
	return func(c *config) { c.names[graphName] = name }
}

// WithMemory turns on the store's routes. Each user reaches their [User.Memory].
func WithMemory(store *memory.Store) Option { return func(c *config) { c.memory = store } }

// WithOrigins lets pages from these origins, such as "https://chat.example.com",
// call the handler, with their cookies. By default no other origin may.
func WithOrigins(origins ...string) Option {
	return func(c *config) { c.origins = append(c.origins, origins...) }
}

// WithErrorText words a run's failure for clients, and the error in a tool's result,
// whose Failure has only a Message. By default they are told only that the run or the
// call failed, since an error may hold what they should not see.
func WithErrorText(text func(*graph.Failure) string) Option {
	return func(c *config) { c.errorText = text }
}

// WithLogger sets where the errors that clients are not shown go. The default is
// [slog.Default]. A run's own failure goes to the runner's logger.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log = log } }

// WithLimits changes the limits on requests and streams.
func WithLimits(limits Limits) Option { return func(c *config) { c.limits = limits } }

// New returns a handler for r's graphs. Each must have declared what clients may
// write and see, with [graph.Builder.Inputs] and [graph.Builder.Outputs].
//
// Streams end when r shuts down, so do that before shutting down the HTTP server, as [Serve] does.
func New(r *runner.Runner, authorize AuthorizeFunc, options ...Option) (*Handler, error) {
	switch {
	case r == nil:
		return nil, errors.New("server: it needs a runner")
	case authorize == nil:
		return nil, errors.New("server: it needs a func that says who each request is from")
	}
	h := &Handler{runner: r, authorize: authorize, config: config{names: map[string]string{}}}
	for _, option := range options {
		option(&h.config)
	}
	h.fillDefaults()
	if err := errors.Join(h.addAssistants(), h.guardOrigins(h.newMux())); err != nil {
		return nil, fmt.Errorf("server: %w", err)
	}
	return h, nil
}

func (h *Handler) fillDefaults() {
	if h.log == nil {
		h.log = slog.Default()
	}
	if h.limits.Body <= 0 {
		h.limits.Body = 16 << 20
	}
	if h.limits.Streams <= 0 {
		h.limits.Streams = 20_000
	}
	if h.limits.StreamsPerUser <= 0 {
		h.limits.StreamsPerUser = 100
	}
	if h.graphs == nil {
		for _, g := range h.runner.Graphs() {
			h.graphs = append(h.graphs, g.Topology().Name)
		}
	}
	h.graphs = slices.Compact(slices.Sorted(slices.Values(h.graphs)))
}

func (h *Handler) addAssistants() error {
	for _, name := range h.graphs {
		g := h.runner.Graph(name)
		if g == nil {
			return fmt.Errorf("the runner has no graph named %q", name)
		}
		a, err := newAssistant(cmp.Or(h.names[name], name), g)
		if err != nil {
			return fmt.Errorf("graph %q: %w", name, err)
		}
		a.toolErrorText = h.toolErrorText
		if h.findAssistant(a.name) != nil {
			return fmt.Errorf("two assistants are named %q", a.name)
		}
		h.assistants = append(h.assistants, a)
	}
	for name := range h.names {
		if h.assistantOf(name) == nil {
			return fmt.Errorf("WithAssistantName names the graph %q, which is not served", name)
		}
	}
	return nil
}

// guardOrigins lets the named origins in. Any other page can neither read an answer
// nor, with a request that needs no preflight, act with the user's cookies.
func (h *Handler) guardOrigins(next http.Handler) error {
	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(http.StatusForbidden, "requests from this origin are not allowed").send(w)
	}))
	for _, origin := range h.origins {
		if strings.Contains(origin, "*") {
			return fmt.Errorf("the origin %q has a wildcard; name each origin", origin)
		}
		if err := guard.AddTrustedOrigin(origin); err != nil {
			return err
		}
	}
	h.entry = guard.Handler(next)
	if len(h.origins) > 0 {
		h.entry = cors.New(cors.Options{
			AllowedOrigins:   h.origins,
			AllowedMethods:   []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
			AllowedHeaders:   []string{"*"},
			ExposedHeaders:   []string{"Content-Location", "Location"},
			AllowCredentials: true,
			MaxAge:           600,
		}).Handler(h.entry)
	}
	return nil
}

func (h *Handler) warnUnflushed() {
	h.unflushed.Do(func() {
		h.log.Error("streams reach clients late, since a middleware's ResponseWriter cannot flush; give it a method Unwrap() http.ResponseWriter")
	})
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	h.entry.ServeHTTP(w, r)
}
