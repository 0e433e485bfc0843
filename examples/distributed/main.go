// Distributed runs a graph with an approval on Temporal workers. It needs the two
// servers that docs/temporal.md shows how to start.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

const usage = `usage: distributed worker | inspect
       distributed start | approve | reject | cancel | resume | status ORDER
Set DATABASE_URL, and TEMPORAL_ADDRESS unless it is localhost:7233`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	commands := map[int][]string{1: {"worker", "inspect"}, 2: {"start", "approve", "reject", "cancel", "resume", "status"}}
	if len(args) == 0 || !slices.Contains(commands[len(args)], args[0]) || os.Getenv("DATABASE_URL") == "" {
		return errors.New(usage)
	}
	g, err := refunds()
	if err != nil {
		return err
	}
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer store.Close()
	warnings := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	conn, err := client.DialContext(ctx, client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS"), Logger: log.NewStructuredLogger(warnings)})
	if err != nil {
		return fmt.Errorf("connecting to Temporal: %w", err)
	}
	defer conn.Close()
	c, err := temporal.New(conn, "refunds", store)
	if err != nil {
		return err
	}

	switch args[0] {
	case "worker":
		w, err := c.NewWorker(worker.Options{}, g)
		if err != nil {
			return err
		}
		if err := w.Start(); err != nil {
			return err
		}
		defer w.Stop() // running nodes finish, and other workers go on from there
		fmt.Fprintln(out, "working; press Ctrl-C to hand over")
		<-ctx.Done()
		return nil
	case "inspect":
		return inspect.Serve(ctx, store, 0, "operator", func(url string) { fmt.Fprintln(out, url) },
			inspect.WithGraphs(g), inspect.WithResume(c.Resumer(g)))
	}
	return drive(ctx, out, c.Thread(g, args[1]), args[0], args[1])
}

// drive gives one command to a thread, and reports where that leads.
func drive(ctx context.Context, out io.Writer, t *temporal.Thread, command, id string) (err error) {
	switch command {
	case "start":
		err = t.Start(ctx, state.Update{order.Write(id)})
	case "approve", "reject":
		err = decide(ctx, t, command == "approve")
	case "cancel":
		err = t.Cancel(ctx)
	case "resume":
		err = t.Resume(ctx)
	case "status":
		s, err := t.Status(ctx)
		if err == nil {
			fmt.Fprintf(out, "%s; next: %q; scheduled: %t\n", s.Status, s.Next, s.Scheduled)
		}
		return err
	}
	if err != nil {
		return err
	}
	values, err := t.Wait(ctx)
	switch _, paused := errors.AsType[*graph.Paused](err); {
	case paused:
		fmt.Fprintf(out, "waiting for approval; findings: %q\n", findings.Get(values))
	case errors.Is(err, graph.ErrStopped):
		fmt.Fprintln(out, "cancelled")
	case err == nil:
		fmt.Fprintln(out, result.Get(values))
	default:
		return err
	}
	return nil
}

func decide(ctx context.Context, t *temporal.Thread, approve bool) error {
	s, err := t.Status(ctx)
	if err != nil {
		return err
	}
	requests := hitl.Requests(s.Interrupts)
	if len(requests) == 0 {
		return fmt.Errorf("order %q is %s, and has nothing to decide", s.ID, s.Status)
	}
	if approve {
		return t.Resume(ctx, requests[0].Accept("operator", ""))
	}
	return t.Resume(ctx, requests[0].Reject("operator", ""))
}
