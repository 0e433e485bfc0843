// Parallel studies a text in two branches at once. One branch has two steps and
// the other has one, and the report still runs once, after both.
//
//	go run ./examples/parallel the quick fox and the lazy dog
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	text   = state.Value[string]("text")
	words  = state.Reduced("words", reducer.Union[string]())
	facts  = state.Reduced("facts", reducer.Append[string]()) // both branches write it
	report = state.Value[string]("report")
)

func fact(format string, args ...any) state.Write {
	return facts.Write([]string{fmt.Sprintf(format, args...)})
}

func measure(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{fact("%d characters", utf8.RuneCountInString(text.Get(s)))}, nil
}

func split(_ context.Context, s state.Snapshot) (state.Update, error) {
	all := strings.Fields(strings.ToLower(text.Get(s)))
	return state.Update{words.Write(all), fact("%d words", len(all))}, nil
}

func distinct(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{fact("%d of them distinct", len(words.Get(s)))}, nil
}

func summarise(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{report.Write(strings.Join(facts.Get(s), ", "))}, nil
}

func run(ctx context.Context, w io.Writer, input string) error {
	g, err := graph.New(text, words, facts, report).
		AddNode("measure", measure).
		AddNode("split", split).
		AddNode("distinct", distinct).
		AddNode("summarise", summarise).
		AddEdge(graph.Start, "measure").AddEdge("measure", "summarise").
		AddEdge(graph.Start, "split").AddEdge("split", "distinct").AddEdge("distinct", "summarise").
		AddEdge("summarise", graph.End).
		Compile()
	if err != nil {
		return err
	}
	for event, err := range g.Stream(ctx, state.Update{text.Write(input)}) {
		switch {
		case err != nil:
			return err
		case event.Kind == graph.StepStart:
			fmt.Fprintf(w, "step %d: %s\n", event.Step, strings.Join(event.Nodes, " and "))
		case event.Kind == graph.RunEnd:
			fmt.Fprintln(w, report.Get(event.Values))
		}
	}
	return nil
}

func main() {
	input := cmp.Or(strings.Join(os.Args[1:], " "), "the quick fox and the lazy dog")
	if err := run(context.Background(), os.Stdout, input); err != nil {
		fmt.Fprintln(os.Stderr, "parallel:", err)
		os.Exit(1)
	}
}
