package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func reship(crash bool) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		label, err := graph.Once(ctx, "buy label", func(context.Context) (string, error) {
			fmt.Println("bought a shipping label")
			return "L-1001", nil
		})
		if err != nil {
			return nil, err
		}
		if crash {
			os.Exit(1)
		}
		fmt.Println("shipped with", label)
		return nil, nil
	}
}

func stepCrash(ctx context.Context, word string) error {
	b := fullDesk().
		AddNode("reship", reship(word != "resume")).
		AddEdge("draft", "reship").
		AddEdge("reship", graph.End)
	return onThread(ctx, b, "ticket-5", func(t *graph.Thread) (err error) {
		if word == "resume" {
			_, err = t.With(graph.WithBusyWait(time.Minute)).Resume(ctx)
		} else {
			_, err = t.Invoke(ctx, state.Update{order.Write(42)})
		}
		return err
	})
}
