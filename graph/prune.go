package graph

import (
	"context"
	"fmt"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
)

// A Retention says how much history to keep. A checkpoint goes if it is past
// either limit. At least one must be set.
type Retention struct {
	Count int           // keep this many of the newest checkpoints
	Age   time.Duration // keep the checkpoints younger than this
}

// Prune removes old checkpoints, and returns how many. The latest always stays,
// with all that a resume needs. A run's journal and replies go with the last of
// its checkpoints.
func (s *StoredThread) Prune(ctx context.Context, keep Retention) (removed int, err error) {
	if keep.Count < 0 || keep.Age < 0 || keep == (Retention{}) {
		return 0, fmt.Errorf("%w: pruning needs a positive count or age to keep", ErrInvalid)
	}
	err = s.change(ctx, func(t *openThread) error {
		all := record.Under(record.Checkpoints)
		all.Limit = 1
		found, err := t.Read(all)
		if err != nil {
			return err
		}
		first := record.Number(found[0].Key[len(record.Checkpoints):])
		oldest, err := s.oldestKept(ctx, keep, first, t.last.ID)
		if err != nil || oldest == first {
			return err
		}
		ops, err := s.cutBelow(ctx, oldest)
		if err == nil {
			t.Queue("", ops...)
			removed = int(oldest - first)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return removed, nil
}

// oldestKept searches the IDs from low to high, whose times rise with them.
func (s *StoredThread) oldestKept(ctx context.Context, keep Retention, low, high int64) (int64, error) {
	if keep.Count > 0 {
		low = max(low, high-int64(keep.Count)+1)
	}
	for since := time.Now().Add(-keep.Age).UnixMicro(); keep.Age > 0 && low < high; {
		c, err := s.checkpoint(ctx, (low+high)/2)
		if err != nil {
			return 0, err
		}
		if c.Time < since {
			low = c.ID + 1
		} else {
			high = c.ID
		}
	}
	return low, nil
}

// cutBelow returns ops that make a checkpoint whole, and remove what is older.
func (s *StoredThread) cutBelow(ctx context.Context, id int64) ([]checkpoint.Op, error) {
	c, err := s.checkpoint(ctx, id)
	if err != nil {
		return nil, err
	}
	if c.Values, err = session.LoadValues(ctx, s.store, s.id, c); err != nil {
		return nil, err
	}
	c.Whole, c.Base = true, c.ID

	run, kept := c.Run, record.Under(record.Checkpoints) // a later fork may go back to an earlier run
	kept.From = record.Numbered(record.Checkpoints, id)
	err = session.Scan(ctx, s.store, s.id, kept, func(rec checkpoint.Record) (bool, error) {
		later, err := record.DecodeCheckpoint(rec)
		run = min(run, later.Run)
		return run > 1, err
	})
	if err != nil {
		return nil, err
	}
	ops := []checkpoint.Op{c.Put(), {Key: record.Checkpoints, End: kept.From}, {Key: record.Journals, End: journalKey(run, "")}}
	err = session.Scan(ctx, s.store, s.id, record.Under(record.Replies), func(rec checkpoint.Record) (bool, error) {
		reply, err := record.DecodeReply(rec)
		if reply.Run < run {
			ops = append(ops, record.Delete(record.Only(rec.Key)))
		}
		return true, err
	})
	return ops, err
}
