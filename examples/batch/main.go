// Batch works out the SHA-256 of each file in a folder, eight at a time. Kill it, and
// the same command goes on with the files that are left.
//
//	go run ./examples/batch docs
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	files   = state.Value[[]string]("files")
	file    = state.Value[string]("file")
	results = state.Reduced("results", reducer.Merge[string, string]())
)

func eachFile(s state.Snapshot) (routes []graph.Route) {
	for _, name := range files.Get(s) {
		routes = append(routes, graph.Send("digest", file.Write(name)))
	}
	return routes
}

func digest(_ context.Context, s state.Snapshot) (state.Update, error) {
	f, err := os.Open(file.Get(s))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return note(s, fmt.Sprintf("%x", sum.Sum(nil))), err
}

func note(s state.Snapshot, result string) state.Update {
	return state.Update{results.Write(map[string]string{file.Get(s): result})}
}

func build(store checkpoint.Store) (*graph.Graph, error) {
	return graph.New(files, file, results).
		AddFanOut(graph.Start, eachFile, "digest").
		AddNode("digest", digest,
			graph.Concurrency(8),
			graph.Retry(graph.RetryPolicy{Attempts: 3}),
			graph.OnError(graph.End, func(s state.Snapshot, err error) state.Update { return note(s, "failed: "+err.Error()) })).
		AddEdge("digest", graph.End).
		Compile(graph.WithCheckpointer(store), graph.WithBusyWait(time.Minute))
}

func list(folder string) (names []string, _ error) {
	err := filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

func run(ctx context.Context, store checkpoint.Store, folder string, out io.Writer) error {
	g, err := build(store)
	if err != nil {
		return err
	}
	names, err := list(folder)
	if err != nil {
		return err
	}
	job := g.Thread(fmt.Sprintf("digests-%x", sha256.Sum256([]byte(folder))))
	final, err := job.Invoke(ctx, state.Update{files.Write(names), results.Replace(nil)})
	if errors.Is(err, graph.ErrUnfinished) {
		final, err = job.Resume(ctx)
	}
	if err != nil {
		return err
	}
	all := results.Get(final)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(out, "%q %q\n", name, all[name])
	}
	return nil
}

func start(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("name one folder")
	}
	folder, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	store, err := sqlite.Open(ctx, "batch.db")
	if err != nil {
		return err
	}
	defer store.Close()
	return run(ctx, store, folder, os.Stdout)
}

func main() {
	if err := start(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "batch:", err)
		os.Exit(1)
	}
}
