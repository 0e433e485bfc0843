package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.WithSchema("workflows"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// Give the store to graph.WithCheckpointer. It also says what is waiting.
	fmt.Println(store.List(ctx, checkpoint.Query{Status: checkpoint.Paused}))
}

func ExampleOpenPool() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	store, err := postgres.OpenPool(ctx, pool)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close() // the pool stays open
}
