package record

import (
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// A Reply is how an interrupt was settled.
type Reply struct {
	ID             string // held in the key
	Run            int64
	Path           []string
	Node, Question string
	Prompt, Value  []byte // Value is nil if the question expired
	By             string
	Asked, At      int64 // Unix microseconds
	Taken          bool  // a task has acted on it; kept only for a shared question
}

func (r *Reply) walk(w *wire) {
	number(w, &r.Run)
	w.texts(&r.Path)
	w.text(&r.Node)
	w.text(&r.Question)
	w.bytes(&r.Prompt)
	w.bytes(&r.Value)
	w.text(&r.By)
	number(w, &r.Asked)
	number(w, &r.At)
	w.flag(&r.Taken)
}

// Put returns the op that stores r.
func (r *Reply) Put() checkpoint.Op { return Put(Replies+r.ID, r, 96+len(r.Prompt)+len(r.Value)) }

// SetAside returns the op that keeps r on record when its question is answered again.
func (r *Reply) SetAside() checkpoint.Op { return Put(Numbered(Replies+r.ID+"/", r.At), r, 0) }

// DecodeReply reads a record under [Replies].
func DecodeReply(rec checkpoint.Record) (*Reply, error) {
	r := &Reply{}
	r.ID, _, _ = strings.Cut(rec.Key[len(Replies):], "/")
	return r, Decode(rec, r)
}

// Post returns the record that leaves r in the thread's inbox.
func (r *Reply) Post() checkpoint.Record { return Posted(Put(Answers+r.ID, r, 0)) }

// DecodeAnswer reads a record under [Answers].
func DecodeAnswer(rec checkpoint.Record) (*Reply, error) {
	r := &Reply{ID: rec.Key[len(Answers):]}
	return r, Decode(rec, r)
}

// Posted returns the record that op would store.
func Posted(op checkpoint.Op) checkpoint.Record {
	return checkpoint.Record{Key: op.Key, Value: op.Value}
}

// A Claim settles who has answered an interrupt. Stores take an identical record
// for a repeat of the same write, so each claim has a token of its own.
type Claim struct{ Token string }

func (c *Claim) walk(w *wire) { w.text(&c.Token) }

// A Signal waits in the inbox until a node waits for its name.
type Signal struct {
	Key   string // held in the key
	Name  string
	Value []byte
	By    string
	At    int64 // Unix microseconds
}

func (s *Signal) walk(w *wire) {
	w.text(&s.Name)
	w.bytes(&s.Value)
	w.text(&s.By)
	number(w, &s.At)
}
