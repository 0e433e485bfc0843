package samples

import (
	"net/http"
	"regexp"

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
		server.WithErrorText(ownText),
		server.WithLimits(server.Limits{StreamsPerUser: 20_000}),
	)...)
}

// where matches what the engine puts before a node's error.
var where = regexp.MustCompile(`^(node "[^"]*"( in "[^"]*")?: )+`)

func ownText(f *graph.Failure) string { return where.ReplaceAllString(f.Message, "") }
