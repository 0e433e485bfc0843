package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// These examples need both servers, so they are compiled but not run. The program
// in examples/distributed is run by its test.

func ExampleClient_Start() {
	var ( // as in the package's example
		conn  client.Client
		store checkpoint.Store
		g     *graph.Graph
	)
	ctx := context.Background()

	c, err := temporal.New(conn, "orders", store)
	if err != nil {
		log.Fatal(err)
	}
	r, err := c.Start([]*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}

	run, err := r.Submit(ctx, "order-42", runner.Request{Key: "placed"})
	fmt.Println(run.Status, err)
	if err := r.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	item := state.Value[string]("item")
	shipped := state.Value[bool]("shipped")
	confirm := hitl.NewQuestion[string, bool]("confirm")
	g, err := graph.New(item, shipped).
		AddNode("ship", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			ok, err := confirm.Ask(ctx, item.Get(s))
			return state.Update{shipped.Write(ok)}, err
		}).
		AddEdge(graph.Start, "ship").
		AddEdge("ship", graph.End).
		Compile(graph.WithName("orders"))
	if err != nil {
		log.Fatal(err)
	}

	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	conn, err := client.DialContext(ctx, client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS")})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	c, err := temporal.New(conn, "orders", store)
	if err != nil {
		log.Fatal(err)
	}

	// In each worker process:
	w, err := c.NewWorker(worker.Options{}, g)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Start(); err != nil {
		log.Fatal(err)
	}
	defer w.Stop()

	// In any process:
	t := c.Thread(g, "order-42")
	if err := t.Start(ctx, state.Update{item.Write("lamp")}); err != nil && !errors.Is(err, temporal.ErrStarted) {
		log.Fatal(err)
	}
	out, err := t.Wait(ctx)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		if err := t.Resume(ctx, confirm.Answer(paused.Interrupts[0].ID, true)); err != nil {
			log.Fatal(err)
		}
		out, err = t.Wait(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(shipped.Get(out))
}

func ExampleThread_StartAfter() {
	var t *temporal.Thread // as in the package's example
	ctx, message := context.Background(), state.Value[string]("message")

	status, err := t.Status(ctx)
	if err != nil {
		log.Fatal(err)
	}
	// However often this is sent, it starts one run.
	err = t.StartAfter(ctx, status.Run, state.Update{message.Write("and tomorrow?")})
	if err != nil && !errors.Is(err, temporal.ErrStarted) {
		log.Fatal(err)
	}
}

func ExampleClient_Resumer() {
	var ( // as in the package's example
		c     *temporal.Client
		g     *graph.Graph
		store checkpoint.Store
	)
	var authorize func(*http.Request) (inspect.User, error) // the host's own sign-in

	page, err := inspect.New(store, authorize, inspect.WithGraphs(g), inspect.WithResume(c.Resumer(g)))
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()
	http.Handle("/threads/", page)
}
