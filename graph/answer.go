package graph

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// An Answer is given to a thread for one of its interrupts.
type Answer struct {
	ID       string          `json:"id"`
	Question string          `json:"question,omitzero"` // if set, it must be the interrupt's
	Value    json.RawMessage `json:"value"`
	Mends    json.RawMessage `json:"mends,omitzero"` // what JSON alone would lose of the value
	By       string          `json:"by,omitzero"`    // who answered, for the record
}

// A Reply is the record of how an interrupt was settled. It stays in the thread's
// history: see [StoredThread.Replies].
type Reply struct {
	ID       string          `json:"id"`
	Run      int64           `json:"run"`
	Path     []string        `json:"path,omitzero"`
	Node     string          `json:"node"`
	Question string          `json:"question"`
	Prompt   json.RawMessage `json:"prompt"`
	Value    json.RawMessage `json:"value,omitzero"` // nil if it expired
	Mends    json.RawMessage `json:"mends,omitzero"` // what JSON alone would lose of the value
	By       string          `json:"by,omitzero"`
	Asked    time.Time       `json:"asked"`
	At       time.Time       `json:"at"`
	Expired  bool            `json:"expired,omitzero"`
}

func storedAnswers(answers []Answer) []thread.Answer {
	stored := make([]thread.Answer, len(answers))
	for i, a := range answers {
		stored[i] = thread.Answer(a)
	}
	return stored
}

// split returns a stored value's JSON and mends, in memory of the caller's own.
func split(stored []byte) (text, mends json.RawMessage) { return codec.Split(slices.Clone(stored)) }

func replyOf(r *record.Reply) Reply {
	reply := Reply{ID: r.ID, Run: r.Run, Path: slices.Clone(r.Path), Node: r.Node, Question: r.Question,
		By: r.By, Asked: thread.TimeOf(r.Asked), At: thread.TimeOf(r.At), Expired: r.Value == nil}
	reply.Prompt, _ = split(r.Prompt)
	reply.Value, reply.Mends = split(r.Value)
	return reply
}
