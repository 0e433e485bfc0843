package hitl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
)

// A Question is a typed handle for asking with a prompt P and getting an answer A.
// Declare it once, and use it both in the node and where the answer is given.
type Question[P, A any] struct {
	name           string
	prompt, answer *codec.Type
	timeout        time.Duration
}

// NewQuestion declares a question. Prompts and answers come back exactly, as the
// values of channels do, so both types must be ones that can be stored.
func NewQuestion[P, A any](name string) Question[P, A] {
	return Question[P, A]{name: name, prompt: codec.Analyze(reflect.TypeFor[P]()), answer: codec.Analyze(reflect.TypeFor[A]())}
}

// Within returns a copy of q that has a deadline, d after it is first asked. A
// resume after that, with no answer given in time, makes Ask return [graph.ErrExpired].
func (q Question[P, A]) Within(d time.Duration) Question[P, A] {
	q.timeout = max(d, time.Nanosecond) // to the engine, zero is no deadline
	return q
}

// Name returns the name that the question's interrupts carry.
func (q Question[P, A]) Name() string { return q.name }

// Ask returns the answer if there is one. Otherwise it returns an error, which
// the node should return, and the run pauses. Once answered, the node runs again
// from the top, so put what must not be repeated inside [graph.Once].
//
// An answer is bound to its prompt, which must be the same each time that the
// node runs. To have several questions pending at once, ask them all before
// returning the error.
func (q Question[P, A]) Ask(ctx context.Context, prompt P) (A, error) {
	var none, answer A
	if q.prompt == nil {
		return none, fmt.Errorf("%w: make the question with hitl.NewQuestion", graph.ErrInvalid)
	}
	stored, err := q.prompt.Encode(&prompt)
	err = cmp.Or(err, q.answer.Err)
	if err != nil {
		return none, graph.Permanent(fmt.Errorf("question %q: %w", q.name, err))
	}
	text, mends := codec.Split(stored)
	within := scopeIn(ctx)
	reply, err := graph.Ask(ctx, graph.Question{
		Name: q.name, Key: within.questionKey(q.name, text), Prompt: text, Mends: mends, Schema: q.answer.Text, Timeout: q.timeout,
		Accept: func(r graph.Reply) error {
			answer = none
			return decodeAnswer(r, &answer)
		},
	})
	if err != nil {
		within.noteWaiting(err)
		return none, err
	}
	if reply.Expired {
		return none, graph.Permanent(fmt.Errorf("question %q: %w", q.name, graph.ErrExpired))
	}
	return answer, nil
}

// decodeAnswer does not trust mends: the thread has checked only the JSON.
func decodeAnswer[A any](r graph.Reply, answer *A) error {
	if len(r.Mends) == 0 {
		return json.Unmarshal(r.Value, answer)
	}
	return codec.DecodeStrict(codec.Join(r.Value, r.Mends), answer)
}

// Prompt returns the prompt of an interrupt. It fails if the interrupt is for
// another question.
func (q Question[P, A]) Prompt(in graph.Interrupt) (prompt P, err error) {
	if in.Question != q.name {
		return prompt, fmt.Errorf("%w: interrupt %q asks %q, not %q", graph.ErrInvalid, in.ID, in.Question, q.name)
	}
	if err := codec.Decode(codec.Join(in.Prompt, in.Mends), &prompt); err != nil {
		return prompt, fmt.Errorf("the prompt of question %q: %w", q.name, err)
	}
	return prompt, nil
}

// Answer makes the answer to the interrupt with that ID, for Resume or Answer on
// its thread. Set its By field to record who gave it. The thread refuses it with
// [graph.ErrBadAnswer] if value cannot be stored.
func (q Question[P, A]) Answer(id string, value A) graph.Answer {
	a := graph.Answer{ID: id, Question: q.name}
	if q.answer == nil {
		return a
	}
	stored, err := q.answer.Encode(&value)
	if err == nil {
		a.Value, a.Mends = codec.SplitToSend(stored)
	}
	return a
}
