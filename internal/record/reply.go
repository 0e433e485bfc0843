package record

import "github.com/superstep/superstep/checkpoint"

// A Reply is how an interrupt was settled.
type Reply struct {
	ID             string // held in the key
	Run            int64
	Path           []string
	Node, Question string
	Prompt, Value  []byte // Value is nil if the question expired
	By             string
	Asked, At      int64 // Unix microseconds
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
}

// Put returns the op that stores r.
func (r *Reply) Put() checkpoint.Op { return Put(Replies+r.ID, r, 96+len(r.Prompt)+len(r.Value)) }

// DecodeReply reads a record under [Replies].
func DecodeReply(rec checkpoint.Record) (*Reply, error) {
	r := &Reply{ID: rec.Key[len(Replies):]}
	return r, Decode(rec, r)
}
