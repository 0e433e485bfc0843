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
