package runner

import (
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
)

// retain deletes the threads that have been at rest for longer than the retention.
func retain(r *Runner) {
	for backoff.Sleep(r.alive, min(max(r.retention/10, time.Second), time.Hour)) {
		before := time.Now().Add(-r.retention)
		for _, status := range []checkpoint.Status{checkpoint.New, checkpoint.Done, checkpoint.Failed, checkpoint.Stopped} {
			err := deleteResting(r, checkpoint.Query{Status: status, Graphs: r.graphs.forQuery(r.graphs.names), UpdatedBefore: before, Limit: 256})
			if err != nil && r.alive.Err() == nil {
				r.log.Warn("old threads could not be deleted", "error", err)
			}
		}
	}
}

// deleteResting deletes the threads that match and need nothing, if they are this runner's.
func deleteResting(r *Runner, query checkpoint.Query) error {
	resting := func(t checkpoint.Thread) bool {
		return t.Status == query.Status && t.Updated.Before(query.UpdatedBefore) && t.Due.IsZero() && !t.Leased
	}
	for {
		page, err := r.store.List(r.alive, query)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, t := range page {
			if mayWork(r.alive, r, t.ID, t.Graph) != nil {
				continue
			}
			if err := r.condemn(r.alive, t.ID, resting); err != nil {
				return err
			}
		}
		query.After = page[len(page)-1].ID
	}
}
