// Chat serves an agent to any front end that is built on LangGraph's SDK. The agent
// streams its replies, remembers facts about its user, and asks before it sends a note.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/sqlitememory"
	"github.com/superstep/superstep/runner"
)

var messages = agent.Messages("messages")

type note struct {
	Text string `json:"text"`
}

func build(model agent.Model, items *memory.Store) (*graph.Graph, error) {
	// A tool needs approval unless it is marked Unattended, as the memory tools are.
	send := agent.NewTool("send_note", "Sends a note to the team.", func(_ context.Context, n note) (string, error) {
		log.Printf("note to the team: %q", n.Text)
		return "The note was sent.", nil
	})
	facts := func(ctx context.Context) (memory.Collection[memorytool.Fact], error) {
		caller, _ := server.CallerOf(ctx)
		return memory.Of[memorytool.Fact](caller.User.Memory(items), "facts"), nil
	}
	assistant := agent.Agent{
		Model:  model,
		System: "You are a helpful assistant. Save what you learn about the user, and recall it when it may help.",
		Tools:  append(memorytool.Tools(facts), send),
	}
	return assistant.Graph(messages).Inputs(messages).Outputs(messages).Compile(graph.WithName("agent"))
}

// authorize lets in whoever is at this machine. A real program checks a session or a key.
func authorize(r *http.Request, _ server.Action) (server.User, error) {
	host, _, _ := net.SplitHostPort(r.Host)
	if host != "localhost" && host != "127.0.0.1" {
		return server.User{}, errors.New("another site's name leads here")
	}
	return server.User{ID: "you", Rights: server.Chat | server.Approve | server.ReadMemory}, nil
}

func serve(ctx context.Context, listener net.Listener, model agent.Model, path, origin string) error {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer store.Close()
	items, err := sqlitememory.Open(ctx, store)
	if err != nil {
		return err
	}
	g, err := build(model, items)
	if err != nil {
		return err
	}
	r, err := runner.Start(store, []*graph.Graph{g})
	if err != nil {
		return err
	}
	h, err := server.New(r, authorize, server.WithMemory(items), server.WithOrigins(origin))
	if err != nil {
		return errors.Join(err, r.Shutdown(ctx))
	}
	return server.Serve(ctx, listener, h, r)
}

// scripted stands in for a model, so that the program runs with no key.
func scripted(req agent.Request) (agent.Reply, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == agent.RoleTool {
		return agenttest.Text("The tool says: " + last.Results[0].Text), nil
	}
	verb, rest, _ := strings.Cut(last.Text, " ")
	tool := map[string]string{"remember": "memory_save", "recall": "memory_recall", "send": "send_note"}[verb]
	if tool == "" {
		return agenttest.Text(`I am a script, not a model. Try "remember I like tea", "recall tea" or "send hello".`), nil
	}
	member := "text"
	if verb == "recall" {
		member = "query"
	}
	args, err := json.Marshal(map[string]string{member: rest})
	return agenttest.Calls(agenttest.Call(tool, string(args))), err
}

func run() (err error) {
	var choice provider.Choice
	choice.AddFlags(flag.CommandLine)
	port := flag.Int("port", 2024, "the port to listen on, at 127.0.0.1")
	path := flag.String("db", "chat.db", "the SQLite file")
	origin := flag.String("origin", "http://localhost:3000", "where the front end is served from")
	flag.Parse()

	var model agent.Model = agenttest.New(scripted)
	if choice.Named() {
		model, err = choice.Connect()
	} else {
		fmt.Println("No model was named, so a script is answering. See -help.")
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		return err
	}
	fmt.Printf("Serving the assistant \"agent\" at http://%s to pages from %s\n", listener.Addr(), *origin)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return serve(ctx, listener, model, *path, *origin)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
