package pgmemory_test

import (
	"context"
	"log"
	"os"

	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/pgmemory"
)

func Example() {
	ctx := context.Background()
	threads, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer threads.Close()
	store, err := pgmemory.Open(ctx, threads)
	if err != nil {
		log.Fatal(err)
	}
	err = memory.Of[string](store, "users", "ann").Put(ctx, "city", "Oslo")
	if err != nil {
		log.Fatal(err)
	}
}
