package graph

import (
	"context"
	"encoding/hex"
	"fmt"
	"reflect"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// A scope is a part of a node that a later attempt may skip: a call of Once, or
// whatever runs under [Scope]. Keys and questions inside it are kept apart from
// those outside, so that skipping it moves nothing else.
type scope struct {
	attempt *attempt
	outer   *scope
	name    string // prefixes Once keys, and tells questions apart; "" outside any scope
	entries string // prefixes the keys of task entries
	waiting bool   // a question asked inside it is pending; guarded by the attempt's state
}

// A counted is one asking of a question that has no key.
type counted struct {
	scope *scope
	first string // the ID of the first identical asking
}

// A onceUse may happen once in an attempt. A scope that is entered again is a new
// try at the same work, so it may use its keys again.
type onceUse struct {
	scope *scope // nil at the top of the node
	key   string
}

type scopeKey struct{}

func (a *attempt) scopeIn(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok && s.attempt == a {
		return s
	}
	return &scope{attempt: a}
}

func (s *scope) inner(kind, name string) *scope {
	sum := record.Sum(0, s.name, kind, name)
	return &scope{attempt: s.attempt, outer: s, name: "\x00" + hex.EncodeToString(sum[:]), entries: s.entries}
}

// within reports whether s is other, or lies inside it.
func (s *scope) within(other *scope) bool {
	return s != nil && (s.name == other.name || s.outer.within(other))
}

// Scope returns a context with [Once] keys, [TaskEntry] keys and questions of its
// own. Use it for code that a node runs several times, such as a tool, with a name
// for each run of it that is the same in every attempt.
func Scope(ctx context.Context, name string) context.Context {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return ctx
	}
	s := a.scopeIn(ctx).inner("scope", name)
	s.entries = s.name
	return context.WithValue(ctx, scopeKey{}, s)
}

// Once runs f and records its result, so that later attempts of the same task
// get the result without running f: after a pause, a retry, a failure or a crash.
// An error is not recorded. The result must survive JSON, with or without a thread.
//
// If the process dies after f has acted but before its result is stored, f runs
// again; give outside services the task's Key from [Current] to make that safe.
//
// Each Once in a node needs its own key, unless it is inside another Once or a
// [Scope]. Inside f, use the context that f is given. After a question has returned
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
	around, paused := a.scopeIn(ctx), false
	entry, found := Entry[T]{entryKey{around.name, key, onceEntry}}, false
	use := onceUse{key: key}
	if around.outer != nil {
		use.scope = around
	}
	// If f asks through the node's context instead of its own, those questions are
	// counted outside. An attempt that skips f must count them too, or a later
	// question would get their answers.
	strayEntry, earlier := Entry[[]string]{entryKey{around.name, key, countsEntry}}, 0
	var strays []string
	err = a.with(func(s *attemptState) error {
		if s.once[use] {
			s.fault = fault{fmt.Errorf("%w: the Once key %q is used twice; give each call its own", ErrInvalid, key)}
			return s.fault
		}
		paused, earlier = s.paused, len(s.counted)
		put(&s.once, use, true)
		return nil
	})
	if err != nil {
		return zero, err
	}
	err = Journal(ctx, func(tx *Tx) error {
		result, found = entry.Get(tx)
		strays, _ = strayEntry.Get(tx)
		return nil
	})
	if err == nil && strays != nil {
		err = a.with(func(s *attemptState) error {
			for _, first := range strays {
				s.count(around, first)
			}
			return nil
		})
	}
	if err != nil || found {
		return result, err
	}
	inside, failure := around.inner("once", key), error(nil)
	if inside.waiting = paused; !paused {
		result, failure = f(context.WithValue(ctx, scopeKey{}, inside))
	}
	err = a.with(func(s *attemptState) error {
		if failure == nil && inside.waiting {
			failure = ErrWaiting
		}
		for _, c := range s.counted[earlier:] {
			if around.within(c.scope) {
				strays = append(strays, c.first)
			}
		}
		s.once[use] = failure == nil // what failed may be tried again
		return failure
	})
	if err == nil {
		err = Journal(ctx, func(tx *Tx) error {
			if entry.Put(tx, result); strays != nil {
				strayEntry.Put(tx, strays)
			}
			result, _ = entry.Get(tx) // so that this attempt sees just what a later one would
			return nil
		})
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}
