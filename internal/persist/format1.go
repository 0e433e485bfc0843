package persist

import (
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/record"
)

// Upgrade stores as checkpoints the steps of a subgraph that format 1 left under way.
// That format kept their writes, so they go through the reducers once more, which may
// panic. Its tasks keep their IDs, and so their work. No task may be running.
func (in *Inner) Upgrade(d *Decoder, header *record.Header, args []int) error {
	old := in.steps.Work().Format1
	writes := make([][]channel.Write, len(old))
	for i, step := range old {
		writes[i] = d.Writes(step.Writes)
	}
	if err := d.Err(); err != nil {
		return err
	}
	defer in.steps.DropFormat1()()
	for i, step := range old {
		var merger channel.Merger
		merger.Add(in.layout, 0, writes[i])
		next, written := merger.Merge(in.state), slices.Collect(merger.Written())
		c := &record.Checkpoint{Kind: record.Step, Step: i, Frontier: step.Frontier}
		if i == 0 {
			c.Kind, c.Header, written = record.Input, header, args
		}
		if err := in.logFormat1(d, c, writes[i]); err != nil {
			return err
		}
		if err := in.Describe(c, next, written, nil); err != nil {
			return err
		}
		in.Append(c, next, written)
		in.Exports.Add(in.Parent, writes[i])
	}
	return nil
}

// logFormat1 logs the nodes that ran. Format 1 did not say which of them wrote
// what, so the first has all the writes.
func (in *Inner) logFormat1(d *Decoder, c *record.Checkpoint, writes []channel.Write) error {
	if c.Kind == record.Input {
		return nil
	}
	for _, name := range c.Ran {
		log, err := d.program.Log(&Task{}, &Result{Writes: writes}, func(d *channel.Def) bool { return d.Reduces })
		if err != nil {
			return err
		}
		log.Node = name
		c.Logs = append(c.Logs, log)
		writes = nil
	}
	return nil
}
