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

// A Checkpoint is one entry of a history: the thread's own, or that of a subgraph
// or called graph. IDs count up from 1 in each. Every checkpoint but a fork follows
// the one before it, and a fork is whole, so a state is always rebuilt from one
// unbroken range of IDs.
type Checkpoint struct {
	ID     int64 // held in the key
	Kind   Kind
	Parent int64
	Base   int64 // a whole checkpoint lies between this ID and ID
	Run    int64 // the checkpoint of the run's input
	Branch int64 // the latest fork among its ancestors, or 0
	Epoch  int64 // sets its tasks' IDs apart from those of other runs and branches
	Salt   int64 // the same throughout a thread; part of its task keys
	Step   int
	Time   int64 // Unix microseconds
	Frontier
	Changes []Change
	Whole   bool
	Values  []Value // if Whole, every channel that has been written

	By   string    // who made an edit, update or fork
	Logs []TaskLog // the tasks that it ended
	// In an inner history, Outer is what the surrounding history's latest ID was when
	// this was written, and the first checkpoint has a Header.
	Outer  int64
	Header *Header
}

func (c *Checkpoint) walk(w *wire) {
	number(w, &c.Kind)
	w.require(c.Kind <= Fork)
	for _, id := range [...]*int64{&c.Parent, &c.Base, &c.Run, &c.Branch, &c.Epoch} {
		w.before(c.ID, id)
	}
	number(w, &c.Salt)
	number(w, &c.Step)
	number(w, &c.Time)
	c.Frontier.walk(w)
	w.flag(&c.Whole)
	list(w, &c.Values, (*Value).walk)
	list(w, &c.Changes, func(ch *Change, w *wire) { ch.walk(w, c.Whole) })
	if w.reading && c.Whole {
		c.fillSets()
	}
	if w.format1 {
		c.nameAsFormat1(c.Epoch)
		return
	}
	w.text(&c.By)
	shared := excerpts{changes: c.Changes}
	list(w, &c.Logs, func(l *TaskLog, w *wire) { l.walk(w, c.Time, &shared) })
	number(w, &c.Outer)
	optional(w, &c.Header, (*Header).walk)
}

// fillSets gives back the data that a whole checkpoint's changes leave out.
func (c *Checkpoint) fillSets() {
	whole := make(map[string][]byte, len(c.Values))
	for _, v := range c.Values {
		whole[v.Channel] = v.Data
	}
	for _, ch := range c.Changes {
		if ch.isSet() {
			ch.Edits[0].Data = whole[ch.Channel]
		}
	}
}

// Put returns the op that stores c in the history whose keys start with prefix.
func (c *Checkpoint) Put(prefix string) checkpoint.Op {
	size := 64 + Size(c.Values) + 48*len(c.Logs)
	for _, t := range c.Tasks {
		size += len(t.Node) + 24 + Size(t.Args)
	}
	for _, ch := range c.Changes {
		restates := c.Whole && ch.isSet()
		if ch.Lender == "" && !restates {
			size += ch.Size()
		}
	}
	return Put(Numbered(prefix, c.ID), c, size)
}

// DecodeCheckpoint reads a record of the history whose keys start with prefix.
func DecodeCheckpoint(prefix string, r checkpoint.Record) (*Checkpoint, error) {
	c := &Checkpoint{ID: Number(r.Key[len(prefix):])}
	return c, Decode(r, c)
}

// A Header says where an inner history belongs.
type Header struct {
	Outer     string // the name of the history around it; "" for the thread's own
	OuterStep int    // the superstep of that history in which its task ran
	Task      Digest
	Node      string
	Shared    []string // the channels whose values it began with
	Call      *Call    // nil for a subgraph
}

func (h *Header) walk(w *wire) {
	w.text(&h.Outer)
	number(w, &h.OuterStep)
	w.digest(&h.Task)
	w.text(&h.Node)
	w.texts(&h.Shared)
	optional(w, &h.Call, (*Call).walk)
}

// A Change is what one checkpoint did to one channel.
type Change struct {
	Channel string
	Schema  uint64 // stored with a whole Set only
	Edits   []codec.Edit
	// Lender, if set, names an inner history whose edits of the channel are this
	// change's. They are not stored again, so a reader must fetch them.
	Lender string
}

func (c *Change) isSet() bool { return c.Lender == "" && len(c.Edits) == 1 && c.Edits[0].Whole() }

// Size is about how many bytes the edits take.
func (c *Change) Size() (n int) {
	for _, e := range c.Edits {
		n += len(c.Channel) + 16 + len(e.Data)
	}
	return n
}

func (c *Change) walk(w *wire, whole bool) {
	w.text(&c.Channel)
	if !w.format1 {
		w.text(&c.Lender)
	}
	if c.Lender != "" {
		return
	}
	list(w, &c.Edits, func(e *codec.Edit, w *wire) {
		number(w, &e.Op)
		w.require(e.Op >= codec.Set && e.Op <= codec.Delete)
		if !w.format1 {
			w.texts(&e.Path)
		}
		if e.Whole() {
			number(w, &c.Schema)
		}
		if e.Op == codec.Splice {
			number(w, &e.At)
			number(w, &e.Drop)
		}
		if !whole || !c.isSet() { // Otherwise the data is among the checkpoint's Values.
			w.bytes(&e.Data)
		}
	})
}

// A Value is a channel's value, or a write to it.
type Value struct {
	Channel string
	Schema  uint64 // the hash of its type's schema
	Replace bool
	Data    []byte
	// Lent is for a [TaskLog]. It stands for all the writes to the channel that the
	// lender of the channel's [Change] has logged, which a reader must fetch.
	Lent bool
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
