package record

import (
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
)

// Rebuild returns every channel's value at the last of chain, which runs in
// order of ID and must hold a whole checkpoint. It runs no reducer.
func Rebuild(chain []*Checkpoint) ([]Value, error) {
	last := chain[len(chain)-1]
	start := len(chain) - 1
	for ; !chain[start].Whole; start-- {
		if start == 0 || chain[start-1].ID != chain[start].Parent {
			return nil, fmt.Errorf("%w: checkpoint %d is missing", checkpoint.ErrFormat, chain[start].Parent)
		}
	}
	if chain[start] == last {
		return last.Values, nil
	}
	logs := map[string]*Change{}
	for _, v := range chain[start].Values {
		logs[v.Channel] = &Change{Schema: v.Schema, Edits: []codec.Edit{{Op: codec.Set, Data: v.Data}}}
	}
	for _, c := range chain[start+1:] {
		for _, change := range c.Changes {
			if len(change.Edits) == 0 {
				continue
			}
			if logs[change.Channel] == nil || change.Edits[0].Op == codec.Set {
				logs[change.Channel] = &Change{Schema: change.Schema}
			}
			log := logs[change.Channel]
			log.Edits = append(log.Edits, change.Edits...)
		}
	}
	var values []Value
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		data, err := codec.Apply(logs[name].Edits)
		if err != nil {
			return nil, fmt.Errorf("%w: channel %q at checkpoint %d: %w", checkpoint.ErrFormat, name, last.ID, err)
		}
		values = append(values, Value{Channel: name, Schema: logs[name].Schema, Data: data})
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
