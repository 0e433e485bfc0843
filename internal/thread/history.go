package thread

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A History reads the checkpoints of a thread, or of a subgraph or called graph in it.
type History struct {
	Reader Reader
	Name   string // "" for the thread's own
}

func historyPrefix(name string) string {
	if name == "" {
		return record.Checkpoints
	}
	return record.Histories + name
}

// span returns the range of the checkpoints from first to last.
func (h History) span(first, last int64) checkpoint.Range {
	prefix := historyPrefix(h.Name)
	return checkpoint.Range{From: record.Numbered(prefix, first), To: record.Numbered(prefix, last+1)}
}

// decode reads a checkpoint, and fetches the edits and writes that it has borrowed.
func (h History) decode(ctx context.Context, rec checkpoint.Record) (*record.Checkpoint, error) {
	c, err := record.DecodeCheckpoint(historyPrefix(h.Name), rec)
	if err != nil {
		return nil, err
	}
	lenders := map[string][]*record.Checkpoint{}
	for i := range c.Changes {
		change := &c.Changes[i]
		if change.Lender == "" {
			continue
		}
		if lenders[change.Lender] == nil {
			lenders[change.Lender], err = History{h.Reader, change.Lender}.All(ctx)
			if err != nil {
				return nil, err
			}
		}
		var lent record.LogSet
		lent.AddAll(lenders[change.Lender])
		log, ok := lent.Find(change.Channel)
		if !ok {
			return nil, missing(fmt.Sprintf("a subgraph's change to channel %q", change.Channel))
		}
		change.Schema, change.Edits = log.Schema, log.Edits
		for j := range c.Logs {
			c.Logs[j].Borrow(change.Channel, lenders[change.Lender])
		}
	}
	return c, nil
}

func (h History) decodeEach(ctx context.Context, records []checkpoint.Record) ([]*record.Checkpoint, error) {
	chain := make([]*record.Checkpoint, len(records))
	for i, rec := range records {
		c, err := h.decode(ctx, rec)
		if err != nil {
			return nil, err
		}
		chain[i] = c
	}
	return chain, nil
}

// decodeAll reads an inner history from its beginning.
func (h History) decodeAll(ctx context.Context, records []checkpoint.Record) ([]*record.Checkpoint, error) {
	chain, err := h.decodeEach(ctx, records)
	if err != nil {
		return nil, err
	}
	for i, c := range chain {
		if c.ID != int64(i+1) || i == 0 && c.Header == nil {
			return nil, missing(fmt.Sprintf("step %d of a subgraph", i+1))
		}
	}
	return chain, nil
}

// All reads the whole of an inner history. It is empty if there is no such history.
func (h History) All(ctx context.Context) ([]*record.Checkpoint, error) {
	_, found, err := h.Reader.Read(ctx, record.Under(historyPrefix(h.Name)))
	if err != nil {
		return nil, err
	}
	return h.decodeAll(ctx, found[0])
}

// At reads one checkpoint, or the latest if id is 0.
func (h History) At(ctx context.Context, id int64) (*record.Checkpoint, error) {
	if id == 0 && h.Name == "" { // The head knows whether later records have been lost.
		head, err := Load(ctx, h.Reader)
		if err != nil {
			return nil, err
		}
		return head.Root.Last, nil
	}
	wanted := h.span(id, id)
	if id == 0 {
		wanted = latestOf(historyPrefix(h.Name))
	}
	_, found, err := h.Reader.Read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if len(found[0]) == 0 {
		return nil, fmt.Errorf("checkpoint %d: %w", id, checkpoint.ErrNotFound)
	}
	return h.decode(ctx, found[0][0])
}

func latestOf(prefix string) checkpoint.Range {
	r := record.Under(prefix)
	r.Reverse, r.Limit = true, 1
	return r
}

