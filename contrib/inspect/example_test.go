package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// waitingOrder returns a store in which thread "acme/order-42" waits for an answer.
func waitingOrder() (checkpoint.Store, *graph.Graph, graph.Interrupt) {
	store := checkpoint.NewMemory()
	g, err := graph.New().
		AddNode("pay", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			_, err := confirm.Ask(ctx, "Pay 20 EUR?")
			return nil, err
		}).
		AddEdge(graph.Start, "pay").AddEdge("pay", graph.End).
		Compile(graph.WithCheckpointer(store), graph.WithName("orders"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = g.Thread("acme/order-42").Invoke(context.Background(), nil)
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		log.Fatal(err)
	}
	return store, g, paused.Interrupts[0]
}

// sessionOf stands for the host's own sign-in.
func sessionOf(*http.Request) (session struct{ Email, Tenant string }, err error) {
	session.Email, session.Tenant = "approver@example.com", "acme"
	return session, nil
}

func authorize(r *http.Request) (inspect.User, error) {
	session, err := sessionOf(r)
	if err != nil {
		return inspect.User{}, err
	}
	return inspect.User{Name: session.Email, Prefix: session.Tenant + "/"}, nil
}

func sayYes(server http.Handler, address string, in graph.Interrupt) {
	r := httptest.NewRequest(http.MethodPost, address+"api/answer?thread=acme/order-42", strings.NewReader(answer(in, "true")))
	r.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	server.ServeHTTP(w, r)
	fmt.Print(w.Code, " ", w.Body)
}

func Example() {
	store, g, question := waitingOrder()
	mux := http.NewServeMux()

	page, err := inspect.New(store, authorize, inspect.WithGraphs(g), inspect.WithHosts("admin.example.com"))
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()
	mux.Handle("/runs/", page)

	sayYes(mux, "https://admin.example.com/runs/", question)
	sayYes(mux, "https://admin.example.com/runs/", question)
	// Output:
	// 200 {"resumed":true}
	// 409 {"code":"already_answered","message":"question is already answered by approver@example.com"}
}

func ExampleForRunner() {
	store, g, question := waitingOrder()
	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Shutdown(context.Background()) //nolint:errcheck // It fails only if its context ends.
	mux := http.NewServeMux()

	page, err := inspect.ForRunner(r, authorize, inspect.WithHosts("admin.example.com"))
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()
	mux.Handle("/runs/", page)

	sayYes(mux, "https://admin.example.com/runs/", question)
	// Output: 200 {"resumed":true}
}

func ExampleWithResume() {
	store, _, question := waitingOrder()
	jobs := make(chan string, 1) // stands for a queue that workers read

	page, err := inspect.New(store, authorize,
		inspect.WithResume(func(ctx context.Context, thread string, answers ...graph.Answer) error {
			if err := graph.Stored(store, thread).Answer(ctx, answers...); err != nil {
				return err
			}
			jobs <- thread
			return nil
		}))
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()

	sayYes(page, "http://localhost/", question)
	fmt.Println("a worker resumes", <-jobs)
	// Output:
	// 200 {"resumed":true}
	// a worker resumes acme/order-42
}

func ExampleWithStarters() {
	store, g, _ := waitingOrder()
	find := func(context.Context, checkpoint.Thread) (*graph.Graph, error) { return g, nil } // a host would build it

	order := inspect.Starter{
		Name:   "order",
		Inputs: []byte(`{"type":"object","required":["item"],"properties":{"item":{"type":"string"}}}`),
		Prepare: func(ctx context.Context, thread string, form json.RawMessage) (*graph.Graph, state.Update, error) {
			fmt.Printf("preparing %s for %s\n", thread, form)
			return g, nil, nil
		},
	}
	list := func(context.Context) ([]inspect.Starter, error) { return []inspect.Starter{order}, nil }
	page, err := inspect.New(store, authorize, inspect.WithGraphFunc(find), inspect.WithStarters(list))
	if err != nil {
		log.Fatal(err)
	}
	defer page.Close()

	r := httptest.NewRequest(http.MethodPost, "http://localhost/api/start?thread=acme/order-43", strings.NewReader(`{"graph":"order","input":{"item":"tea"}}`))
	r.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	page.ServeHTTP(w, r)
	fmt.Println(w.Code)
	// Output:
	// preparing acme/order-43 for {"item":"tea"}
	// 200
}

func ExampleServe() {
	store, g, _ := waitingOrder()
	ctx, stop := context.WithCancel(context.Background())
	show := func(url string) {
		fmt.Println(strings.HasPrefix(url, "http://127.0.0.1:"))
		stop() // a program would print url, and stop on Ctrl-C
	}

	err := inspect.Serve(ctx, store, 0, "me", show, inspect.WithGraphs(g))
	if err != nil {
		log.Fatal(err)
	}
	// Output: true
}
