package graph

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"github.com/superstep/superstep/internal/codec"
)

// Once runs f and records its result, so that later attempts of the same task
// get the result without running f: after a pause, a retry, a failure or a crash.
// An error is not recorded, and nor is anything if f met a question with no answer.
//
// If the result cannot be stored, Once records that f has run, and from then on
// returns [ErrUnstorable]. If the process dies after f has acted but before the record
// is stored, f runs again; give outside services the task's Key from [Current] to make
// that safe.
//
// Each Once in a node needs its own key, unless it is inside another Once or a
// [Scope]. After a question has returned [ErrWaiting], Once returns that too, and does
// not run f.
func Once[T any](ctx context.Context, key string, f func(context.Context) (T, error)) (T, error) {
	var zero T
	a, err := attemptFor(ctx, "graph.Once")
	if err != nil {
		return zero, err
	}
	if err := codec.Analyze(reflect.TypeFor[T]()).Err; err != nil {
		return zero, fault{fmt.Errorf("the result of Once %q: %w", key, err)}
	}
	o := &once{attempt: a, around: a.scopeIn(ctx), key: key}
	data, err := o.do(ctx, func(ctx context.Context) ([]byte, error) {
		result, err := f(ctx)
		if err != nil {
			return nil, err
		}
		return o.encode(func() ([]byte, error) { return encodeEntry(key, result) }), nil
	})
	if err != nil {
		return zero, err
	}
	return decodeEntry[T](key, data) // This attempt sees just what a later one would.
}

// onces are an attempt's calls of Once.
type onces struct {
	used    map[onceUse]bool
	running []*once
	effects map[onceUse]int // how often each name of an effect has been used
	failed  []failedEffect
}

// A onceUse may happen once in an attempt. A scope that is entered again is a new
// try at the same work, so it may use its keys again.
type onceUse struct {
	scope *scope // nil at the top of the node
	key   string
}

func useOf(s *scope, key string) onceUse {
	if s.outer == nil {
		return onceUse{key: key}
	}
	return onceUse{s, key}
}

// A once is one call of Once, with its result's type erased.
type once struct {
	attempt *attempt
	around  *scope
	key     string

	inside    *scope
	goroutine string
	lost      string // why the result cannot be stored
}

func (o *once) entry(kind entryKind) entryKey { return entryKey{o.around.name, o.key, kind} }

// sharedEntry is where other tasks find the entry, if the Once is in a [SharedScope].
func (o *once) sharedEntry(kind entryKind) entryKey {
	return entryKey{name: "graph/once/" + o.around.digest(o.around.shared, string(kind), o.key), kind: runEntry}
}

// encode returns what f does, or notes why it failed.
func (o *once) encode(f func() ([]byte, error)) (data []byte) {
	err := func() (err error) {
		defer catch(&err)
		data, err = f()
		return err
	}()
	if err != nil {
		o.lost = err.Error()
	}
	return data
}

