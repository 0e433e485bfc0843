// Package state holds a graph's data: typed channels, immutable snapshots of
// them, and the updates that nodes return.
//
// A channel is a handle, declared once and shared by every graph that uses it.
// The compiler checks the type of each read, write and reducer.
//
// A value belongs to whoever holds it. [Channel.Get] returns a copy that the
// reader may change at any depth, and [Channel.Write] takes a copy, so the state
// changes only through writes. A pointer is copied if its type can be stored, as
// *big.Int can. Any other, such as *sql.DB, is shared, as are errors, funcs and
// Go channels. [Channel.View] reads without copying.
package state

import (
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/fold"
	"github.com/superstep/superstep/reducer"
)

// A Channel is a named part of the state that holds a T.
type Channel[T any] struct{ ref[T] }

type ref[T any] = channel.Ref[T]

// AnyChannel is a [Channel] of any type. Its one method is Name.
type AnyChannel = channel.Handle

// Value declares a channel with no reducer. A write replaces its value, and two
// tasks that write it in one superstep are an error.
func Value[T any](name string) Channel[T] {
	return Channel[T]{channel.RefTo(channel.New[T](name, nil))}
}

// Reduced declares a channel whose writes r combines with its value.
func Reduced[T any](name string, r reducer.Reducer[T]) Channel[T] {
	return Channel[T]{channel.RefTo(channel.New(name, (*fold.Reducer[T])(&r)))}
}

// An Origin says where a write came from. It has three fields:
//
//   - Key (string) is unique to the write, and the same in every attempt.
//   - Node (string) is the node that wrote, or "" for input and edits.
//   - Time (time.Time) is when the write was accepted.
type Origin = channel.Origin

// Prepared declares a channel like c whose writes pass through prepare once, when
// a run accepts them: from its input, a node, an edit or a draft. What prepare
// returns is what is stored and reduced, and an error refuses the write. Use it
// to validate a value, or to give it an ID or a time.
//
// The result is a new channel with c's name; use it in place of c.
func (c Channel[T]) Prepared(prepare func(v T, o Origin) (T, error)) Channel[T] {
	return Channel[T]{channel.RefTo(channel.Deref(c.ref).Prepared(prepare))}
}

// Get returns a copy of the channel's value in s, which is zero until it is
// written. The caller may change it.
//
// It panics if s comes from a graph that lacks the channel, or from a node that
// declared its reads and left this one out. In a node or router, the runner
// turns that into an error that wraps [ErrUnknownChannel].
func (c Channel[T]) Get(s Snapshot) T { return channel.Deref(c.ref).Get(channel.Snapshot(s)) }

// View is [Channel.Get] with no copy, for a large value that is only read. The
// result is shared with other tasks: the caller may append to it, but must not
// change it.
func (c Channel[T]) View(s Snapshot) T { return channel.Deref(c.ref).View(channel.Snapshot(s)) }

// Lookup returns a copy of one entry of a map channel, and whether it is there. Use
// it where each step adds to a large merged map and reads a few keys: reading the
// whole map after a write has to copy it, and Lookup seldom does.
func Lookup[M ~map[K]V, K comparable, V any](c Channel[M], s Snapshot, key K) (V, bool) {
	return channel.Lookup(channel.Deref(c.ref), channel.Snapshot(s), key)
}

// Write returns a write of a copy of v, which goes through the reducer.
func (c Channel[T]) Write(v T) Write { return channel.Deref(c.ref).Write(v, false) }

// Replace returns a write of a copy of v that bypasses the reducer.
func (c Channel[T]) Replace(v T) Write { return channel.Deref(c.ref).Write(v, true) }

// Written returns a copy of what u writes to the channel, and whether it writes at all.
// Several writes are combined by the reducer.
func (c Channel[T]) Written(u Update) (value T, ok bool) {
	var own Update
	for _, w := range u {
		if w != nil {
			if def, _ := channel.Target(w); def == channel.DefOf(c) {
				own = append(own, w)
			}
		}
	}
	if len(own) > 0 {
		value, _ = channel.DefOf(c).View(own[0]).(T) // fails only for a nil interface
		own[0] = c.Replace(value)
	}
	return c.Get(NewSnapshot(own...)), len(own) > 0
}

// ErrUnknownChannel marks a read or write of a channel that the graph lacks, or
// that the node did not declare.
var ErrUnknownChannel = channel.ErrUnknown
