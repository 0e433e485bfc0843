package graph

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// A Question is what a node asks through [Ask]. Most nodes use the typed
// questions of package hitl, which are built on it.
type Question struct {
	Name   string
	Prompt json.RawMessage // what is to be decided; an answer is bound to it
	Mends  json.RawMessage // what JSON alone would lose of the prompt
	// Details are shown beside the prompt. Unlike it, they may change.
	Details json.RawMessage
	// Schema, if set, is checked when an answer is given, which needs no graph.
	// It may use these words of OpenAPI's schema language: type, format, nullable,
	// enum, items, maxItems, properties, required, and additionalProperties for a map.
	Schema json.RawMessage
	// Accept, if set, is a further check, made when the node takes the answer. If
	// it fails, the answer is dropped and the question is pending again.
	Accept func(Reply) error
	// Timeout, if set, counts from the first asking. A resume after that gives the
	// node an Expired reply.
	Timeout time.Duration
	// Key, if set, shares the question: tasks of the run that ask with the same
	// key, name and prompt wait on one interrupt, and all get its answer.
	Key string
}

// questions are what an attempt has asked.
type questions struct {
	work    *record.Work // the task's, once it has asked
	pending []record.Interrupt
	claimed map[string]int64 // by ID; the first of identical questions has their count
	counted []counted
}

