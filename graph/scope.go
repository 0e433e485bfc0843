package graph

import (
	"context"
	"encoding/hex"

	"github.com/superstep/superstep/internal/record"
)

// A scope is a part of a node that a later attempt may skip: a call of Once, or
// whatever runs under [Scope]. Keys, questions and calls inside it are kept apart from
// those outside, so that skipping it moves nothing else.
type scope struct {
	attempt *attempt
	outer   *scope
	name    string // prefixes Once keys, and tells questions apart; "" outside any scope
	entries string // prefixes the keys of task entries
	shared  string // is name as every task has it; "" outside any [SharedScope]
	waiting bool   // something inside it waits; the attempt's usage guards this
}

type scopeKey struct{}

func (a *attempt) scopeIn(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok && s.attempt == a {
		return s
	}
	return &scope{attempt: a}
}

func (s *scope) inner(kind, name string) *scope {
	inner := &scope{attempt: s.attempt, outer: s, name: "\x00" + s.digest(s.name, kind, name), entries: s.entries}
	if s.shared != "" {
		inner.shared = s.digest(s.shared, kind, name)
	}
	return inner
}

func (s *scope) digest(parts ...string) string {
	sum := record.Sum(s.attempt.frame.run.identity.secret(), parts...)
	return hex.EncodeToString(sum[:])
}

// within reports whether s is other, or lies inside it.
func (s *scope) within(other *scope) bool {
	return s != nil && (s.name == other.name || s.outer.within(other))
}

// Scope returns a context with [Once] keys, [TaskEntry] keys, questions and called
// graphs of its own. Use it for code that a node runs several times, such as a tool,
// with a name for each run of it that is the same in every attempt.
func Scope(ctx context.Context, name string) context.Context {
	a := attemptOf(ctx)
	if a == nil {
		return ctx
	}
	s := a.scopeIn(ctx).inner("scope", name)
	s.entries = s.name
	return context.WithValue(ctx, scopeKey{}, s)
}

// SharedScope is [Scope] for work that one task may begin and another take up, as with a
// deduplicated call. A [Once] that has run in it is not run again by any task of the run
// that enters a shared scope of that name. Take turns with [Lock].
func SharedScope(ctx context.Context, name string) context.Context {
	ctx = Scope(ctx, name)
	if a := attemptOf(ctx); a != nil {
		s := a.scopeIn(ctx)
		s.shared = s.digest("shared", name)
	}
	return ctx
}

// Waiting reports whether anything in ctx's [Scope] has returned [ErrWaiting], even if
// that was swallowed. Outside any scope it speaks of the whole node.
func Waiting(ctx context.Context) (waits bool) {
	a := attemptOf(ctx)
	if a == nil {
		return false
	}
	s := a.scopeIn(ctx)
	_ = a.with(func(u *usage) error { // A node that has returned waits for nothing.
		waits = s.waiting || s.outer == nil && u.paused
		return nil
	})
	return waits
}
