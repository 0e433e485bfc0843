package checkpoint_test

import (
	"context"
	"errors"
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

// Two people answer one question, while no runner holds the thread. Only the first
// is acknowledged, and a runner finds the thread due.
func ExamplePost() {
	ctx := context.Background()
	store := checkpoint.NewMemory()
	for _, answer := range []string{"yes", "no"} {
		_, err := store.Post(ctx, "order-1", checkpoint.Post{
			Create:  true,
			Records: []checkpoint.Record{{Key: "answer", Value: []byte(answer)}},
			Labels:  map[string]string{"team": "billing"},
			Due:     time.Now(),
		})
		fmt.Println(answer, "came too late:", errors.Is(err, checkpoint.ErrExists))
	}

	due, err := store.List(ctx, checkpoint.Query{DueBy: time.Now(), Order: checkpoint.ByDue, Limit: 100})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(due[0].ID, due[0].Labels)
	// Output:
	// yes came too late: false
	// no came too late: true
	// order-1 map[team:billing]
}

// A watcher hears what is said once it has heard the zero notice.
func ExampleNotice() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store := checkpoint.NewMemory()
	heard := make(chan checkpoint.Notice, 2) // hear must not block
	ended := make(chan error, 1)
	go func() { ended <- store.Watch(ctx, func(n checkpoint.Notice) { heard <- n }) }()
	select {
	case <-heard:
	case err := <-ended:
		log.Fatal(err) // for errors.ErrUnsupported, poll with List
	}

	if err := store.Notify(ctx, checkpoint.Notice{Thread: "order-1", Data: []byte("answered")}); err != nil {
		log.Fatal(err)
	}
	notice := <-heard
	fmt.Println(notice.Thread, string(notice.Data))
	// Output: order-1 answered
}
