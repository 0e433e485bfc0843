// Agent is a terminal chat with a model that keeps notes in a folder. It reads
// them freely, and writes one only with your approval. See README.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/termtext"
)

type config struct {
	model             provider.Choice
	notes, db, thread string
	tokens            int64
}

func main() {
	var c config
	c.model.AddFlags(flag.CommandLine)
	flag.StringVar(&c.notes, "notes", "notes", "the folder that the model may use")
	flag.StringVar(&c.db, "db", "chat.db", "the SQLite file")
	flag.StringVar(&c.thread, "thread", "chat", "the conversation to start or carry on")
	flag.Int64Var(&c.tokens, "tokens", 500_000, "the most tokens to spend on each of your messages")
	flag.Parse()
	// Ctrl-C simply ends the process: the thread has all that is needed to go on.
	if err := run(context.Background(), c, os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, termtext.Line(err.Error()))
		os.Exit(1)
	}
}

var messages = agent.Messages("messages")

func run(ctx context.Context, c config, in io.Reader, out io.Writer) error {
	model, err := c.model.Connect()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.notes, 0o700); err != nil {
		return err
	}
	folder, err := os.OpenRoot(c.notes)
	if err != nil {
		return err
	}
	defer folder.Close()
	store, err := sqlite.Open(ctx, c.db)
	if err != nil {
		return err
	}
	defer store.Close()

	assistant := agent.Agent{
		Model:  model,
		System: "You keep the user's notes. Be brief.",
		Tools:  noteTools(folder),
		Window: agent.Window{Tokens: 50_000, Summarize: true},
	}
	g, err := graph.New(messages).
		AddNode("assistant", assistant.Node(messages), assistant.NodeOptions(messages)...).
		AddEdge(graph.Start, "assistant").
		AddEdge("assistant", graph.End).
		Compile(graph.WithCheckpointer(store), budget.WithCaps(budget.Amounts{budget.Tokens: c.tokens}))
	if err != nil {
		return err
	}
	return converse(ctx, g.Thread(c.thread), in, out)
}
