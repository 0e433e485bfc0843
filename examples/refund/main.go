// Refund is a small HTTP service in which a refund waits for a manager's approval,
// across restarts, while the customer's conversation goes on. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/superstep/superstep/checkpoint/sqlite"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	db := flag.String("db", "refunds.db", "the SQLite file")
	flag.Parse()
	if err := run(*addr, *db, os.Getenv("MANAGER_TOKEN")); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}

func sampleOrders() map[string]order {
	return map[string]order{"A1": {"c1", 12000}, "A2": {"c1", 1500}, "B1": {"c2", 5000}}
}

// logPayment stands where a payment service would be called.
func logPayment(_ context.Context, key string, p payout) (string, error) {
	slog.Info("paying", "order", p.Order, "cents", p.Cents, "key", key)
	return key[:8], nil
}

func run(addr, db, token string) (err error) {
	if token == "" {
		return errors.New("set MANAGER_TOKEN to the secret that the manager will send")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	store, err := sqlite.Open(ctx, db)
	if err != nil {
		return err
	}
	defer store.Close()
	s, err := newService(store, sampleOrders(), logPayment, token)
	if err != nil {
		return err
	}
	// A payment that is under way finishes.
	defer func() { err = errors.Join(err, s.runs.Shutdown(context.Background())) }()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	slog.Info("listening", "addr", listener.Addr())
	server := &http.Server{Handler: s.handler(), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		stop() // so that a second signal ends the process at once
		return server.Shutdown(context.Background())
	}
}
