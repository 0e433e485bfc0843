package encrypted_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/memory/sqlitememory"
)

func Example() {
	ctx := context.Background()
	file, err := sqlite.Open(ctx, "runs.db")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()

	key, err := encrypted.ParseKey(os.Getenv("STORE_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	threads, err := encrypted.Open(ctx, file, key)
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlitememory.Open(ctx, threads)
	if err != nil {
		log.Fatal(err)
	}
	_ = store // and give threads to graph.WithCheckpointer
}

func ExampleStore_Rewrite() {
	ctx := context.Background()
	inner := checkpoint.NewMemory()
	_, err := encrypted.Open(ctx, inner, oldKey)
	if err != nil {
		log.Fatal(err)
	}
	_, err = encrypted.Open(ctx, inner, newKey)
	fmt.Println("the new key alone is refused:", errors.Is(err, encrypted.ErrKey))

	threads, err := encrypted.Open(ctx, inner, newKey, oldKey)
	if err != nil {
		log.Fatal(err)
	}
	// If the store has a memory, open that on threads here.
	err = threads.Rewrite(ctx)
	if err != nil {
		log.Fatal(err)
	}

	_, err = encrypted.Open(ctx, inner, newKey)
	fmt.Println("and now:", err)
	// Output:
	// the new key alone is refused: true
	// and now: <nil>
}