// Backward visits the checkpoints below before, or all if that is 0, newest first,
// until visit returns false. It reports whether there was any.
func (h History) Backward(ctx context.Context, before int64, visit func(*record.Checkpoint) bool) (found bool, _ error) {
	over := record.Under(historyPrefix(h.Name))
	over.Reverse = true
	if before > 0 {
		over.To = h.span(before, before).From
	}
	newer := int64(0)
	err := h.Reader.Scan(ctx, over, func(rec checkpoint.Record) (bool, error) {
		c, err := h.decode(ctx, rec)
		if err != nil {
			return false, err
		}
		if newer > 0 && c.ID != newer-1 {
			return false, missing(fmt.Sprint("checkpoint ", newer-1))
		}
		newer = c.ID
		return visit(c), nil
	})
	return newer > 0, err
}

// Chain reads the checkpoints that the thread's own state at c is made of.
func (h History) Chain(ctx context.Context, c *record.Checkpoint) ([]*record.Checkpoint, record.Gauge, error) {
	var gauge record.Gauge
	if c.Whole {
		gauge.Add(c, 0)
		return []*record.Checkpoint{c}, gauge, nil
	}
	// c is read again with the rest, since a prune may just have made it whole.
	_, found, err := h.Reader.Read(ctx, h.span(c.Base, c.ID))
	if err != nil {
		return nil, gauge, err
	}
	chain, err := h.decodeEach(ctx, found[0])
	if err != nil {
		return nil, gauge, err
	}
	for i, rec := range found[0] {
		gauge.Add(chain[i], len(rec.Value))
	}
	if len(chain) == 0 || chain[len(chain)-1].ID != c.ID {
		return nil, gauge, fmt.Errorf("checkpoint %d: %w", c.ID, checkpoint.ErrNotFound)
	}
	return chain, gauge, nil
}

// Logs returns each channel's log at c. It needs no graph, and runs no reducer.
func (h History) Logs(ctx context.Context, c *record.Checkpoint) (*record.LogSet, error) {
	if h.Name == "" {
		chain, _, err := h.Chain(ctx, c)
		if err != nil {
			return nil, err
		}
		return record.Logs(chain)
	}
	chain, err := h.All(ctx)
	if err != nil {
		return nil, err
	}
	if len(chain) == 0 {
		return nil, fmt.Errorf("the subgraph has no checkpoints until its thread is next resumed or edited: %w", checkpoint.ErrNotFound)
	}
	if int64(len(chain)) < c.ID {
		return nil, fmt.Errorf("checkpoint %d: %w", c.ID, checkpoint.ErrNotFound)
	}
	logs, header := &record.LogSet{}, chain[0].Header
	if len(header.Shared) > 0 {
		outer := History{h.Reader, header.Outer}
		around, err := outer.before(ctx, c.Outer, header.OuterStep)
		if err != nil {
			return nil, err
		}
		shared, err := outer.Logs(ctx, around)
		if err != nil {
			return nil, err
		}
		for _, log := range shared.Logs {
			if slices.Contains(header.Shared, log.Channel) {
				logs.Add(log)
			}
		}
	}
	logs.AddSinceWhole(chain[:c.ID])
	return logs, nil
}

// before returns the first checkpoint, from that ID on, whose tasks run in the given
// superstep. That is the one with the ID, unless the task started early or the
// checkpoint has been pruned.
func (h History) before(ctx context.Context, id int64, step int) (last *record.Checkpoint, _ error) {
	over := record.Under(historyPrefix(h.Name))
	over.From = h.span(id, id).From
	err := h.Reader.Scan(ctx, over, func(rec checkpoint.Record) (bool, error) {
		c, err := h.decode(ctx, rec)
		if err != nil || last != nil && (c.Kind == record.Input || c.Kind == record.Fork) {
			return false, err
		}
		last = c
		return c.Step+1 < step, nil
	})
	// A later checkpoint of any other kind has another state than the subgraph saw.
	replaced := last != nil && last.ID != id && last.Kind != record.Step && last.Kind != record.Update
	if err == nil && (last == nil || last.Step >= step || replaced) {
		err = fmt.Errorf("the checkpoint that the subgraph began from has been pruned: %w", checkpoint.ErrNotFound)
	}
	return last, err
}

// Values returns each channel's value at c, in order of name.
func (h History) Values(ctx context.Context, c *record.Checkpoint) ([]record.Value, error) {
	logs, err := h.Logs(ctx, c)
	if err != nil {
		return nil, err
	}
	return logs.Values()
}
