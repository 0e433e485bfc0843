package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/yamlgraph"
)

const tokenEnv = "SUPERSTEP_TOKEN"

var (
	validToken = regexp.MustCompile(`^[\w-]{16,}$`)
	// A thread's ID names the folder of its artifacts, on any file system.
	validThread = regexp.MustCompile(`^[a-z0-9_-]{0,100}$`)
	// The runner names the threads that a cron makes.
	cronThread = regexp.MustCompile(`^[\w+%.~-]+-\d{8}T\d{6}Z$`)
)

type serveFlags struct {
	hostFlags
	addr         string
	origins      []string
	hosts        []string
	allowUnknown bool
}

func serveCommand(e *env) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use: "serve ID [ID...]", Short: "Serve workflows to LangGraph's clients, with the inspector", ValidArgsFunction: completer{e}.workflows,
		Long: "Serve workflows to LangGraph's clients, with the inspector.\n\nEach workflow is a chat: a message is its task, and the reply is its result.\n" +
			"Clients send the token as their API key. It is $" + tokenEnv + ", or else a new random one.",
		Example: `  superstep serve blog.yaml --model rehearsal --origin http://localhost:3000`,
	}
	cmd.Flags().StringVar(&f.addr, "addr", "127.0.0.1:2024", "the `address` to listen on")
	cmd.Flags().StringArrayVar(&f.origins, "origin", nil, "an `origin` whose pages may call the server; repeat it for more")
	cmd.Flags().StringArrayVar(&f.hosts, "host", nil, "a `name` besides localhost under which the inspector is reached; repeat it for more")
	cmd.Flags().BoolVar(&f.allowUnknown, "allow-unknown-fields", false, "serve a file that has fields outside the format")
	f.register(cmd)
	must(cmd.Flags().MarkHidden("quiet")) // a server shows no progress
	return leaf(e.formatted(cmd), func(ctx context.Context, args []string) error {
		token := cmp.Or(os.Getenv(tokenEnv), rand.Text())
		if !validToken.MatchString(token) {
			return usagef("$%s must be at least 16 letters, digits, dashes or underscores", tokenEnv)
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process
		return serveWorkflows(ctx, e, args, &f, token)
	})
}

func serveWorkflows(ctx context.Context, e *env, ids []string, f *serveFlags, token string) error {
	var sessions []*session
	for _, id := range ids {
		w, err := e.catalog().find(id)
		if err != nil {
			return err
		}
		// Tools must outlast the signal, for the calls that are still running then.
		s, err := openSession(context.WithoutCancel(ctx), e, w, &f.hostFlags, nil, f.allowUnknown)
		if err != nil {
			return err
		}
		defer s.close()
		e.warnOfFindings(s.report)
		sessions = append(sessions, s)
	}
	return e.withHome(ctx, runs.Create, func(home *runs.Home) error { return serveSessions(ctx, e, home, sessions, f, token) })
}

// chatOf returns the graph that serves a session's workflow.
func chatOf(e *env, home *runs.Home, s *session) (*graph.Graph, error) {
	g, err := home.Compile(s.workflow, s.host, func(yamlgraph.Event) {}, e.warn)
	if err != nil {
		return nil, err
	}
	flags := runFlags{hostFlags: *s.flags}
	labels, err := flags.labels(s.choice)
	if err != nil {
		return nil, err
	}
	var options []graph.Option
	if s.flags.maxTurns > 0 {
		options = append(options, agent.WithTurnLimit(int(s.flags.maxTurns)))
	}
	return home.AsChat(s.workflow, g, labels, options...)
}

func serveSessions(ctx context.Context, e *env, home *runs.Home, sessions []*session, f *serveFlags, token string) error {
	var graphs []*graph.Graph
	var names []server.Option
	for _, s := range sessions {
		g, err := chatOf(e, home, s)
		if err != nil {
			return err
		}
		graphs = append(graphs, g)
		names = append(names, server.WithAssistantName(g.Name(), s.workflow.ID))
	}
	listener, err := net.Listen("tcp", f.addr)
	if err != nil {
		return fmt.Errorf("%w; choose another --addr", err)
	}
	defer listener.Close()
	log := slog.New(slog.NewTextHandler(e.err, nil))
	r, err := runner.Start(home.Store, graphs, runner.WithLogger(log))
	if err != nil {
		return err
	}
	mux, closePage, err := routesFor(r, f, token, log, names)
	if err != nil {
		return errors.Join(err, r.Shutdown(ctx))
	}
	defer closePage()
	announce(e, "http://"+listener.Addr().String(), token)
	return server.Serve(ctx, listener, mux, r)
}

// routesFor serves the protocol at the root, and the inspector under a path that holds
// the token, since a cookie would go to every port on this machine.
func routesFor(r *runner.Runner, f *serveFlags, token string, log *slog.Logger, options []server.Option) (_ http.Handler, closePage func(), _ error) {
	user := userName()
	check := func(given string) error {
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return errors.New("wrong token")
		}
		return nil
	}
	options = append(options, server.WithOrigins(f.origins...), server.WithLogger(log),
		// Whoever has the token can read the error in the inspector too.
		server.WithErrorText(func(f *graph.Failure) string { return f.Message }))
	api, err := server.New(r, func(req *http.Request, action server.Action) (server.User, error) {
		err := check(cmp.Or(req.Header.Get("X-Api-Key"), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")))
		if err == nil && !validThread.MatchString(action.Thread) && !cronThread.MatchString(action.Thread) {
			err = server.ErrForbidden
		}
		return server.User{ID: user, Rights: server.Everything}, err
	}, options...)
	if err != nil {
		return nil, nil, usageError{err}
	}
	page, err := inspect.ForRunner(r, func(req *http.Request) (inspect.User, error) {
		return inspect.User{Name: user}, check(req.PathValue("token"))
	}, inspect.WithLogger(log), inspect.WithHosts(f.hosts...))
	if err != nil {
		return nil, nil, usageError{err}
	}
	mux := http.NewServeMux()
	mux.Handle("/", api)
	mux.Handle("/inspect/{token}/", page)
	return mux, func() { page.Close() }, nil
}

func announce(e *env, base, token string) {
	inspector := base + "/inspect/" + token + "/"
	_ = e.print(map[string]string{"url": base, "token": token, "inspector": inspector}, func(p printer) { // Main reports a failed write
		p.linef("Serving at %s with the API key %s", base, token)
		p.linef("The inspector is at %s", inspector)
		p.linef("Whoever has the key can start runs and approve calls as you. Ctrl-C stops the server.")
	})
}
