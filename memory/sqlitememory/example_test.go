package sqlitememory_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/sqlitememory"
)

func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "runs.db")

	threads, err := sqlite.Open(ctx, path)
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()
	store, err := sqlitememory.Open(ctx, threads)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(memory.Of[string](store, "users", "ann").Put(ctx, "city", "Oslo"))
	// Output: <nil>
}
