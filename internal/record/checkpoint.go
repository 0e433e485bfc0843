package record

import (
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
)

// A Kind is what made a checkpoint.
type Kind byte

const (
	Input Kind = iota
	Step
	Update
	Edit
	Fork
)

// A Checkpoint is one entry of a thread's history. IDs count up from 1. Every
// checkpoint but a fork follows the one before it, and a fork is whole, so a
// state is always rebuilt from one unbroken range of IDs.
type Checkpoint struct {
	ID     int64 // held in the key
	Kind   Kind
	Parent int64
	Base   int64 // a whole checkpoint lies between this ID and ID
	Run    int64 // the checkpoint of the run's input
	Branch int64 // the latest fork among its ancestors, or 0
	Visit  int64 // the checkpoint that scheduled the tasks
	Salt   int64 // the same throughout a thread; part of its task keys
	Step   int
	Time   int64 // Unix microseconds
	Frontier
	Changes []Change
	Whole   bool
	Values  []Value // if Whole, every channel that has been written
}

func (c *Checkpoint) walk(w *wire) {
	number(w, &c.Kind)
	for _, id := range [...]*int64{&c.Parent, &c.Base, &c.Run, &c.Branch, &c.Visit} {
		back := c.ID - *id
		if number(w, &back); w.reading {
			*id, w.bad = c.ID-back, w.bad || back > c.ID
		}
	}
	number(w, &c.Salt)
	number(w, &c.Step)
	number(w, &c.Time)
	c.Frontier.walk(w)
	w.flag(&c.Whole)
	list(w, &c.Values, (*Value).walk)
	list(w, &c.Changes, func(ch *Change, w *wire) { ch.walk(w, c.Whole) })
	w.bad = w.bad || c.Kind > Fork
}

// Put returns the op that stores c.
func (c *Checkpoint) Put() checkpoint.Op {
	size := 64 + Size(c.Values)
	for _, t := range c.Tasks {
		size += len(t.Node) + 5 + Size(t.Args)
	}
	for _, ch := range c.Changes {
		for _, e := range ch.Edits {
			if !c.Whole || e.Op != codec.Set {
				size += len(ch.Channel) + 16 + len(e.Data)
			}
		}
	}
	return Put(Numbered(Checkpoints, c.ID), c, size)
}

// DecodeCheckpoint reads a record under [Checkpoints].
func DecodeCheckpoint(r checkpoint.Record) (*Checkpoint, error) {
	c := &Checkpoint{ID: Number(r.Key[len(Checkpoints):])}
	if err := Decode(r, c); err != nil || !c.Whole {
		return c, err
	}
	whole := make(map[string][]byte, len(c.Values))
	for _, v := range c.Values {
		whole[v.Channel] = v.Data
	}
	for _, ch := range c.Changes {
		if len(ch.Edits) == 1 && ch.Edits[0].Op == codec.Set {
			ch.Edits[0].Data = whole[ch.Channel]
		}
	}
	return c, nil
}

// A Change is what one checkpoint did to one channel.
type Change struct {
	Channel string
	Schema  uint64 // stored with a Set only
	Edits   []codec.Edit
}

func (c *Change) walk(w *wire, whole bool) {
	w.text(&c.Channel)
	list(w, &c.Edits, func(e *codec.Edit, w *wire) {
		const hasPath = 8
		op := e.Op
		if len(e.Path) > 0 {
			op |= hasPath
		}
		number(w, &op)
		if w.reading {
			e.Op = op &^ hasPath
		}
		if op&hasPath != 0 {
			w.texts(&e.Path)
		}
		switch e.Op {
		case codec.Set:
			if number(w, &c.Schema); whole {
				return // the data is among the checkpoint's Values
			}
		case codec.Splice:
			number(w, &e.At)
			number(w, &e.Drop)
		}
		w.bad = w.bad || e.Op < codec.Set || e.Op > codec.Delete
		w.bytes(&e.Data)
	})
}

// A Value is a channel's value, or a write to it.
type Value struct {
	Channel string
	Schema  uint64 // the hash of its type's schema
	Replace bool
	Data    []byte
}

func (v *Value) walk(w *wire) {
	w.text(&v.Channel)
	number(w, &v.Schema)
	w.flag(&v.Replace)
	w.bytes(&v.Data)
}

// Size is about how many bytes values take.
func Size(values []Value) (n int) {
	for _, v := range values {
		n += len(v.Channel) + 16 + len(v.Data)
	}
	return n
}

// A Frontier is the work that lies ahead of a checkpoint.
type Frontier struct {
	Ran   []string // the nodes of the step that led here
	Tasks []Task   // in merge order
	Held  []Task   // longest held first
	Joins []Join

	ids   []Digest
	visit int64 // of ids
}

func (f *Frontier) walk(w *wire) {
	w.texts(&f.Ran)
	list(w, &f.Tasks, (*Task).walk)
	list(w, &f.Held, (*Task).walk)
	list(w, &f.Joins, (*Join).walk)
}

// Finished reports whether nothing lies ahead.
func (f *Frontier) Finished() bool { return len(f.Tasks)+len(f.Held)+len(f.Joins) == 0 }

// IDs returns the ID of each task. It is not safe for concurrent use.
func (f *Frontier) IDs(visit int64) []Digest {
	if f.ids != nil && f.visit == visit {
		return f.ids
	}
	ids, sends := make([]Digest, len(f.Tasks)), 0
	for i, t := range f.Tasks {
		send := 0
		if t.Send {
			sends++
			send = sends
		}
		ids[i] = TaskID(visit, t.Node, send)
	}
	f.ids, f.visit = ids, visit
	return ids
}

// A Task is a node that is scheduled, held or routed to.
type Task struct {
	Node  string
	Send  bool
	Args  []Value
	Fired []string // if it has been held, the nodes whose edges to it fired
}

func (t *Task) walk(w *wire) {
	w.text(&t.Node)
	w.flag(&t.Send)
	list(w, &t.Args, (*Value).walk)
	w.texts(&t.Fired)
}

// A Join is a strict join at which some sources have arrived.
type Join struct {
	To      string
	Index   int // among the joins to that node
	Arrived []string
}

func (j *Join) walk(w *wire) {
	w.text(&j.To)
	number(w, &j.Index)
	w.texts(&j.Arrived)
}
