package graph

import (
	"context"
	"fmt"
	"reflect"

	"github.com/superstep/superstep/internal/codec"
)

// A onceScope is a call of Once that is under way.
type onceScope struct {
	attempt *attempt
	key     string
	outer   *onceScope
	waiting bool // a question asked inside it is pending; guarded by the attempt's state
}

type onceKey struct{}

func (a *attempt) onceScope(ctx context.Context) *onceScope {
	if s, ok := ctx.Value(onceKey{}).(*onceScope); ok && s.attempt == a {
		return s
	}
	return nil
}

// name keeps the count of a question inside a Once apart from the count outside,
// since a later attempt skips those inside.
func (s *onceScope) name() string {
	if s == nil {
		return ""
	}
	return "once " + s.key
}

// Once runs f and records its result, so that later attempts of the same task
// get the result without running f: after a pause, a retry, a failure or a crash.
// An error is not recorded. The result must survive JSON, with or without a thread.
//
// If the process dies after f has acted but before its result is stored, f runs
// again; give outside services the task's Key from [Current] to make that safe.
//
// Each Once in a node needs its own key. After a question has returned
// [ErrWaiting], Once returns that too, and does not run f.
func Once[T any](ctx context.Context, key string, f func(context.Context) (T, error)) (result T, err error) {
	var zero T
	a, err := attemptIn(ctx, "graph.Once")
	if err != nil {
		return zero, err
	}
	if err := codec.Analyze(reflect.TypeFor[T]()).Err; err != nil {
		return zero, fault{fmt.Errorf("the result of Once %q: %w", key, err)}
	}
	paused := false
	err = a.with(func(s *attemptState) error {
		if s.once[key] {
			s.fault = fault{fmt.Errorf("%w: the Once key %q is used twice; give each call its own", ErrInvalid, key)}
			return s.fault
		}
		paused = s.paused
		put(&s.once, key, true)
		return nil
	})
	if err != nil {
		return zero, err
	}
	entry, found := Entry[T]{entryKey{key, onceEntry}}, false
	if err := Journal(ctx, func(tx *Tx) error { result, found = entry.Get(tx); return nil }); err != nil || found {
		return result, err
	}
	scope, failure := &onceScope{attempt: a, key: key, outer: a.onceScope(ctx), waiting: paused}, error(nil)
	if !paused {
		result, failure = f(context.WithValue(ctx, onceKey{}, scope))
	}
	err = a.with(func(s *attemptState) error {
		if failure == nil && scope.waiting {
			failure = ErrWaiting
		}
		s.once[key] = failure == nil // what failed may be tried again
		return failure
	})
	if err == nil {
		// It is read back, so that this attempt sees just what a later one would.
		err = Journal(ctx, func(tx *Tx) error { entry.Put(tx, result); result, _ = entry.Get(tx); return nil })
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}
