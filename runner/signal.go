package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// Sleep returns nil once d has passed since the task first called it with that key.
// Until then it returns an error, which the node should return. The run then sleeps,
// holding nothing in any process, and the node later runs again from the top.
func Sleep(ctx context.Context, key string, d time.Duration) error {
	_, err := graph.Ask(ctx, graph.Question{Name: key, Prompt: json.RawMessage("null"), Wait: graph.ForTime, Timeout: d})
	return err
}

// A Signal is a typed handle for something that comes to a thread from outside, such as
// a webhook. Declare it once, and use it both in the node and where it is sent.
type Signal[T any] struct {
	name string
	typ  *codec.Type
}

// NewSignal declares a signal.
func NewSignal[T any](name string) Signal[T] {
	return Signal[T]{name, codec.Analyze(reflect.TypeFor[T]())}
}

// Name returns the signal's name.
func (s Signal[T]) Name() string { return s.name }

// Wait returns the thread's oldest signal of this name that no other wait has taken. It
// may have been sent before the wait began. If there is none, it returns an error that
// the node should return; the run then sleeps, and the node later runs again from the top.
//
// If timeout is not 0 and passes first, the error is [graph.ErrExpired]. A negative one has
// passed already.
func (s Signal[T]) Wait(ctx context.Context, timeout time.Duration) (value T, _ error) {
	if err := s.check(); err != nil {
		return value, graph.Permanent(err)
	}
	accept := func(r graph.Reply) error {
		stored := codec.Join(r.Value, r.Mends)
		if err := s.typ.Schema.Check(stored); err != nil {
			return err
		}
		return codec.Decode(stored, &value)
	}
	reply, err := graph.Ask(ctx, graph.Question{Name: s.name, Prompt: json.RawMessage("null"), Schema: s.typ.Text,
		Wait: graph.ForSignal, Timeout: timeout, Accept: accept})
	if err == nil && reply.Expired {
		err = graph.Permanent(fmt.Errorf("signal %q: %w", s.name, graph.ErrExpired))
	}
	return value, err
}

// Send is [Runner.Signal] for a value of the signal's type.
func (s Signal[T]) Send(ctx context.Context, r *Runner, thread string, value T, key string) error {
	if err := s.check(); err != nil {
		return err
	}
	stored, err := s.typ.Encode(&value)
	if err != nil {
		return fmt.Errorf("signal %q: %w", s.name, err)
	}
	return r.signal(ctx, thread, s.name, stored, key)
}

func (s Signal[T]) check() error {
	if s.typ == nil {
		return fmt.Errorf("%w: make the signal with runner.NewSignal", graph.ErrInvalid)
	}
	return s.typ.Err
}

// Signal stores a signal for a thread, even while it is busy, and a node that waits for
// it goes on. If key is not empty, a repeat with the same name and key does nothing. A
// value that does not fit the waiting node's type is dropped, and the wait's Refusal says so.
func (r *Runner) Signal(ctx context.Context, thread, name string, value json.RawMessage, key string) error {
	if !json.Valid(value) || !utf8.Valid(value) {
		return fmt.Errorf("%w: the value of signal %q is not JSON", graph.ErrInvalid, name)
	}
	return r.signal(ctx, thread, name, value, key)
}

func (r *Runner) signal(ctx context.Context, thread, name string, stored []byte, key string) error {
	if name == "" {
		return fmt.Errorf("%w: a signal needs a name", graph.ErrInvalid)
	}
	unique := idempotencyKey("signal "+name, key)
	waiting := record.Under(record.Signals)
	waiting.Limit = r.queueLimit
	return r.post(ctx, thread, []checkpoint.Range{record.Only(unique), waiting}, false, func(info checkpoint.Thread, found [][]checkpoint.Record, number int64) (*checkpoint.Post, error) {
		if len(found[0]) > 0 {
			return nil, nil
		}
		if len(found[1]) == r.queueLimit {
			return nil, fmt.Errorf("%w: %d signals wait for a node to take them", ErrQueueFull, r.queueLimit)
		}
		signal := &record.Signal{Name: name, Value: stored, At: time.Now().UnixMicro()}
		post := &checkpoint.Post{Records: []checkpoint.Record{record.Posted(record.Put(record.Numbered(record.Signals, number), signal, 0))}}
		if key != "" {
			post.Records = append(post.Records, posted(unique, number))
		}
		return r.graphs.claim(info, post)
	})
}
