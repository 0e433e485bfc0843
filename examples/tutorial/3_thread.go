package main

import (
	"context"
	"fmt"

	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// onThread compiles b with a store, and calls use with one of its threads.
func onThread(ctx context.Context, b *graph.Builder, id string, use func(*graph.Thread) error) error {
	store, err := sqlite.Open(ctx, "desk.db")
	if err != nil {
		return err
	}
	defer store.Close()
	g, err := b.Compile(graph.WithCheckpointer(store))
	if err != nil {
		return err
	}
	return use(g.Thread(id))
}

func stepThread(ctx context.Context, word string) error {
	return onThread(ctx, fullDesk().AddEdge("draft", graph.End), "ticket-3", func(t *graph.Thread) error {
		if word == "history" {
			return printHistory(ctx, t)
		}
		_, err := t.Invoke(ctx, state.Update{order.Write(42)})
		return err
	})
}

func printHistory(ctx context.Context, t *graph.Thread) error {
	for c, err := range t.History(ctx, 0) {
		if err != nil {
			return err
		}
		then, err := t.StateAt(ctx, c.ID)
		if err != nil {
			return err
		}
		fmt.Println(c.ID, then)
	}
	return nil
}
