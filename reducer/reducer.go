// Package reducer says how a write combines with a channel's value.
//
// A channel with a reducer may be written by any number of tasks in one
// superstep. Their writes are folded in merge order, so timing never changes
// the result.
package reducer

import (
	"cmp"
	"maps"
	"strings"

	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/fold"
)

// A Reducer combines values of type T. Give one to state.Reduced.
type Reducer[T any] fold.Reducer[T]

// Func makes a reducer of f. The first write is paired with T's zero value.
// Both arguments are f's own copies, so it may change old and return it.
func Func[T any](f func(old, next T) T) Reducer[T] {
	return Reducer[T]{Pair: f, Foreign: true}
}

// Last keeps the latest write. Unlike a channel with no reducer, it allows
// several writers in one superstep.
func Last[T any]() Reducer[T] {
	return Reducer[T]{Pair: func(_, next T) T { return next }}
}

// First keeps the earliest write, even a zero.
func First[T any]() Reducer[T] {
	return Reducer[T]{Seeded: true, Pair: func(old, _ T) T { return old }}
}

// Min keeps the least value written.
func Min[T cmp.Ordered]() Reducer[T] {
	return Reducer[T]{Seeded: true, Pair: func(old, next T) T { return min(old, next) }}
}

// Max keeps the greatest value written.
func Max[T cmp.Ordered]() Reducer[T] {
	return Reducer[T]{Seeded: true, Pair: func(old, next T) T { return max(old, next) }}
}

type number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum adds the writes, which may be of any integer or floating-point type.
func Sum[T number]() Reducer[T] {
	return Reducer[T]{Adds: true, Pair: func(old, next T) T { return old + next }}
}

// Concat joins strings.
func Concat() Reducer[string] {
	return Reducer[string]{Adds: true, Batch: func(old string, memo any, next []string) (string, any) {
		text, ok := memo.(*strings.Builder)
		if !ok {
			text = new(strings.Builder)
			text.WriteString(old)
		}
		for _, s := range next {
			text.WriteString(s)
		}
		return text.String(), text
	}}
}

// Merge adds each write's keys to a map. The later value of a key wins.
func Merge[K comparable, V any]() Reducer[map[K]V] {
	r := Reducer[map[K]V]{Puts: true, Batch: func(old map[K]V, _ any, next []map[K]V) (map[K]V, any) {
		merged := maps.Clone(old)
		if merged == nil {
			merged = make(map[K]V, len(next))
		}
		for _, m := range next {
			maps.Copy(merged, m)
		}
		return merged, nil
	}}
	if clone.For[V]() == nil {
		r.Copy = maps.Clone
	}
	return r
}
