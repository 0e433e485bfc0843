package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
)

// A Log is a channel's value as a Set and the edits after it.
type Log = Change

// Logs returns every channel's log at the last of chain, which runs in order of
// ID and must hold a whole checkpoint.
func Logs(chain []*Checkpoint) ([]Log, error) {
	start := len(chain) - 1
	for ; !chain[start].Whole; start-- {
		if start == 0 || chain[start-1].ID != chain[start].Parent {
			return nil, fmt.Errorf("%w: checkpoint %d is missing", checkpoint.ErrFormat, chain[start].Parent)
		}
	}
	var logs []Log
	places := map[string]int{}
	add := func(c Change) {
		at, known := places[c.Channel]
		if !known {
			at, places[c.Channel], logs = len(logs), len(logs), append(logs, Log{Channel: c.Channel})
		}
		if c.Edits[0].Op == codec.Set {
			logs[at].Schema, logs[at].Edits = c.Schema, logs[at].Edits[:0]
		}
		logs[at].Edits = append(logs[at].Edits, c.Edits...)
	}
	for _, v := range chain[start].Values {
		add(Change{v.Channel, v.Schema, []codec.Edit{{Op: codec.Set, Data: v.Data}}})
	}
	for _, c := range chain[start+1:] {
		for _, change := range c.Changes {
			if len(change.Edits) > 0 {
				add(change)
			}
		}
	}
	return logs, nil
}

// Value returns what the log adds up to. It runs no reducer.
func (l *Log) Value() (Value, error) {
	data, err := codec.Apply(l.Edits)
	if err != nil {
		err = fmt.Errorf("%w: channel %q: %w", checkpoint.ErrFormat, l.Channel, err)
	}
	return Value{Channel: l.Channel, Schema: l.Schema, Data: data}, err
}

// Rebuild returns every channel's value at the last of chain, in order of name.
func Rebuild(chain []*Checkpoint) ([]Value, error) {
	logs, err := Logs(chain)
	slices.SortFunc(logs, func(a, b Log) int { return strings.Compare(a.Channel, b.Channel) })
	values := make([]Value, len(logs))
	for i := 0; i < len(logs) && err == nil; i++ {
		values[i], err = logs[i].Value()
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}

// A Gauge decides when a checkpoint should be whole: once loading would read
// much more than the state itself. A list that only grows is thus stored once,
// and a small state is loaded as fast after any number of steps.
type Gauge struct {
	Chain int // bytes that a load reads, with an allowance for each record
	State int // the state's size when last measured, plus what was appended since
}

const (
	recordCost = 64
	slack      = 8 << 10
)

// Add counts a stored checkpoint of the given length.
func (g *Gauge) Add(c *Checkpoint, length int) {
	if c.Whole {
		*g = Gauge{Chain: Size(c.Values), State: Size(c.Values)}
		return
	}
	g.Chain += length + recordCost
	for _, change := range c.Changes {
		for _, e := range change.Edits {
			if e.Op == codec.Append {
				g.State += len(e.Data)
			}
		}
	}
}

// Due reports whether the state is worth measuring.
func (g *Gauge) Due() bool { return g.Chain > 2*g.State+slack }

// Measured takes the state's true size, and reports whether to store it whole.
func (g *Gauge) Measured(size int) bool {
	g.State = size
	return g.Chain > size*3/2+slack/2
}
