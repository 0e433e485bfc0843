// Approval pauses an order until a person confirms it. Any answer but yes, and
// the end of input, declines it.
//
//	go run ./examples/approval
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// An Order is what the person is asked about.
type Order struct {
	Item  string
	Count int
}

var (
	order    = state.Value[Order]("order")
	approved = state.Value[bool]("approved")
	confirm  = hitl.NewQuestion[Order, bool]("confirm")
)

// A shop stands for the outside world: its effects are lines of output.
type shop struct{ w io.Writer }

func (sh shop) review(ctx context.Context, s state.Snapshot) (state.Update, error) {
	// The node runs again after the pause, and Once keeps it from reserving twice.
	reserved, err := graph.Once(ctx, "reserve", func(context.Context) (Order, error) {
		_, err := fmt.Fprintln(sh.w, "reserved")
		return order.Get(s), err
	})
	if err != nil {
		return nil, err
	}
	ok, err := confirm.Ask(ctx, reserved)
	if err != nil {
		return nil, err
	}
	return state.Update{approved.Write(ok)}, nil
}

func (sh shop) announce(text string) graph.NodeFunc {
	return func(context.Context, state.Snapshot) (state.Update, error) {
		_, err := fmt.Fprintln(sh.w, text)
		return nil, err
	}
}

func decision(s state.Snapshot) string {
	if approved.Get(s) {
		return "ship"
	}
	return "release"
}

func run(ctx context.Context, r io.Reader, w io.Writer) error {
	sh := shop{w}
	g, err := graph.New(order, approved).
		AddNode("review", sh.review).
		AddNode("ship", sh.announce("shipped")).
		AddNode("release", sh.announce("released")).
		AddEdge(graph.Start, "review").
		AddConditionalEdges("review", decision, "ship", "release").
		AddEdge("ship", graph.End).
		AddEdge("release", graph.End).
		Compile(graph.WithCheckpointer(checkpoint.NewMemory()))
	if err != nil {
		return err
	}
	t := g.Thread("order-42")
	_, err = t.Invoke(ctx, state.Update{order.Write(Order{Item: "teapots", Count: 12})})
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		return err
	}

	// With a SQLite or PostgreSQL store, the rest could happen in another process.
	in := paused.Interrupts[0]
	asked, err := confirm.Prompt(in)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Ship %d %s? [y/N] ", asked.Count, asked.Item)
	line, err := bufio.NewReader(r).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	word := strings.ToLower(strings.Trim(line, "\ufeff \t\r\n"))
	_, err = t.Resume(ctx, confirm.Answer(in.ID, word == "y" || word == "yes"))
	return err
}

func main() {
	if err := run(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "approval:", err)
		os.Exit(1)
	}
}
