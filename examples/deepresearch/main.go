// Deepresearch answers a question from the files in a folder. A supervisor calls
// researcher graphs as tools, in parallel and under a cap on cost, and saves a report
// once you approve it. See README.md.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/examples/internal/provider"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/termtext"
)

type config struct {
	question     string
	dir, out, db string
	model        provider.Choice
	// These are in dollars, and the prices are for a million tokens.
	cost, inputPrice, outputPrice float64
}

func main() {
	var c config
	c.model.AddFlags(flag.CommandLine)
	flag.StringVar(&c.dir, "dir", ".", "the `folder` to research")
	flag.StringVar(&c.out, "out", "deepresearch.md", "the `file` for the report")
	flag.StringVar(&c.db, "db", "deepresearch.db", "the SQLite `file` that keeps the run")
	flag.Float64Var(&c.cost, "cost", 1, "the most `dollars` to spend")
	flag.Float64Var(&c.inputPrice, "input-price", -1, "the model's price for a million tokens of input, in `dollars`")
	flag.Float64Var(&c.outputPrice, "output-price", -1, "the model's price for a million tokens of output, in `dollars`")
	flag.Parse()
	c.question = strings.Join(flag.Args(), " ")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends a wait for your answer
	err := run(ctx, c, os.Stdin, os.Stdout)
	switch {
	case err == nil:
		return
	case errors.Is(err, budget.ErrExhausted):
		err = fmt.Errorf("%w; give a higher -cost to go on", err)
	case errors.Is(err, context.Canceled):
		err = errors.New("stopped; the same command goes on from here")
	}
	fmt.Fprintln(os.Stderr, termtext.Line(err.Error()))
	os.Exit(1)
}

// perDollar is how many of the budget's units of cost make a dollar.
const perDollar = 1e6

func (c config) connect(out io.Writer) (agent.Model, agent.Price, error) {
	if !c.model.Named() {
		fmt.Fprintln(out, scriptedNotice)
		return scripted(), scriptedPrice, nil
	}
	if c.inputPrice < 0 || c.outputPrice < 0 {
		return nil, agent.Price{}, errors.New("the cap on cost needs -input-price and -output-price; give 0 for a free model")
	}
	model, err := c.model.Connect()
	return model, agent.Price{Input: int64(c.inputPrice * perDollar), Output: int64(c.outputPrice * perDollar)}, err
}

func run(ctx context.Context, c config, in io.Reader, out io.Writer) error {
	if strings.TrimSpace(c.question) == "" {
		return errors.New(`give a question after the flags, such as "how are approvals and budgets stored"`)
	}
	model, price, err := c.connect(out)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(c.dir)
	if err != nil {
		return err
	}
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	store, err := sqlite.Open(ctx, c.db)
	if err != nil {
		return err
	}
	defer store.Close()

	save := func(markdown string) error { return os.WriteFile(c.out, []byte(markdown), 0o600) }
	g, err := team{model: model, price: price, files: folder.FS(), save: save}.build(
		graph.WithCheckpointer(store),
		graph.WithBusyWait(time.Minute), // for the lease of a process that was killed
		budget.WithCaps(budget.Amounts{budget.Cost: int64(c.cost * perDollar)}))
	if err != nil {
		return err
	}
	// The same question, folder and model find the same thread, and so go on with its run.
	id := sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.question, dir, c.model.Model}))
	return newTerminal(in, out, c.out).follow(ctx, g.Thread(fmt.Sprintf("%.8x", id)), c.question)
}
