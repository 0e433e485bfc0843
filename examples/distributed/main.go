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

	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

const usage = `usage: distributed worker | inspect
       distributed start | approve | reject | cancel | resume | status ORDER
Set DATABASE_URL, and TEMPORAL_ADDRESS unless it is localhost:7233`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) (err error) {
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

	var options []runner.Option
	if args[0] != "worker" {
		options = append(options, runner.WithoutWorkers())
	}
	// With runner.Start in its place, all that follows would work without Temporal.
	r, err := c.Start([]*graph.Graph{g}, options...)
	if err != nil {
		return err
	}
	// Running nodes finish, and other workers go on from there.
	defer func() { err = errors.Join(err, r.Shutdown(context.Background())) }()

	switch args[0] {
	case "worker":
		fmt.Fprintln(out, "working; press Ctrl-C to hand over")
		<-ctx.Done()
		return nil
	case "inspect":
		return inspect.Serve(ctx, store, 0, "operator", func(url string) { fmt.Fprintln(out, url) },
			inspect.WithGraphs(g), inspect.WithResume(c.Resumer(g)))
	}
	current, err := obey(ctx, r, args[0], args[1])
	if err != nil {
		return err
	}
	if args[0] == "status" {
		fmt.Fprintln(out, current.Status)
		return nil
	}
	return report(ctx, out, r, current)
}

// obey gives one command to an order's thread, and returns the run that it concerns.
func obey(ctx context.Context, r *runner.Runner, command, id string) (runner.Run, error) {
	switch command {
	case "start": // The key makes a second start harmless.
		return r.Submit(ctx, id, runner.Request{Input: state.Update{order.Write(id)}, Key: "start"})
	case "resume":
		return r.Submit(ctx, id, runner.Request{Resume: true, IfBusy: runner.Reject})
	}
	runs, err := r.Runs(ctx, id, 0, 1)
	if err != nil {
		return runner.Run{}, err
	}
	if len(runs) == 0 {
		return runner.Run{}, fmt.Errorf("order %q has no run; resume it", id)
	}
	current := runs[0]
	switch command {
	case "approve", "reject":
		err = decide(ctx, r, current, command == "approve")
	case "cancel":
		err = r.Cancel(ctx, id, current.ID)
	}
	return current, err
}

func decide(ctx context.Context, r *runner.Runner, current runner.Run, approve bool) error {
	requests := hitl.Requests(current.Interrupts)
	if len(requests) == 0 {
		return fmt.Errorf("order %q is %s, and has nothing to decide", current.Thread, current.Status)
	}
	if approve {
		return r.Answer(ctx, current.Thread, requests[0].Accept("operator", ""))
	}
	return r.Answer(ctx, current.Thread, requests[0].Reject("operator", ""))
}

// report waits for a run, and says where it has led.
func report(ctx context.Context, out io.Writer, r *runner.Runner, current runner.Run) error {
	current, err := r.Wait(ctx, current.Thread, current.ID)
	if err != nil {
		return err
	}
	if current.Status == runner.Failed {
		return current.Err()
	}
	if current.Status != runner.Paused && current.Status != runner.Done {
		fmt.Fprintln(out, current.Status)
		return nil
	}
	values, err := r.Graph(current.Graph).Thread(current.Thread).StateAt(ctx, current.Checkpoint)
	if err != nil {
		return err
	}
	if current.Status == runner.Paused {
		fmt.Fprintf(out, "waiting for approval; findings: %q\n", findings.Get(values))
	} else {
		fmt.Fprintln(out, result.Get(values))
	}
	return nil
}
