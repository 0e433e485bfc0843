// Mapreduce finds the commonest words in some files. It sends each file to a task
// of its own, and a reducer gathers their counts.
//
//	go run ./examples/mapreduce README.md docs/*.md
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	files  = state.Value[[]string]("files")
	file   = state.Value[string]("file") // each Send sets it for one task
	counts = state.Reduced("counts", reducer.Append[map[string]int]())
	top    = state.Value[[]string]("top")
)

func eachFile(s state.Snapshot) (routes []graph.Route) {
	for _, name := range files.Get(s) {
		routes = append(routes, graph.Send("count", file.Write(name)))
	}
	return routes
}

func count(_ context.Context, s state.Snapshot) (state.Update, error) {
	data, err := os.ReadFile(file.Get(s))
	if err != nil {
		return nil, err
	}
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }
	found := map[string]int{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(string(data)), between) {
		found[word]++
	}
	return state.Update{counts.Write([]map[string]int{found})}, nil
}

func rank(_ context.Context, s state.Snapshot) (state.Update, error) {
	sums := map[string]int{}
	for _, found := range counts.Get(s) {
		for word, n := range found {
			sums[word] += n
		}
	}
	words := slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(sums[b]-sums[a], cmp.Compare(a, b)) })
	var lines []string
	for _, word := range words[:min(len(words), 10)] {
		lines = append(lines, fmt.Sprintf("%d %s", sums[word], word))
	}
	return state.Update{top.Write(lines)}, nil
}

func run(ctx context.Context, w io.Writer, names []string) error {
	if len(names) == 0 {
		return errors.New("name one or more text files")
	}
	g, err := graph.New(files, file, counts, top).
		AddNode("count", count, graph.Concurrency(8)). // bounds the open files
		AddNode("rank", rank).
		AddFanOut(graph.Start, eachFile, "count").
		AddEdge("count", "rank").
		AddEdge("rank", graph.End).
		Compile()
	if err != nil {
		return err
	}
	out, err := g.Invoke(ctx, state.Update{files.Write(names)})
	if err != nil {
		return err
	}
	for _, line := range top.Get(out) {
		fmt.Fprintln(w, line)
	}
	return nil
}

func main() {
	if err := run(context.Background(), os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mapreduce:", err)
		os.Exit(1)
	}
}
