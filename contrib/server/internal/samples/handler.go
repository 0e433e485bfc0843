package samples

import (
	"net/http"

	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

// Handler serves r as the suite expects: anyone may do anything, and is told a node's
// own error.
func Handler(r *runner.Runner, items *memory.Store, options ...server.Option) (*server.Handler, error) {
	anyone := func(*http.Request, server.Action) (server.User, error) {
		return server.User{ID: "anyone", Rights: server.Everything}, nil
	}
	return server.New(r, anyone, append(options,
		server.WithMemory(items),
		server.WithErrorText(func(f *graph.Failure) string { return f.Message }),
		server.WithLimits(server.Limits{StreamsPerUser: 20_000}),
	)...)
}
