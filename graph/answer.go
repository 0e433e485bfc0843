package graph

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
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

// A settlement is a reply that is about to be recorded, and who waits for it.
type settlement struct {
	*record.Reply
	askers  []*record.Work
	earlier *record.Reply // one that some of its askers refused
}

// Answer records answers without running the thread; a later Resume acts on them.
// If any of them is refused, none is recorded.
func (s *StoredThread) Answer(ctx context.Context, answers ...Answer) error {
	return s.change(ctx, func(t *openThread) error {
		replies, err := t.judge(answers)
		if err != nil || len(replies) == 0 {
			return err
		}
		t.Queue("", t.reply(replies)...)
		t.settled()
		return nil
	})
}

// judge checks answers, and returns their replies and those of every question
// that has expired. It changes nothing.
func (t *openThread) judge(answers []Answer) ([]settlement, error) {
	if len(answers)+len(t.work.Tasks) == 0 {
		return nil, nil
	}
	pending, now := t.survey(), time.Now()
	var replies []settlement
	given := make([]*record.Reply, len(pending.interrupts))
	settle := func(in *Interrupt, at time.Time, value []byte, by string) (err error) {
		asked := pending.askers[in.ID]
		s := settlement{askers: asked.works, Reply: &record.Reply{ID: in.ID, Run: t.run, Path: in.Path, Node: in.Node,
			Question: in.Question, Prompt: in.Prompt, Value: value, By: by, Asked: in.Asked.UnixMicro(), At: at.UnixMicro()}}
		if in.Refusal != "" {
			s.earlier, err = t.readReply(in.ID)
		}
		replies, given[asked.index] = append(replies, s), s.Reply
		return err
	}
	for i := range pending.interrupts {
		if in := &pending.interrupts[i]; !in.Deadline.IsZero() && !now.Before(in.Deadline) {
			if err := settle(in, in.Deadline, nil, ""); err != nil {
				return nil, err
			}
		}
	}
	for _, a := range answers {
		var value bytes.Buffer
		if err := json.Compact(&value, bytes.TrimPrefix(a.Value, []byte("\ufeff"))); err != nil || !utf8.Valid(a.Value) {
			return nil, fmt.Errorf("interrupt %q: %w: its value is not JSON", a.ID, ErrBadAnswer)
		}
		asked, ok := pending.askers[a.ID]
		if !ok {
			return nil, t.refuseAnswer(a.ID, nil, value.Bytes())
		} else if earlier := given[asked.index]; earlier != nil {
			return nil, t.refuseAnswer(a.ID, earlier, value.Bytes())
		}
		in := &pending.interrupts[asked.index]
		if err := t.checkAnswer(in, a.Question, codec.Join(value.Bytes(), a.Mends)); err != nil {
			return nil, fmt.Errorf("interrupt %q: %w: %w", a.ID, ErrBadAnswer, err)
		}
		if err := settle(in, now, codec.Join(value.Bytes(), a.Mends), a.By); err != nil {
			return nil, err
		}
	}
	return replies, nil
}

func (t *openThread) checkAnswer(in *Interrupt, question string, value []byte) error {
	if question != "" && question != in.Question {
		return fmt.Errorf("it is for question %q, but %q was asked", question, in.Question)
	}
	schema, err := t.cache.schema(in.Schema)
	if err != nil {
		return err
	}
	return schema.Check(value)
}

// refuseAnswer says why an interrupt cannot be answered.
func (t *openThread) refuseAnswer(id string, earlier *record.Reply, value []byte) (err error) {
	defer func() { err = fmt.Errorf("interrupt %.64q: %w", id, err) }()
	if earlier == nil && len(id) <= maxJournalKey {
		if earlier, err = t.readReply(id); err != nil {
			return err
		}
	}
	switch {
	case earlier == nil:
		return fmt.Errorf("%w; an answer takes the ID of one of the thread's Interrupts", ErrUnknownInterrupt)
	case earlier.Value == nil:
		return ErrExpired
	case !bytes.Equal(earlier.Value, value):
		return ErrAnswerConflict
	}
	return ErrAnswered
}

// reply marks the replies' tasks as ready to run again, and returns the ops to queue.
func (t *openThread) reply(replies []settlement) []checkpoint.Op {
	ops := make([]checkpoint.Op, 0, 2*len(replies))
	for _, r := range replies {
		for _, w := range r.askers {
			ops = append(ops, w.SetAnswered(r.ID))
		}
		put(&t.replies, r.ID, r.Reply)
		if ops = append(ops, r.Put()); r.earlier != nil && r.earlier.Taken {
			ops = append(ops, r.earlier.SetAside())
		}
	}
	return ops
}

func replyOf(r *record.Reply) Reply {
	value, mends := codec.Split(r.Value)
	return Reply{ID: r.ID, Run: r.Run, Path: r.Path, Node: r.Node, Question: r.Question, Prompt: r.Prompt,
		Value: value, Mends: mends, By: r.By, Asked: timeOf(r.Asked), At: timeOf(r.At), Expired: r.Value == nil}
}

func (t *openThread) readReply(id string) (*record.Reply, error) {
	found, err := t.Read(record.Only(record.Replies + id))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	reply, err := record.DecodeReply(found[0])
	if err != nil {
		t.Fail(err)
	}
	return reply, err
}

// Replies returns how each of the thread's interrupts was settled, oldest first.
// It covers every run and every branch that has not been pruned.
func (s *StoredThread) Replies(ctx context.Context) ([]Reply, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	var replies []Reply
	err := session.Scan(ctx, s.store, s.id, record.Under(record.Replies), func(rec checkpoint.Record) (bool, error) {
		r, err := record.DecodeReply(rec)
		replies = append(replies, replyOf(r))
		return true, err
	})
	if err != nil {
		return nil, s.fail(err)
	}
	slices.SortStableFunc(replies, func(a, b Reply) int { return cmp.Or(a.At.Compare(b.At), a.Asked.Compare(b.Asked)) })
	return replies, nil
}
