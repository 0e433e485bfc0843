// Package state holds a graph's data: typed channels, immutable snapshots of
// them, and the updates that nodes return.
//
// A channel is a handle, declared once and shared by every graph that uses it.
// The compiler checks the type of each read, write and reducer.
//
// Values in a snapshot are shared between tasks, so treat them as read-only,
// and do not change a value after writing it. Appending to a slice that you
// have read is safe.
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

// Get returns the channel's value in s, which is zero until it is written.
//
// It panics if s comes from a graph that lacks the channel, or from a node that
// declared its reads and left this one out. In a node or router, the runner
// turns that into an error that wraps [ErrUnknownChannel].
func (c Channel[T]) Get(s Snapshot) T { return channel.Deref(c.ref).Get(channel.Snapshot(s)) }

// Write returns a write of v, which goes through the reducer.
func (c Channel[T]) Write(v T) Write { return channel.Deref(c.ref).Write(v, false) }

// Replace returns a write of v that bypasses the reducer.
func (c Channel[T]) Replace(v T) Write { return channel.Deref(c.ref).Write(v, true) }

// Written returns what u writes to the channel, and whether it writes at all.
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
		value, _ = channel.DefOf(c).Value(own[0]).(T) // fails only for a nil interface
		own[0] = c.Replace(value)
	}
	return c.Get(NewSnapshot(own...)), len(own) > 0
}

// ErrUnknownChannel marks a read or write of a channel that the graph lacks, or
// that the node did not declare.
var ErrUnknownChannel = channel.ErrUnknown
