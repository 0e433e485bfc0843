package thread

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// Prune removes the checkpoints that are not among the newest count, or are older
// than age, with all that only they need. A limit of 0 is no limit. It returns how
// many went.
func Prune(ctx context.Context, t *Thread, count int, age time.Duration) (int, error) {
	p := pruner{t, History{Reader: t.Reader()}}
	all := record.Under(record.Checkpoints)
	all.Limit = 1
	_, found, err := t.store.Read(ctx, t.Info.ID, all)
	if err != nil {
		return 0, err
	}
	first := record.Number(found[0][0].Key[len(record.Checkpoints):])
	oldest, err := p.oldestKept(ctx, count, age, first)
	if err != nil || oldest == first {
		return 0, err
	}
	if err := p.cutBelow(ctx, oldest); err != nil {
		return 0, err
	}
	// Pieces go second, since only then is it plain which are unused. If the process
	// dies between the two, the next prune finds them.
	return int(oldest - first), p.sweepPieces(ctx)
}

type pruner struct {
	*Thread
	history History
}

// oldestKept searches the IDs from low up, whose times rise with them.
func (p pruner) oldestKept(ctx context.Context, count int, age time.Duration, low int64) (int64, error) {
	high := p.Root.Last.ID
	if count > 0 {
		low = max(low, high-int64(count)+1)
	}
	since := time.Now().Add(-age).UnixMicro()
	for age > 0 && low < high {
		c, err := p.history.At(ctx, (low+high)/2)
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

// cutBelow makes a checkpoint whole, and removes what is older.
func (p pruner) cutBelow(ctx context.Context, id int64) error {
	c, err := p.history.At(ctx, id)
	if err != nil {
		return err
	}
	c.Values, err = p.history.Values(ctx, c)
	if err != nil {
		return err
	}
	c.Whole, c.Base = true, c.ID

	ops := []checkpoint.Op{
		c.Put(record.Checkpoints),
		{Key: record.Checkpoints, End: record.Numbered(record.Checkpoints, id)},
	}
	attached, err := p.anyAttached(ctx, c.Run)
	if err != nil {
		return err
	}
	if attached {
		ops, err = p.dropAttached(ctx, ops, c)
		if err != nil {
			return err
		}
	}
	p.Root.Decoded = nil
	return p.Wait(p.Queue(ops...))
}

// anyAttached reports whether anything beside checkpoints might go. Finding out
// what does takes a read of every kept checkpoint, which most threads are spared.
func (p pruner) anyAttached(ctx context.Context, run int64) (bool, error) {
	ranges := []checkpoint.Range{
		{From: record.Journals, To: JournalKey(run, "")},
		{From: record.Safeguards, To: record.Numbered(record.Safeguards, run)},
		record.Under(record.Replies),
		record.Under(record.Histories),
	}
	for i := range ranges {
		ranges[i].Limit = 1
	}
	_, found, err := p.store.Read(ctx, p.Info.ID, ranges...)
	return slices.ContainsFunc(found, func(records []checkpoint.Record) bool { return len(records) > 0 }), err
}

// dropAttached removes the runs and the tasks that no checkpoint from oldest on refers to.
func (p pruner) dropAttached(ctx context.Context, ops []checkpoint.Op, oldest *record.Checkpoint) ([]checkpoint.Op, error) {
	run := oldest.Run // A later fork may go back to an earlier run.
	tasks := map[string]bool{}
	for id := range p.Root.Tasks {
		tasks[string(id[:])] = true
	}
	err := p.Reader().Scan(ctx, p.history.span(oldest.ID, p.Root.Last.ID), func(rec checkpoint.Record) (bool, error) {
		later, err := record.DecodeCheckpoint(record.Checkpoints, rec)
		run = min(run, later.Run)
		for _, log := range later.Logs {
			for _, inner := range log.Inner {
				tasks[inner.History[:min(idSize, len(inner.History))]] = true
			}
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	ops = append(ops,
		checkpoint.Op{Key: record.Journals, End: JournalKey(run, "")},
		checkpoint.Op{Key: record.Safeguards, End: record.Numbered(record.Safeguards, run)})
	ops, err = p.dropReplies(ctx, ops, run)
	if err != nil {
		return nil, err
	}
	return p.dropHistories(ctx, ops, tasks)
}

func (p pruner) dropReplies(ctx context.Context, ops []checkpoint.Op, oldestRun int64) ([]checkpoint.Op, error) {
	err := p.Reader().Scan(ctx, record.Under(record.Replies), func(rec checkpoint.Record) (bool, error) {
		reply, err := record.DecodeReply(rec)
		if reply.Run < oldestRun {
			ops = append(ops, record.Delete(record.Only(rec.Key)), record.Delete(record.Only(record.Claims+reply.ID)))
		}
		return true, err
	})
	return ops, err
}

// dropHistories removes the inner histories of all but the kept outermost tasks.
func (p pruner) dropHistories(ctx context.Context, ops []checkpoint.Op, kept map[string]bool) ([]checkpoint.Op, error) {
	rest := record.Under(record.Histories)
	rest.Limit = 1
	for {
		_, found, err := p.store.Read(ctx, p.Info.ID, rest)
		if err != nil || len(found[0]) == 0 {
			return ops, err
		}
		key := found[0][0].Key
		prefix := key[:min(len(key), len(record.Histories)+idSize)]
		if !kept[prefix[len(record.Histories):]] {
			ops = append(ops, record.Delete(record.Under(prefix)))
		}
		rest.From = record.Under(prefix).To
	}
}

// sweepPieces removes the pieces that no record is made of.
func (p pruner) sweepPieces(ctx context.Context) error {
	if p.secret == nil {
		return nil
	}
	used := map[string]bool{}
	var pieces []string
	visit := func(rec checkpoint.Record) (bool, error) {
		if strings.HasPrefix(rec.Key, record.Pieces) {
			pieces = append(pieces, rec.Key)
		}
		if !record.IsCut(rec) {
			return true, nil
		}
		cut, err := record.DecodeCut(rec)
		for _, part := range cut {
			used[record.PieceKey(part.Piece)] = true
		}
		return true, err
	}
	err := scan(checkpoint.Range{From: "\x00", To: "\xff"}, visit, func(page checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
		return p.store.Read(ctx, p.Info.ID, page)
	})
	if err != nil {
		return err
	}
	p.pieces = nil
	for _, key := range pieces {
		if !used[key] {
			p.Queue(record.Delete(record.Only(key)))
		}
	}
	return nil
}
