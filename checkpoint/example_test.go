package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// A host finds the threads that wait for a person, a page at a time.
func ExampleQuery() {
	ctx := context.Background()
	store := checkpoint.NewMemory()
	for id, status := range map[string]checkpoint.Status{"order-1": checkpoint.Paused, "order-2": checkpoint.Done, "order-3": checkpoint.Paused} {
		// A graph does this as it runs.
		lease := checkpoint.Lease{Thread: id, Owner: "runner", TTL: time.Minute}
		if _, err := store.Acquire(ctx, lease, true); err != nil {
			log.Fatal(err)
		}
		if err := store.Commit(ctx, lease, checkpoint.Batch{Status: status, Release: true}); err != nil {
			log.Fatal(err)
		}
	}

	query := checkpoint.Query{Prefix: "order-", Status: checkpoint.Paused, Limit: 100}
	for {
		page, err := store.List(ctx, query)
		if err != nil {
			log.Fatal(err)
		}
		if len(page) == 0 {
			break
		}
		for _, thread := range page {
			fmt.Println(thread.ID, thread.Status)
		}
		query.After = page[len(page)-1].ID
	}
	// Output:
	// order-1 paused
	// order-3 paused
}
