package memory

import (
	"context"
	"sync"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/memory/backend"
	"github.com/superstep/superstep/memory/internal/pack"
)

// local is a table in this process. Its rows are the records of one thread in a
// private store, which keeps them in order.
type local struct {
	records *checkpoint.Memory
	writing sync.Mutex // held from the read that a change depends on until its commit
}

var localLease = checkpoint.Lease{Thread: "memory", Owner: "memory"}

func newLocal() *local {
	l := &local{records: checkpoint.NewMemory()}
	_, _ = l.records.Acquire(context.Background(), localLease, true) // no one else can hold it
	return l
}

func (l *local) Scan(ctx context.Context, r backend.Range) ([]backend.Row, error) {
	_, found, err := l.records.Read(ctx, localLease.Thread, checkpoint.Range{From: r.From, To: r.To, Limit: r.Limit})
	if err != nil {
		return nil, err
	}
	rows := make([]backend.Row, len(found[0]))
	for i, record := range found[0] {
		rows[i], err = pack.ParseRow(record.Key, record.Value, r.Vectors)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (l *local) Swap(ctx context.Context, changes ...backend.Change) error {
	return l.swapAnd(ctx, changes)
}

// swapAnd commits the ops together with the changes.
func (l *local) swapAnd(ctx context.Context, changes []backend.Change, ops ...checkpoint.Op) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	for _, change := range changes {
		rows, err := l.Scan(ctx, only(change.Row.ID))
		if err != nil {
			return err
		}
		var version int64
		if len(rows) > 0 {
			version = rows[0].Version
		}
		if version != change.Was {
			return backend.ErrConflict
		}
		ops = append(ops, checkpoint.Op{Key: change.Row.ID, Value: pack.Row(change.Row)})
	}
	return l.commit(ctx, ops...)
}

func (l *local) Delete(ctx context.Context, from, to string, changes ...backend.Change) error {
	return l.swapAnd(ctx, changes, checkpoint.Op{Key: from, End: to})
}

func (l *local) Expire(ctx context.Context, now time.Time) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	var ops []checkpoint.Op
	for rows, err := range pages(ctx, l, everything()) {
		if err != nil {
			return err
		}
		for _, row := range rows {
			if row.Expired(now) {
				ops = append(ops, checkpoint.Op{Key: row.ID, End: after(row.ID)})
			}
		}
	}
	return l.commit(ctx, ops...)
}

func (l *local) commit(ctx context.Context, ops ...checkpoint.Op) error {
	return l.records.Commit(ctx, localLease, checkpoint.Batch{Ops: ops})
}
