package inspect

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/runner"
)

var errOldAddress = errors.New("this address does not work any more; open the one that the server printed when it last started")

// Serve runs the page for one person on this machine, until ctx ends. It then
// closes the handler, as [Handler.Close] does, and returns nil if all went well.
//
// It listens on 127.0.0.1, at port or at a free port if that is 0, and calls
// ready with the page's address. The address holds a new random token, and
// whoever has it acts under the name user.
//
// Nodes see the values of ctx. So Serve also takes up the threads of its graphs that are
// due with no request, as after a crash or a deadline.
func Serve(ctx context.Context, store checkpoint.Store, port int, user string, ready func(url string), options ...Option) error {
	options = append(slices.Clip(options), withValues(context.WithoutCancel(ctx)))
	return serve(ctx, port, user, ready, func(authorize func(*http.Request) (User, error)) (*Handler, error) {
		return New(store, authorize, options...)
	})
}

// ServeRunner is [Serve] for a program that has a runner, which it leaves running.
func ServeRunner(ctx context.Context, r *runner.Runner, port int, user string, ready func(url string), options ...Option) error {
	return serve(ctx, port, user, ready, func(authorize func(*http.Request) (User, error)) (*Handler, error) {
		return ForRunner(r, authorize, options...)
	})
}

// A handlerMaker is [New] or [ForRunner], given all but the func that authorises.
type handlerMaker func(authorize func(*http.Request) (User, error)) (*Handler, error)

func serve(ctx context.Context, port int, user string, ready func(url string), makeHandler handlerMaker) error {
	if user == "" || ready == nil {
		return invalid("Serve needs a user's name for the audit record, and a func that is told the address")
	}
	// The token is in the path, because a cookie would go to every port on this machine.
	token := rand.Text()
	h, err := makeHandler(func(r *http.Request) (User, error) {
		given, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return User{}, errOldAddress
		}
		return User{Name: user}, nil
	})
	if err != nil {
		return err
	}
	defer h.Close()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return fmt.Errorf("inspect: %w; choose another port, or 0 for any free one", err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", h)
	mux.Handle("/"+token+"/", h) // so that the address also works without its last slash
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(h.log.Handler(), slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) }}
	server.RegisterOnShutdown(h.close) // Streams would hold up the shutdown.
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	ready("http://" + listener.Addr().String() + "/" + token + "/")

	select {
	case err = <-served:
		_ = server.Close() // the listener has failed already
	case <-ctx.Done():
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		if server.Shutdown(last) != nil { // a browser may hold a connection that it never uses
			_ = server.Close()
		}
		<-served
	}
	return err
}

func withValues(values context.Context) Option {
	return func(c *config) error {
		c.values = values
		return nil
	}
}
