package main

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// customer lets in whoever has the key. They may chat, but not approve.
func customer(key string) server.AuthorizeFunc {
	return func(req *http.Request, _ server.Action) (server.User, error) {
		if subtle.ConstantTimeCompare([]byte(req.Header.Get("X-Api-Key")), []byte(key)) != 1 {
			return server.User{}, errors.New("wrong key")
		}
		return server.User{ID: "customer", Rights: server.Chat}, nil
	}
}

func stepServe(ctx context.Context, _ string) error {
	store, err := sqlite.Open(ctx, "desk.db")
	if err != nil {
		return err
	}
	defer store.Close()
	b, err := assistant()
	if err != nil {
		return err
	}
	g, err := b.Inputs(messages).Outputs(messages).Compile(graph.WithName("desk"))
	if err != nil {
		return err
	}
	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		return err
	}
	return errors.Join(serve(ctx, r), r.Shutdown(ctx))
}

const instructions = `As the customer:
curl -H 'X-Api-Key: %s' http://%s/threads/ticket-7/runs/wait -d '%s'
As the clerk's manager:
%s
`

const firstMessage = `{"assistant_id": "desk", "if_not_exists": "create", "input": {"messages": [{"type": "human", "content": "Where is order 42?"}]}}`

// serve runs the API and the inspector until Ctrl-C.
func serve(ctx context.Context, r *runner.Runner) error {
	key := rand.Text()
	api, err := server.New(r, customer(key))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	web := &http.Server{Handler: api, ReadHeaderTimeout: 10 * time.Second}
	defer web.Close()
	go web.Serve(listener) //nolint:errcheck // It ends with Close.

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	show := func(page string) { fmt.Printf(instructions, key, listener.Addr(), firstMessage, page) }
	return inspect.ServeRunner(ctx, r, 0, "manager", show)
}
