package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/internal/record"
)

// effects lets packages below this one record what they do in a node.
//
// Unlike a Once, an effect has no key but its place in the node. A node that meets a failure
// often does the same work in another way, so a later attempt must meet that failure too:
// if the effect were tried again and succeeded, the work would be done twice.
type effects struct{}

// A failedEffect is one that an attempt has seen fail.
type failedEffect struct {
	entry    Entry[effect.Failure]
	text     string
	followed bool // another effect has succeeded since
}

// Once implements effect.Recorder. The uses of one name are told apart by their order.
func (effects) Once(ctx context.Context, name string, do func(context.Context) ([]byte, error)) ([]byte, error) {
	a := attemptOf(ctx)
	a.spoil("it used package memory")
	o := &once{attempt: a, around: a.scopeIn(ctx)}
	var earlier int // how many failures came before this effect
	err := a.with(func(u *usage) error {
		use := useOf(o.around, name)
		put(&u.effects, use, u.effects[use]+1)
		// The salt is inside the thread's records, so the key gives away nothing of the name.
		o.key = fmt.Sprintf("effect/%x/%d", record.Sum(a.frame.run.identity.salt, name), u.effects[use])
		earlier = len(u.failed)
		return nil
	})
	if err != nil {
		return nil, err
	}
	data, err := o.do(ctx, func(inside context.Context) ([]byte, error) {
		result, err := a.tryEffect(inside, Entry[effect.Failure]{o.entry(failedEntry)}, do)
		return append([]byte{'='}, result...), err // An entry cannot be empty.
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(data[1:]), a.with(func(u *usage) error {
		for i := range earlier {
			u.failed[i].followed = true
		}
		return nil
	})
}

// tryEffect calls do and records any failure, unless an earlier attempt has recorded one.
func (a *attempt) tryEffect(ctx context.Context, entry Entry[effect.Failure], do func(context.Context) ([]byte, error)) ([]byte, error) {
	var isRetry bool // A Once around it is being tried again, so the failure has been met.
	err := a.with(func(u *usage) error {
		isRetry = slices.ContainsFunc(u.failed, func(f failedEffect) bool { return f.entry == entry })
		return nil
	})
	var failure effect.Failure
	var hasFailed bool
	if err == nil && !isRetry {
		err = Journal(ctx, func(tx *Tx) error {
			failure, hasFailed = entry.Get(tx)
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	if hasFailed {
		return nil, a.noteFailure(entry, &failure)
	}
	result, cause := do(ctx)
	if cause == nil || a.Err() != nil || errors.Is(cause, ErrWaiting) || errors.Is(cause, ErrStopped) {
		return result, cause
	}
	err = Journal(ctx, func(tx *Tx) error {
		entry.Put(tx, effect.FailureOf(cause))
		return nil
	})
	return nil, errors.Join(a.noteFailure(entry, cause), err)
}

// noteFailure returns cause.
func (a *attempt) noteFailure(entry Entry[effect.Failure], cause error) error {
	_ = a.with(func(u *usage) error { // An attempt that has ended has nothing to forget.
		u.failed = append(u.failed, failedEffect{entry: entry, text: cause.Error()})
		return nil
	})
	return cause
}

// forgetFailures is called when a node has returned err. It lets the next attempt try again
// the effects that may have caused that: those that err names, and those after which the
// node did no other. It keeps the rest, which the node has dealt with.
func (a *attempt) forgetFailures(err error) {
	if a.used.Load() == nil {
		return
	}
	var failed []failedEffect
	_ = a.with(func(u *usage) error { // The attempt has yet to end.
		if !u.paused {
			failed = slices.Clone(u.failed)
		}
		return nil
	})
	if len(failed) == 0 {
		return
	}
	message := fmt.Sprint(err)
	_ = Journal(a, func(tx *Tx) error { // If this is not stored, the next attempt fails and comes here again.
		for _, f := range failed {
			if !f.followed || strings.Contains(message, f.text) {
				f.entry.Delete(tx)
			}
		}
		return nil
	})
}
