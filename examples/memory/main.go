// Memory is a terminal chat that remembers its user. Each start is a new thread, so
// all that the model knows of earlier ones is what it chose to save.
//
//	echo "My cat is called Tom." | go run ./examples/memory
//	echo "What is my cat called?" | go run ./examples/memory
//
// With no -model, a scripted one stands in. A real one is OpenAI's, with its key in
// OPENAI_API_KEY. With -embedder, facts are recalled by meaning, and not by their words.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/memorytool"
	"github.com/superstep/superstep/agent/openai"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/sqlitememory"
	"github.com/superstep/superstep/state"
)

type config struct{ db, user, model, embedder string }

func main() {
	var c config
	flag.StringVar(&c.db, "db", "memory.db", "the SQLite file, for both threads and memory")
	flag.StringVar(&c.user, "user", "me", "whose memory to use")
	flag.StringVar(&c.model, "model", "", "the name of an OpenAI model")
	flag.StringVar(&c.embedder, "embedder", "", "the name of an OpenAI embedding model")
	flag.Parse()
	err := run(context.Background(), c, os.Stdin, os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, termtext.Line(err.Error()))
		os.Exit(1)
	}
}

var messages = agent.Messages("messages")

func run(ctx context.Context, c config, in io.Reader, out io.Writer) error {
	model, err := c.connect(out)
	if err != nil {
		return err
	}
	threads, err := sqlite.Open(ctx, c.db)
	if err != nil {
		return err
	}
	defer threads.Close()
	store, err := c.openMemory(ctx, threads)
	if err != nil {
		return err
	}
	assistant := agent.Agent{
		Model:  model,
		System: "Save what the user tells you about themselves. Recall before you answer a question about them.",
		Tools:  memorytool.Tools(memorytool.In(memory.Of[memorytool.Fact](store, "users", c.user))),
	}
	g, err := assistant.Graph(messages).Compile(graph.WithCheckpointer(threads))
	if err != nil {
		return err
	}
	return converse(ctx, g.Thread("chat-"+rand.Text()), in, out)
}

func (c config) connect(out io.Writer) (agent.Model, error) {
	if c.model == "" {
		fmt.Fprintln(out, "(A scripted model: it saves statements, and answers questions from memory.)")
		return scripted(), nil
	}
	return openai.New(openai.Config{Model: c.model})
}

func (c config) openMemory(ctx context.Context, threads *sqlite.Store) (*memory.Store, error) {
	if c.embedder == "" {
		return sqlitememory.Open(ctx, threads)
	}
	embedder, err := openai.NewEmbedder(openai.Config{Model: c.embedder})
	if err != nil {
		return nil, err
	}
	return sqlitememory.Open(ctx, threads, memory.WithEmbedder(c.embedder, embedder))
}

func converse(ctx context.Context, thread *graph.Thread, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		if line == "" {
			continue
		}
		final, err := thread.Invoke(ctx, state.Update{messages.Write([]agent.Message{agent.UserMessage(line)})})
		if err != nil {
			return err
		}
		history := messages.Get(final)
		fmt.Fprintln(out, termtext.Block(history[len(history)-1].Text, ""))
	}
	return lines.Err()
}
