package record

import (
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// Work is what one task has recorded in a superstep that has not committed. A
// subgraph's task holds the Work of its own tasks, and the root holds the run's.
// Each method changes the tree and returns the op that does the same in a store.
type Work struct {
	Key      string
	Result   *Result
	Note     *Note
	Answered map[string]bool   // which of the Note's interrupts have a reply
	Entries  map[string][]byte // the task's journal entries
	Steps    []*InnerStep
	Breaks   *Breaks
	Tasks    map[Digest]*Work
}

// What follows a Work's key.
const (
	answeredTag = "d" // + interrupt ID
	entryTag    = "e" // + key
	noteTag     = "q"
	resultTag   = "r"
	stepTag     = "s" // + step
	taskTag     = "t" // + task ID; alone, the Breaks
)

// A Result is a finished task.
type Result struct {
	Writes []Value
	Routes []Task
	Caught bool // it failed, and takes its error route
}

func (r *Result) walk(w *wire) {
	list(w, &r.Writes, (*Value).walk)
	list(w, &r.Routes, (*Task).walk)
	w.flag(&r.Caught)
}

// A Note says why a task has not finished.
type Note struct {
	Attempts   int
	Waiting    bool
	Error      string
	Interrupts []Interrupt
}

func (n *Note) walk(w *wire) {
	number(w, &n.Attempts)
	w.flag(&n.Waiting)
	w.text(&n.Error)
	list(w, &n.Interrupts, (*Interrupt).walk)
}

// An Interrupt is a question that a task asked.
type Interrupt struct {
	ID, Question, Scope, Refusal string
	Prompt, Details, Schema      []byte
	Asked, Deadline              int64 // Unix microseconds; 0 for no deadline
}

func (i *Interrupt) walk(w *wire) {
	w.text(&i.ID)
	w.text(&i.Question)
	w.text(&i.Scope)
	w.text(&i.Refusal)
	w.bytes(&i.Prompt)
	w.bytes(&i.Details)
	w.bytes(&i.Schema)
	number(w, &i.Asked)
	number(w, &i.Deadline)
}

// An InnerStep is a committed superstep of a subgraph. It keeps the writes
// themselves, because the parent has yet to merge them.
type InnerStep struct {
	Writes []Value
	Frontier
}

func (s *InnerStep) walk(w *wire) {
	list(w, &s.Writes, (*Value).walk)
	s.Frontier.walk(w)
}

// Breaks are the breakpoints at which this boundary has paused.
type Breaks struct {
	Before, After []string
	Passed        bool // the run has since been resumed
}

func (b *Breaks) walk(w *wire) {
	w.texts(&b.Before)
	w.texts(&b.After)
	w.flag(&b.Passed)
}

// Task returns the Work of one of w's tasks, adding it if need be.
func (w *Work) Task(id Digest) *Work {
	t := w.Tasks[id]
	if t == nil {
		t = &Work{Key: TaskKey(w.Key, id)}
		set(&w.Tasks, id, t)
	}
	return t
}

// At returns the Work of task i of the frontier, or nil if it has recorded none.
func (w *Work) At(f *Frontier, visit int64, i int) *Work {
	if len(w.Tasks) == 0 { // spares working out the IDs
		return nil
	}
	return w.Tasks[f.IDs(visit)[i]]
}

// TaskKey returns the key of a task's Work.
func TaskKey(parent string, id Digest) string { return parent + taskTag + string(id[:]) }

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// SetResult records r, or forgets the result if r is nil.
func (w *Work) SetResult(r *Result) checkpoint.Op {
	if w.Result = r; r == nil {
		return Delete(Only(w.Key + resultTag))
	}
	return Put(w.Key+resultTag, r, Size(r.Writes)+32*len(r.Routes))
}

// SetNote records n, or forgets the note if n is nil.
func (w *Work) SetNote(n *Note) checkpoint.Op {
	if w.Note = n; n == nil {
		return Delete(Only(w.Key + noteTag))
	}
	return Put(w.Key+noteTag, n, 192*len(n.Interrupts))
}

// SetAnswered marks one of the note's interrupts.
func (w *Work) SetAnswered(id string) checkpoint.Op {
	set(&w.Answered, id, true)
	return Put(w.Key+answeredTag+id, new(Blob), 0)
}

// ClearAnswered removes every such mark.
func (w *Work) ClearAnswered() checkpoint.Op {
	w.Answered = nil
	return Delete(Under(w.Key + answeredTag))
}

// SetEntry records a journal entry of the task, or removes it if value is nil.
func (w *Work) SetEntry(key string, value []byte) checkpoint.Op {
	set(&w.Entries, key, value)
	return PutBlob(w.Key+entryTag+key, value)
}

// PutBlob stores JSON at key, or deletes key if value is nil.
func PutBlob(key string, value []byte) checkpoint.Op {
	if value == nil {
		return Delete(Only(key))
	}
	return Put(key, (*Blob)(&value), len(value))
}

// AddStep records a subgraph's next superstep.
func (w *Work) AddStep(s *InnerStep) checkpoint.Op {
	w.Steps = append(w.Steps, s)
	return Put(Numbered(w.Key+stepTag, int64(len(w.Steps))), s, Size(s.Writes)+64)
}

// SetBreaks records a pause at breakpoints.
func (w *Work) SetBreaks(b *Breaks) checkpoint.Op {
	w.Breaks = b
	return Put(w.Key+taskTag, b, 0)
}

// Clear forgets what the superstep's tasks recorded, adding to ops if there is any.
func (w *Work) Clear(ops []checkpoint.Op) []checkpoint.Op {
	if w.Tasks == nil && w.Breaks == nil {
		return ops
	}
	w.Tasks, w.Breaks = nil, nil
	return append(ops, Delete(Under(w.Key+taskTag)))
}

// DecodeWork builds the tree from every record under [Pending], in key order.
func DecodeWork(records []checkpoint.Record) (*Work, error) {
	root := &Work{Key: Pending}
	for _, r := range records {
		w, rest := root, strings.TrimPrefix(r.Key, Pending)
		for size := len(taskTag) + len(Digest{}); strings.HasPrefix(rest, taskTag) && len(rest) > size; rest = rest[size:] {
			w = w.Task(Digest([]byte(rest[len(taskTag):size])))
		}
		if err := w.decode(r, rest); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (w *Work) decode(r checkpoint.Record, rest string) error {
	switch {
	case rest == resultTag:
		w.Result = new(Result)
		return Decode(r, w.Result)
	case rest == noteTag:
		w.Note = new(Note)
		return Decode(r, w.Note)
	case rest == taskTag:
		w.Breaks = new(Breaks)
		return Decode(r, w.Breaks)
	case strings.HasPrefix(rest, answeredTag):
		set(&w.Answered, rest[1:], true)
		return Decode(r, new(Blob))
	case strings.HasPrefix(rest, entryTag):
		var value Blob
		err := Decode(r, &value)
		set(&w.Entries, rest[1:], []byte(value))
		return err
	case strings.HasPrefix(rest, stepTag) && Number(rest[1:]) == int64(len(w.Steps)+1):
		w.Steps = append(w.Steps, new(InnerStep))
		return Decode(r, w.Steps[len(w.Steps)-1])
	}
	return Damaged(r.Key, "it is out of place")
}
