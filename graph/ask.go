package graph

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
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
	// node an Expired reply. A negative one has passed already.
	Timeout time.Duration
	// Key, if set, shares the question: tasks of the run that ask with the same
	// key, name and prompt wait on one interrupt, and all get its answer.
	Key string
	// Wait says what settles it. Package runner's timers and signals set this.
	Wait Wait
}

// A Wait is what settles an interrupt, besides its deadline.
type Wait string

const (
	ForAnswer Wait = ""       // an [Answer]
	ForSignal Wait = "signal" // the next signal that has the question's name
	ForTime   Wait = "time"   // nothing else
)

var waits = [...]Wait{record.ForAnswer: ForAnswer, record.ForSignal: ForSignal, record.ForTime: ForTime}

func (w Wait) stored() record.Wait { return record.Wait(max(slices.Index(waits[:], w), 0)) }

// questions are what an attempt has asked.
type questions struct {
	pending []record.Interrupt
	claimed map[string]int64 // by ID; the first of identical questions has their count
	counted []counted
}

// A counted is one asking of a question that has no key.
type counted struct {
	scope *scope
	first string // the ID of the first identical asking
}

func (s *questions) asked(id string) bool { return s.claimed[id] > 0 }

// Ask returns the reply to q if there is one. Otherwise it returns [ErrWaiting],
// and the task pauses when the node returns, whatever the node returns. Once an
// answer has been given, the node runs again from the top and Ask returns it.
//
// A node may ask several questions before it returns, from any goroutine, and
// they are then all pending at once.
func Ask(ctx context.Context, q Question) (Reply, error) {
	a, err := attemptFor(ctx, "asking a question")
	if err != nil {
		return Reply{}, err
	}
	a.spoil("it asked a question")
	s := a.scopeIn(ctx)
	in := record.Interrupt{Question: q.Name, Scope: s.name, Prompt: codec.Join(slices.Clone(q.Prompt), q.Mends),
		Details: slices.Clone(q.Details), Schema: slices.Clone(q.Schema), Wait: q.Wait.stored()}
	if q.Key != "" {
		in.Scope = "key " + q.Key
	}
	mayBeAnswered := q.Key != ""
	err = a.with(func(u *usage) error {
		if err := checkQuestion(a, &q); err != nil {
			u.fault = fault{err}
			return err
		}
		task := a.records()
		in.ID = u.claim(&a.frame.run.identity, &q, s, in.Scope, task.Work().Key)
		mayBeAnswered = mayBeAnswered || task.HasPaused()
		return nil
	})
	if err != nil {
		return Reply{}, err
	}
	reply, err := a.frame.run.thread.Inbox.Reply(ctx, in.ID, mayBeAnswered)
	if err != nil {
		return Reply{}, err
	}
	if reply != nil {
		given, refusal := take(&a.frame.run.thread.Inbox, reply, &q)
		if refusal == nil {
			return given, nil
		}
		in.Refusal = "refused: " + refusal.Error()
	}
	now := time.Now()
	in.Asked = now.UnixMicro()
	if q.Timeout != 0 || q.Wait == ForTime {
		in.Deadline = now.Add(max(q.Timeout, 0)).UnixMicro()
	}
	return Reply{}, a.with(func(u *usage) error {
		repeat := q.Key != "" && u.claimed[in.ID] > 1 && slices.ContainsFunc(u.pending, func(other record.Interrupt) bool { return other.ID == in.ID })
		if !repeat {
			u.pending = append(u.pending, in)
		}
		u.pause(s)
		return ErrWaiting
	})
}

// take returns the reply as the node gets it, or why the question does not accept it.
func take(inbox *thread.Inbox, reply *record.Reply, q *Question) (Reply, error) {
	given := replyOf(reply)
	if !given.Expired && q.Accept != nil {
		if err := q.Accept(given); err != nil {
			inbox.Refuse(reply)
			return Reply{}, err
		}
	}
	if q.Key != "" {
		inbox.Share(reply)
	}
	return given, nil
}

func checkQuestion(a *attempt, q *Question) error {
	validOrAbsent := func(text []byte) bool { return text == nil || codec.Embeddable(text) }
	switch {
	case !a.frame.stored():
		return noThread(a.frame, fmt.Sprintf("question %q", q.Name))
	case a.node.index == topo.Start:
		return fmt.Errorf("%w: only a node can ask question %q, not a run middleware", ErrInvalid, q.Name)
	case !validName(q.Name) || !codec.Embeddable(q.Prompt) || !validOrAbsent(q.Details) || !validOrAbsent(q.Mends):
		return fmt.Errorf("%w: question %q needs a name, and its prompt and details must be JSON, nested at most %d deep", ErrInvalid, q.Name, codec.EmbeddableDepth)
	case !slices.Contains(waits[:], q.Wait):
		return fmt.Errorf("%w: question %q cannot wait for %q", ErrInvalid, q.Name, q.Wait)
	}
	if _, err := thread.ParseSchema(q.Schema); err != nil {
		return fmt.Errorf("%w: question %q: %w", ErrInvalid, q.Name, err)
	}
	return nil
}

// claim returns the ID of the next asking of q, by the task whose work has that key.
func (s *questions) claim(run *identity, q *Question, in *scope, scopeName, key string) string {
	if q.Key != "" {
		key = record.Numbered(record.Numbered("", run.run), run.branch)
	}
	sum := record.Sum(run.secret(), run.thread, key, scopeName, q.Name, string(q.Prompt))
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
	put(&s.claimed, first, n)
	if n == 1 {
		return first
	}
	sum := record.Sum(n, first)
	id := hex.EncodeToString(sum[:10])
	s.claimed[id] = 1
	return id
}
