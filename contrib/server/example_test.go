package server_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func Example() {
	word, greeting := state.Value[string]("word"), state.Value[string]("greeting")
	b := graph.New(word, greeting).Inputs(word).Outputs(greeting)
	b.AddNode("greet", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		caller, _ := server.CallerOf(ctx)
		return state.Update{greeting.Write(word.Get(s) + ", " + caller.User.ID)}, nil
	})
	g, err := b.AddEdge(graph.Start, "greet").AddEdge("greet", graph.End).Compile(graph.WithName("greeter"))
	if err != nil {
		log.Fatal(err)
	}
	r, err := runner.Start(checkpoint.NewMemory(), []*graph.Graph{g})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = r.Shutdown(context.Background()) }()

	h, err := server.New(r, func(req *http.Request, _ server.Action) (server.User, error) {
		if req.Header.Get("X-Api-Key") != "ann's key" {
			return server.User{}, errors.New("unknown key")
		}
		return server.User{ID: "ann", Rights: server.Chat}, nil
	})
	if err != nil {
		log.Fatal(err)
	}

	req := httptest.NewRequest("POST", "/runs/wait", strings.NewReader(`{"assistant_id":"greeter","input":{"word":"Hello"}}`))
	req.Header.Set("X-Api-Key", "ann's key")
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, req)
	fmt.Println(answer.Body)
	// Output: {"greeting":"Hello, ann"}
}
