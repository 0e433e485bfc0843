package persist

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// An Inner is the history of a subgraph or a called graph. It is seldom stored whole:
// its state is the one that it was entered with, and its own changes on top.
type Inner struct {
	// Exports are kept up by whoever appends. Those of earlier calls are restored.
	Exports Exports

	steps  thread.Steps
	layout *channel.Layout
	Entry
	state channel.Snapshot
	own   []channel.Write // by channel: its value, if this history has changed it
	// based says, by channel, that the stored checkpoints add up to its value, so that
	// a change can be stored as a difference.
	based []bool
	stale *record.LogSet // set if some of it was stored with other channels or types
	size  int            // of its changes

	migrated bool // some of its changes or logged writes were stored with other channels or types
}

// An Entry is how a graph is entered.
type Entry struct {
	State  channel.Snapshot // of the inner graph's channels
	Parent *channel.Layout  // nil for a called graph
	// Outer is the history around a subgraph. It is nil for one that starts early,
	// since that history has not yet reached the state that the subgraph sees.
	Outer History
}

// OpenInner returns the history of the graph whose steps are given, taken to where
// it had got.
func OpenInner(ctx context.Context, steps thread.Steps, d *Decoder, entry Entry) (*Inner, error) {
	w, layout := steps.Work(), d.program.Layout
	in, cached := w.Decoded.(*Inner)
	if !cached || !slices.Equal(in.layout.Defs, layout.Defs) {
		in = &Inner{own: make([]channel.Write, len(layout.Defs)), based: make([]bool, len(layout.Defs))}
		cached = false
	}
	in.steps, in.layout, in.Entry = steps, layout, entry
	if !cached && w.Last != nil && w.Format1 == nil {
		if err := in.load(ctx, d); err != nil {
			return nil, err
		}
	}
	in.enter()
	w.Decoded = in
	return in, nil
}

// enter lays the history's own values over the entry's.
func (in *Inner) enter() {
	cells := slices.Clone(in.own)
	for i, d := range in.layout.Defs {
		if cells[i] == nil {
			cells[i] = in.Entry.State.Cell(i)
			in.based[i] = in.Outer != nil && in.Outer.holds(d, cells[i])
		}
	}
	in.state = in.layout.Snapshot(cells)
}

func (in *Inner) load(ctx context.Context, d *Decoder) error {
	chain, err := in.steps.Inner(ctx)
	if err != nil {
		return err
	}
	var changes, logs record.LogSet
	changes.AddSinceWhole(chain)
	for _, log := range changes.Logs {
		in.size += log.Size()
		if !log.Edits[0].Whole() {
			base, err := in.baseOf(log.Channel)
			if err != nil {
				return err
			}
			logs.Add(base)
		}
		logs.Add(log)
	}
	in.own, _ = d.cells(logs.Logs)
	if d.stale {
		in.stale = &logs
	}
	for i := range in.based {
		in.based[i] = !d.stale
	}
	for i := 0; i < len(chain) && in.Parent != nil; i++ {
		for _, log := range chain[i].Logs {
			in.Exports.Add(in.Parent, in.written(d, log.Writes))
		}
	}
	in.migrated = d.stale
	return d.Err()
}

func (in *Inner) baseOf(name string) (log record.Log, err error) {
	found := false
	if in.Outer != nil {
		log, found, err = in.Outer.log(name)
	}
	if err == nil && !found {
		err = fmt.Errorf("%w: the value of channel %q that a subgraph began with is missing", checkpoint.ErrFormat, name)
	}
	return log, err
}

// written decodes logged writes. One with no data was to a channel with no reducer,
// for which the channel's last value stands in.
func (in *Inner) written(d *Decoder, values []record.Value) (writes []channel.Write) {
	for _, v := range values {
		if v.Data != nil {
			writes = append(writes, d.Writes([]record.Value{v})...)
		} else if def := d.current(v.Channel); def != nil && in.own[in.layout.Index(def)] != nil {
			writes = append(writes, in.own[in.layout.Index(def)])
		}
	}
	return writes
}