// Ask returns the reply to q if there is one. Otherwise it returns [ErrWaiting],
// and the task pauses when the node returns, whatever the node returns. Once an
// answer has been given, the node runs again from the top and Ask returns it.
//
// A node may ask several questions before it returns, from any goroutine, and
// they are then all pending at once.
func Ask(ctx context.Context, q Question) (Reply, error) {
	a, err := attemptIn(ctx, "asking a question")
	if err != nil {
		return Reply{}, err
	}
	r := a.frame.run
	var reply *record.Reply
	stored := false // whether the store may hold a reply
	scope := a.scopeIn(ctx)
	in := record.Interrupt{Question: q.Name, Scope: scope.name, Prompt: codec.Join(q.Prompt, q.Mends), Details: q.Details, Schema: q.Schema}
	if q.Key != "" {
		in.Scope = "key " + q.Key
	}
	err = a.with(func(s *attemptState) error {
		if err := a.checkQuestion(&q); err != nil {
			s.fault = fault{err}
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if s.work == nil {
			s.work = a.work()
		}
		in.ID = s.claim(r.thread, &q, scope, in.Scope, s.work.Key)
		reply, stored = r.thread.replies[in.ID], s.work.Note != nil || q.Key != ""
		return nil
	})
	if err == nil && reply == nil && stored {
		reply, err = r.thread.readReply(in.ID)
	}
	if err != nil {
		return Reply{}, err
	}
	if reply != nil {
		given := replyOf(reply)
		if !given.Expired && q.Accept != nil {
			err = q.Accept(given)
		}
		if r.noteTaking(reply, err == nil, q.Key != ""); err == nil {
			return given, nil
		}
		in.Refusal = "refused: " + err.Error()
	}
	now := time.Now()
	if in.Asked = now.UnixMicro(); q.Timeout > 0 {
		in.Deadline = now.Add(q.Timeout).UnixMicro()
	}
	return Reply{}, a.with(func(s *attemptState) error {
		if s.paused = true; q.Key == "" || s.claimed[in.ID] == 1 || !slices.ContainsFunc(s.pending, func(other record.Interrupt) bool { return other.ID == in.ID }) {
			s.pending = append(s.pending, in)
		}
		for ; scope != nil; scope = scope.outer {
			scope.waiting = true
		}
		return ErrWaiting
	})
}

// noteTaking keeps track of which answers to drop when the call ends: those that
// were refused, unless another task that shares the question has acted on them.
func (r *run) noteTaking(reply *record.Reply, took, shared bool) {
	if took && !shared {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	known := reply.Taken || r.thread.taken[reply.ID]
	if put(&r.thread.taken, reply.ID, known || took); took && !known {
		marked := *reply
		marked.Taken = true
		r.queue(marked.Put())
	}
}

func (a *attempt) checkQuestion(q *Question) error {
	switch {
	case a.frame.run.thread == nil:
		return fmt.Errorf("%w to hold question %q; %s", ErrNoThread, q.Name, threadCure)
	case a.node.index == startIndex:
		return fmt.Errorf("%w: only a node can ask question %q, not a run middleware", ErrInvalid, q.Name)
	case !validName(q.Name) || !json.Valid(q.Prompt) || q.Details != nil && !json.Valid(q.Details):
		return fmt.Errorf("%w: question %q needs a name, and its prompt and details must be JSON", ErrInvalid, q.Name)
	}
	if _, err := a.frame.run.thread.cache.schema(q.Schema); err != nil {
		return fmt.Errorf("%w: question %q: %w", ErrInvalid, q.Name, err)
	}
	return nil
}

// claim returns the ID of the next asking of q, by the task whose work is at place.
func (s *questions) claim(t *openThread, q *Question, in *scope, scopeName, place string) string {
	if q.Key != "" {
		place = record.Numbered(record.Numbered("", t.run), t.branch)
	}
	sum := record.Sum(0, t.id, place, scopeName, q.Name, string(q.Prompt))
	first := hex.EncodeToString(sum[:10])
	if q.Key == "" {
		return s.count(in, first)
	}
	put(&s.claimed, first, s.claimed[first]+1)
	return first
}

// count returns the ID of the next among identical askings.
func (s *questions) count(in *scope, first string) string {
	s.counted = append(s.counted, counted{in, first})
	n := s.claimed[first] + 1
	if put(&s.claimed, first, n); n == 1 {
		return first
	}
	sum := record.Sum(n, first)
	id := hex.EncodeToString(sum[:10])
	s.claimed[id] = 1
	return id
}

// pause records that a task waits.
func (f *frame) pause(t *task, a *attempt, s *attemptState) (err error) {
	note := &record.Note{Attempts: int(a.number), Waiting: len(s.pending) > 0, Interrupts: s.pending}
	ticket := f.run.record(a, func(w *record.Work) (ops []checkpoint.Op) {
		if w.Note == nil && len(s.pending) == 0 {
			return nil // a subgraph's own tasks have said why
		}
		if err = carryQuestions(w, s); err != nil {
			note.Error = err.Error()
		}
		if w.Answered != nil {
			ops = append(ops, w.ClearAnswered())
		}
		return append(ops, w.SetNote(note))
	})
	if f.listening || len(f.tasks) > 1 { // otherwise the next write is at hand
		if err := f.run.wait(ticket); err != nil {
			return err
		}
	}
	if t.waiting = err == nil; !f.listening {
		return err
	}
	e := Event{Kind: TaskPause}
	for i := range s.pending {
		e.Interrupts = append(e.Interrupts, interruptOf(&s.pending[i], f.path, t.node.name))
	}
	if err != nil {
		e = Event{Kind: TaskEnd, Err: err}
	}
	a.emit(e)
	return err
}

// carryQuestions keeps the times of questions that were pending already. It fails
// if a new question stands where an answer was left unclaimed.
func carryQuestions(w *record.Work, s *attemptState) error {
	if w.Note == nil {
		return nil
	}
	before := make(map[string]*record.Interrupt, len(w.Note.Interrupts))
	var unclaimed []*record.Interrupt
	for i := range w.Note.Interrupts {
		old := &w.Note.Interrupts[i]
		if before[old.ID] = old; w.Answered[old.ID] && s.claimed[old.ID] == 0 {
			unclaimed = append(unclaimed, old)
		}
	}
	var err error
	for i := range s.pending {
		in := &s.pending[i]
		if old := before[in.ID]; old != nil {
			in.Asked, in.Deadline = old.Asked, old.Deadline
		} else if at := slices.IndexFunc(unclaimed, func(old *record.Interrupt) bool { return old.Question == in.Question && old.Scope == in.Scope }); at >= 0 {
			err = fault{fmt.Errorf("%w: question %q was answered for %.200s, but is now asked for %.200s; compute the prompt inside graph.Once, so that it stays the same",
				ErrPromptChanged, in.Question, unclaimed[at].Prompt, in.Prompt)}
		}
	}
	return err
}
