package session

import (
	"context"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A Head is a thread's latest checkpoint and what has been recorded since.
type Head struct {
	Thread  checkpoint.Thread
	Last    *record.Checkpoint // nil if the thread has never been given input
	Work    *record.Work
	Schemas []checkpoint.Record
}

// LoadHead reads a head as of one moment. It needs no lease.
func LoadHead(ctx context.Context, store checkpoint.Store, thread string) (*Head, error) {
	latest := record.Under(record.Checkpoints)
	latest.Reverse, latest.Limit = true, 1
	info, found, err := store.Read(ctx, thread, latest, record.Under(record.Pending), record.Under(record.Schemas))
	if err != nil {
		return nil, err
	}
	h := &Head{Thread: info, Schemas: found[2]}
	if len(found[0]) > 0 {
		if h.Last, err = record.DecodeCheckpoint(found[0][0]); err != nil {
			return nil, err
		}
	} else if info.Status != "" {
		return nil, fmt.Errorf("%w: its checkpoints are missing", checkpoint.ErrFormat)
	}
	if h.Work, err = record.DecodeWork(found[1]); err != nil {
		return nil, err
	}
	if h.Last != nil && !h.whole() {
		return nil, fmt.Errorf("%w: a record after checkpoint %d is missing", checkpoint.ErrFormat, h.Last.ID)
	}
	return h, nil
}

// whole looks for signs that the latest records have been lost, since going on
// from an earlier step would repeat finished work.
func (h *Head) whole() bool {
	switch h.Thread.Status {
	case checkpoint.Done:
		return h.Last.Finished()
	case checkpoint.Paused:
		if h.Work.Tasks == nil && h.Work.Breaks == nil {
			return false
		}
	}
	return belongs(h.Work, &h.Last.Frontier, h.Last.Visit)
}

// belongs reports whether all the work in w is that of tasks in the frontier.
func belongs(w *record.Work, f *record.Frontier, visit int64) bool {
	known := 0
	for i := range f.Tasks {
		t := w.At(f, visit, i)
		if t == nil {
			continue
		}
		known++
		if n := len(t.Steps); n == 0 && len(t.Tasks) > 0 || n > 0 && !belongs(t, &t.Steps[n-1].Frontier, int64(n)) {
			return false
		}
	}
	return known == len(w.Tasks)
}

// LoadCheckpoint reads one checkpoint, or the latest if id is 0.
func LoadCheckpoint(ctx context.Context, store checkpoint.Store, thread string, id int64) (*record.Checkpoint, error) {
	if id == 0 {
		h, err := LoadHead(ctx, store, thread)
		if err != nil {
			return nil, err
		} else if h.Last == nil {
			return nil, checkpoint.ErrNotFound
		}
		return h.Last, nil
	}
	_, found, err := store.Read(ctx, thread, record.Only(record.Numbered(record.Checkpoints, id)))
	if err != nil {
		return nil, err
	}
	if len(found[0]) == 0 {
		return nil, fmt.Errorf("checkpoint %d: %w", id, checkpoint.ErrNotFound)
	}
	return record.DecodeCheckpoint(found[0][0])
}

// LoadValues rebuilds the state at c.
func LoadValues(ctx context.Context, store checkpoint.Store, thread string, c *record.Checkpoint) ([]record.Value, error) {
	chain, _, err := LoadChain(ctx, store, thread, c)
	if err != nil {
		return nil, err
	}
	return record.Rebuild(chain)
}

// LoadChain reads the checkpoints that the state at c is made of.
func LoadChain(ctx context.Context, store checkpoint.Store, thread string, c *record.Checkpoint) ([]*record.Checkpoint, record.Gauge, error) {
	var gauge record.Gauge
	if c.Whole {
		gauge.Add(c, 0)
		return []*record.Checkpoint{c}, gauge, nil
	}
	// c is read again with the rest, since a prune may just have made it whole.
	_, found, err := store.Read(ctx, thread, checkpoint.Range{
		From: record.Numbered(record.Checkpoints, c.Base),
		To:   record.Numbered(record.Checkpoints, c.ID+1),
	})
	if err != nil {
		return nil, gauge, err
	}
	chain := make([]*record.Checkpoint, len(found[0]))
	for i, r := range found[0] {
		if chain[i], err = record.DecodeCheckpoint(r); err != nil {
			return nil, gauge, err
		}
		gauge.Add(chain[i], len(r.Value))
	}
	if len(chain) == 0 || chain[len(chain)-1].ID != c.ID {
		return nil, gauge, fmt.Errorf("checkpoint %d: %w", c.ID, checkpoint.ErrNotFound)
	}
	return chain, gauge, nil
}

// pageSize is how many records Scan reads at a time, after a small first page.
const pageSize = 512

// Scan calls visit for each record in r, until it returns false or an error.
func Scan(ctx context.Context, store checkpoint.Store, thread string, r checkpoint.Range, visit func(checkpoint.Record) (bool, error)) error {
	for r.Limit = 32; ; r.Limit = min(r.Limit*4, pageSize) {
		_, found, err := store.Read(ctx, thread, r)
		if err != nil {
			return err
		}
		for _, rec := range found[0] {
			if more, err := visit(rec); !more || err != nil {
				return err
			}
		}
		if len(found[0]) < r.Limit {
			return nil
		}
		if last := found[0][r.Limit-1].Key; r.Reverse {
			r.To = last
		} else {
			r.From = last + "\x00"
		}
	}
}
