package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/superstep/superstep/runner"
)

// drainTime is how long running tasks get to finish when a server stops.
const drainTime = 20 * time.Second

// Serve serves h, which is or holds a [Handler] for r, until ctx ends. It then shuts
// both down, in the order that loses nothing: running tasks get 20 seconds to finish,
// and streams close without cancelling their runs, which go on in the next process.
func Serve(ctx context.Context, listener net.Listener, h http.Handler, r *runner.Runner) error {
	srv := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	served := make(chan error, 1)
	go func() { served <- srv.Serve(listener) }()
	var failure error
	select {
	case failure = <-served:
	case <-ctx.Done():
		defer func() { <-served }()
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	failure = errors.Join(failure, r.Shutdown(draining))

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if srv.Shutdown(closing) != nil { // a client is slow, or has connected and sent nothing
		return errors.Join(failure, srv.Close())
	}
	return failure
}
