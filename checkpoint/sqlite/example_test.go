package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "runs.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// Give the store to graph.WithCheckpointer. It also says what is waiting.
	paused, err := store.List(ctx, checkpoint.Query{Status: checkpoint.Paused})
	fmt.Println(len(paused), err)
	// Output: 0 <nil>
}