// do returns the recorded result, and runs f if there is none.
func (o *once) do(ctx context.Context, f func(context.Context) ([]byte, error)) ([]byte, error) {
	paused, asked := false, 0
	err := o.attempt.with(func(u *usage) error {
		use := useOf(o.around, o.key)
		if u.used[use] {
			u.fault = fault{fmt.Errorf("%w: the Once key %q is used twice; give each call its own", ErrInvalid, o.key)}
			return u.fault
		}
		put(&u.used, use, true)
		paused, asked = u.paused, len(u.counted)
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, found, err := o.recall(ctx)
	if err == nil && !found {
		data, err = o.run(ctx, f, paused, asked)
	}
	if err == nil && o.lost != "" {
		err = Permanent(fmt.Errorf("%w: Once %q has run, and will not run again, but its result was not kept: %s", ErrUnstorable, o.key, o.lost))
	}
	return data, err
}

// recall looks for an earlier attempt's record.
//
// If f asked through the node's context instead of its own, those strays were counted
// outside it. An attempt that skips f must count them too, or a later question would
// get their answers.
func (o *once) recall(ctx context.Context) (data []byte, found bool, _ error) {
	var strays []string
	err := Journal(ctx, func(tx *Tx) error {
		data = tx.get(o.entry(onceEntry))
		o.lost, _ = Entry[string]{o.entry(lostEntry)}.Get(tx)
		strays, _ = Entry[[]string]{o.entry(countsEntry)}.Get(tx)
		if data == nil && o.lost == "" && o.around.shared != "" {
			data = tx.get(o.sharedEntry(onceEntry))
			o.lost, _ = Entry[string]{o.sharedEntry(lostEntry)}.Get(tx)
		}
		return nil
	})
	if err == nil && strays != nil {
		err = o.attempt.with(func(u *usage) error {
			for _, first := range strays {
				u.count(o.around, first)
			}
			return nil
		})
	}
	return data, data != nil || o.lost != "", err
}

// run calls f and records its result. asked is how many questions came before it.
func (o *once) run(ctx context.Context, f func(context.Context) ([]byte, error), paused bool, asked int) ([]byte, error) {
	o.inside = o.around.inner("once", o.key)
	var data []byte
	failure := ErrWaiting
	if !paused {
		data, failure = o.callUnlessLate(ctx, f)
	}
	var strays []string
	err := o.attempt.with(func(u *usage) error {
		if failure == nil && o.inside.waiting {
			failure = ErrWaiting
		}
		for _, c := range u.counted[asked:] {
			if o.around.within(c.scope) {
				strays = append(strays, c.first)
			}
		}
		u.used[useOf(o.around, o.key)] = failure == nil // What failed may be tried again.
		return failure
	})
	if err != nil {
		o.attempt.spoil("a Once failed")
		o.lost = ""
		return nil, err
	}
	return data, Journal(ctx, func(tx *Tx) error {
		entry := o.entry
		if o.around.shared != "" {
			entry = o.sharedEntry
		}
		if o.lost != "" {
			Entry[string]{entry(lostEntry)}.Put(tx, o.lost)
		} else {
			tx.set(entry(onceEntry), data)
		}
		if strays != nil {
			Entry[[]string]{o.entry(countsEntry)}.Put(tx, strays)
		}
		return nil
	})
}

// lateResults are those of a task's Once calls that have outlasted their attempt, as
// one does in a goroutine that the node gave up on. They cannot be recorded then, so they
// wait in memory for the next attempt.
type lateResults struct {
	mu      sync.Mutex
	results map[entryKey]lateResult
}

type lateResult struct {
	data []byte
	lost string
}

// callUnlessLate returns what f came to too late in an earlier attempt, or else calls it.
func (o *once) callUnlessLate(ctx context.Context, f func(context.Context) ([]byte, error)) ([]byte, error) {
	var late *lateResults
	err := o.attempt.with(func(*usage) error {
		late = o.attempt.records().Memo("late", func() any { return &lateResults{} }).(*lateResults)
		return nil
	})
	if err != nil {
		return nil, err
	}
	late.mu.Lock()
	result, found := late.results[o.entry(onceEntry)]
	late.mu.Unlock()
	if found {
		o.lost = result.lost
		return result.data, nil
	}
	data, err := o.call(ctx, f)
	ended := o.attempt.checkRunning() != nil
	if err == nil && ended && !o.inside.waiting {
		late.mu.Lock()
		defer late.mu.Unlock()
		put(&late.results, o.entry(onceEntry), lateResult{data, o.lost})
	}
	return data, err
}

func (o *once) call(ctx context.Context, f func(context.Context) ([]byte, error)) ([]byte, error) {
	if a := o.attempt; a.frame.stored() { // Otherwise nothing can pause.
		o.goroutine = currentGoroutine()
		_ = a.with(func(u *usage) error { u.running = append(u.running, o); return nil }) // run reports an ended attempt.
		defer a.with(func(u *usage) error {                                               //nolint:errcheck // So it does here.
			u.running = slices.DeleteFunc(u.running, func(other *once) bool { return other == o })
			return nil
		})
	}
	return f(context.WithValue(ctx, scopeKey{}, o.inside))
}

// markAskingOnces is called when something starts to wait. A Once's func may have
// asked through the node's context, and then only the goroutine shows that the Once
// is involved. One on another goroutine is not, and must still record its effect.
func (o *onces) markAskingOnces() {
	if !slices.ContainsFunc(o.running, func(running *once) bool { return !running.inside.waiting }) {
		return
	}
	here := currentGoroutine()
	for _, running := range o.running {
		if running.goroutine == here {
			running.inside.waiting = true
		}
	}
}

// currentGoroutine returns the start of a stack trace, as in "goroutine 7".
func currentGoroutine() string {
	var trace [32]byte
	name, _, _ := bytes.Cut(trace[:runtime.Stack(trace[:], false)], []byte(" ["))
	return string(name)
}
