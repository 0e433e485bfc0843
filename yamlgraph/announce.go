package yamlgraph

import (
	"context"

	"github.com/superstep/superstep/graph"
)

// markOnce reports whether this is the first to bring that mark to a journal entry.
func markOnce(ctx context.Context, key string, mark int) (first bool, err error) {
	entry := graph.RunEntry[int](key)
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		old, ok := entry.Get(tx)
		first = !ok || old != mark
		if first {
			entry.Put(tx, mark)
		}
		return nil
	})
	return first, err
}

// announceGroup has the first branch to start say so. The lock keeps the others from
// saying more until it has.
func announceGroup(ctx context.Context, group string) error {
	if group == "" {
		return nil
	}
	key := "yamlgraph/group/" + group
	unlock, err := graph.Lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	task, _ := graph.Current(ctx)
	first, err := markOnce(ctx, key, task.Step)
	if first && err == nil {
		graph.Emit(ctx, Event{Name: EventParallelStart, Group: group})
	}
	return err
}

// announceVisit says that a node starts, unless it is going on after a pause.
func announceVisit(ctx context.Context, visit int) {
	task, _ := graph.Current(ctx)
	if task.Attempt == 1 {
		graph.Emit(ctx, Event{Name: EventNodeStart, Visit: visit})
	}
}