// current returns the channel that a stored name stands for today, or nil.
func (d *Decoder) current(name string) *channel.Def {
	if def := d.program.Channels[name]; def != nil {
		return def
	}
	for around := d; around != nil; around = around.outer {
		for _, m := range around.migrations {
			if m.Old == name && m.To != nil && d.program.Channels[m.To.Name] == m.To {
				return m.To
			}
		}
	}
	return nil
}

// State implements [History].
func (in *Inner) State() channel.Snapshot { return in.state }

// Describe implements [History].
func (in *Inner) Describe(c *record.Checkpoint, next channel.Snapshot, written []int, lenders []*Inner) error {
	return describe(c, in.layout, next, written, lenders, func(i int) channel.Write {
		if !in.based[i] {
			return nil
		}
		return in.state.Cell(i)
	})
}

// Append implements [History].
func (in *Inner) Append(c *record.Checkpoint, next channel.Snapshot, written []int) thread.Ticket {
	ticket, _ := in.steps.Append(c)
	for _, i := range written {
		in.own[i], in.based[i] = next.Cell(i), true
	}
	for i := range c.Changes {
		in.size += c.Changes[i].Size()
	}
	in.state = next
	return ticket
}

// Rebase follows an edit of the graph around a subgraph, once it has been entered anew. The subgraph's writes to
// the channels that refold picks are reduced again, onto the edited values. Its own
// values are then stored whole, since those that they were told against have changed.
func (in *Inner) Rebase(refold func(*channel.Def) bool, by string) error {
	refolded := in.Entry.State.Later(in.Exports.Writes)
	var written []int
	for i, d := range in.layout.Defs {
		if in.own[i] == nil || in.Parent.Index(d) < 0 {
			continue
		}
		if refold(d) {
			in.own[i] = refolded.Cell(i)
		}
		in.based[i] = false
		written = append(written, i)
	}
	in.enter()
	last := in.steps.Work().Last
	c := &record.Checkpoint{Kind: record.Edit, Step: last.Step, Frontier: last.Frontier, By: by}
	if err := in.Describe(c, in.state, written, nil); err != nil {
		return err
	}
	if in.stale != nil { // What its old steps were told against now has another name or type.
		values, err := wholeValues(in.state)
		if err != nil {
			return err
		}
		c.Whole, c.Values = true, values
	}
	in.Append(c, in.state, written)
	return nil
}

func (in *Inner) holds(d *channel.Def, cell channel.Write) bool {
	index := in.layout.Index(d)
	return index >= 0 && in.based[index] && in.state.Cell(index) == cell
}

func (in *Inner) log(name string) (record.Log, bool, error) {
	at := slices.IndexFunc(in.layout.Defs, func(d *channel.Def) bool { return d.Name == name })
	if at >= 0 && in.own[at] != nil && in.based[at] {
		return logOf(in.state, name)
	}
	if in.stale != nil {
		if log, ok := in.stale.Find(name); ok {
			return log, true, nil
		}
	}
	if in.Outer == nil {
		return record.Log{}, false, nil
	}
	return in.Outer.log(name)
}

// minLoan is the size of a change below which another read would cost more than
// storing it again.
const minLoan = 32 << 10

// Name returns the name under which the history is stored.
func (in *Inner) Name() string { return in.steps.Work().History() }

// lends reports whether this finished history's edits of a channel lead to cell, and
// are worth reading in place of a change of the given size.
func (in *Inner) lends(d *channel.Def, cell channel.Write, size int) bool {
	index := in.layout.Index(d)
	if size < minLoan || in.size > 3*size || index < 0 || in.own[index] == nil || in.migrated {
		return false
	}
	edits, err := d.Diff(in.own[index], cell)
	return err == nil && len(edits) == 0
}
