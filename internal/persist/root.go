package persist

import (
	"context"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A History keeps one graph's state in step with its stored checkpoints. It is a
// [Root] or an [Inner], and belongs to the goroutine that runs that graph's loop.
type History interface {
	// Describe puts in c the change from the current state to next, in which only the
	// written channels differ. It changes nothing else. lenders are the subgraphs that
	// have just finished, whose stored edits may serve for c's.
	Describe(c *record.Checkpoint, next channel.Snapshot, written []int, lenders []*Inner) error
	// Append stores a checkpoint that has been described.
	Append(c *record.Checkpoint, next channel.Snapshot, written []int) thread.Ticket
	// State returns the state at the latest checkpoint.
	State() channel.Snapshot

	// holds reports whether the checkpoints add up to cell, in the channel's present type.
	holds(d *channel.Def, cell channel.Write) bool
	// log returns what the checkpoints hold of a channel, whatever its type was then.
	log(name string) (record.Log, bool, error)
}

// A Root is the history of the thread's own graph.
type Root struct {
	steps  thread.Steps
	layout *channel.Layout
	state  channel.Snapshot
	gauge  record.Gauge
	stale  *record.LogSet // set if it was stored with other channels or types
}

// OpenRoot returns the thread's history, decoding its state unless that is cached.
func OpenRoot(ctx context.Context, t *thread.Thread, p *Program, decoder func() *Decoder) (*Root, error) {
	layout, last := p.Layout, t.Root.Last
	r, cached := t.Root.Decoded.(*Root)
	if !cached || r.layout != layout {
		r = &Root{layout: layout, state: layout.Empty()}
		if last != nil {
			if err := r.load(ctx, thread.History{Reader: t.Reader()}, last, decoder()); err != nil {
				return nil, err
			}
		}
	}
	r.steps, t.Root.Decoded = t.Steps(t.Root), r
	r.weigh()
	return r, nil
}

func (r *Root) load(ctx context.Context, h thread.History, last *record.Checkpoint, d *Decoder) error {
	chain, gauge, err := h.Chain(ctx, last)
	if err != nil {
		return err
	}
	logs, err := record.Logs(chain)
	if err != nil {
		return err
	}
	cells, size := d.cells(logs.Logs)
	r.state, r.gauge = r.layout.Snapshot(cells), gauge
	r.gauge.State = size
	if d.stale {
		r.stale = logs
	}
	return d.Err()
}

func (r *Root) weigh() { r.steps.Weigh(r.gauge.Chain) }

// State implements [History].
func (r *Root) State() channel.Snapshot { return r.state }

// Describe implements [History]. It adds the whole state when that is due.
func (r *Root) Describe(c *record.Checkpoint, next channel.Snapshot, written []int, lenders []*Inner) error {
	err := describe(c, r.layout, next, written, lenders, r.state.Cell)
	required := r.steps.Work().Last == nil || r.stale != nil
	if err != nil || !required && !r.gauge.Due() {
		return err
	}
	values, err := wholeValues(next)
	if err != nil {
		return err
	}
	if required || r.gauge.Measured(record.Size(values)) {
		c.Whole, c.Values = true, values
	}
	return nil
}

// wholeValues encodes every channel that has been written.
func wholeValues(s channel.Snapshot) ([]record.Value, error) {
	var values []record.Value
	for d, cell := range s.All() {
		if cell == nil {
			continue
		}
		data, err := d.Encode(cell)
		if err != nil {
			return nil, &ChannelError{d, err}
		}
		values = append(values, record.Value{Channel: d.Name, Schema: d.Type.Hash, Data: data})
	}
	return values, nil
}

// Append implements [History].
func (r *Root) Append(c *record.Checkpoint, next channel.Snapshot, _ []int) thread.Ticket {
	ticket, length := r.steps.Append(c)
	r.gauge.Add(c, length)
	r.state, r.stale = next, nil
	r.weigh()
	return ticket
}

func (r *Root) holds(d *channel.Def, cell channel.Write) bool {
	index := r.layout.Index(d)
	return r.stale == nil && index >= 0 && r.state.Cell(index) == cell
}

func (r *Root) log(name string) (record.Log, bool, error) {
	if r.stale != nil {
		log, ok := r.stale.Find(name)
		return log, ok, nil
	}
	return logOf(r.state, name)
}

// logOf encodes the named channel's value, if it has one.
func logOf(s channel.Snapshot, name string) (record.Log, bool, error) {
	for d, cell := range s.All() {
		if d.Name == name && cell != nil {
			data, err := d.Encode(cell)
			return record.Value{Channel: name, Schema: d.Type.Hash, Data: data}.Log(), true, err
		}
	}
	return record.Log{}, false, nil
}

// describe adds a change to c for each written channel. base gives the value that
// the change may be told against, or nil.
func describe(c *record.Checkpoint, layout *channel.Layout, next channel.Snapshot, written []int, lenders []*Inner, base func(int) channel.Write) error {
	for _, i := range written {
		d := layout.Defs[i]
		edits, err := d.Diff(base(i), next.Cell(i))
		if err != nil {
			return &ChannelError{d, err}
		}
		change := record.Change{Channel: d.Name, Schema: d.Type.Hash, Edits: edits}
		for _, lender := range lenders {
			if lender.lends(d, next.Cell(i), change.Size()) {
				change.Lender = lender.Name()
				break
			}
		}
		c.Changes = append(c.Changes, change)
	}
	return nil
}
