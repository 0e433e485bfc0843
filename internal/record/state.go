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

// A LogSet gathers the log of each channel.
type LogSet struct {
	Logs   []Log // in the order in which they were first changed
	places map[string]int
}

// Add adds a change to the end of its channel's log.
func (s *LogSet) Add(c Change) {
	if len(c.Edits) == 0 {
		return
	}
	at, known := s.places[c.Channel]
	if !known {
		if s.places == nil {
			s.places = map[string]int{}
		}
		at = len(s.Logs)
		s.places[c.Channel] = at
		s.Logs = append(s.Logs, Log{Channel: c.Channel})
	}
	log := &s.Logs[at]
	for _, e := range c.Edits {
		if e.Whole() {
			log.Schema, log.Edits = c.Schema, log.Edits[:0]
		}
		log.Edits = append(log.Edits, e)
	}
}

// AddAll adds the changes of each checkpoint.
func (s *LogSet) AddAll(chain []*Checkpoint) {
	for _, c := range chain {
		for _, change := range c.Changes {
			s.Add(change)
		}
	}
}

// AddSinceWhole is [LogSet.AddAll], but a whole checkpoint replaces all that came before it.
func (s *LogSet) AddSinceWhole(chain []*Checkpoint) {
	for i, c := range slices.Backward(chain) {
		if c.Whole {
			*s, chain = LogSet{}, chain[i+1:]
			for _, v := range c.Values {
				s.Add(v.Log())
			}
			break
		}
	}
	s.AddAll(chain)
}

// Find returns the log of a channel.
func (s *LogSet) Find(channel string) (Log, bool) {
	at, ok := s.places[channel]
	if !ok {
		return Log{}, false
	}
	return s.Logs[at], true
}

// Log returns the log that consists of just v.
func (v Value) Log() Log {
	return Log{Channel: v.Channel, Schema: v.Schema, Edits: []codec.Edit{{Op: codec.Set, Data: v.Data}}}
}

// Logs returns every channel's log at the last of chain, which runs in order of
// ID and must hold a whole checkpoint.
func Logs(chain []*Checkpoint) (*LogSet, error) {
	start := len(chain) - 1
	for ; !chain[start].Whole; start-- {
		if start == 0 || chain[start-1].ID != chain[start].Parent {
			return nil, fmt.Errorf("%w: checkpoint %d is missing", checkpoint.ErrFormat, chain[start].Parent)
		}
	}
	set := &LogSet{}
	set.AddSinceWhole(chain[start:])
	return set, nil
}

// Value returns what the log adds up to. It runs no reducer.
func (l *Log) Value() (Value, error) {
	data, err := codec.Apply(l.Edits)
	if err != nil {
		err = fmt.Errorf("%w: channel %q: %w", checkpoint.ErrFormat, l.Channel, err)
	}
	return Value{Channel: l.Channel, Schema: l.Schema, Data: data}, err
}

// Values returns what each log adds up to, in order of name.
func (s *LogSet) Values() ([]Value, error) {
	values := make([]Value, len(s.Logs))
	for i := range s.Logs {
		var err error
		values[i], err = s.Logs[i].Value()
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(values, func(a, b Value) int { return strings.Compare(a.Channel, b.Channel) })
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
		if change.Lender != "" {
			g.Chain += change.Size()
		}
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
