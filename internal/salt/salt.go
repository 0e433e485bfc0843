// Package salt makes the number that sets a thread's task keys apart from those
// of an earlier thread with the same ID.
package salt

import (
	"math/rand/v2"
	"slices"
)

// Fixed is a graph setting under which every new thread gets the same salt, so
// that package graphtest can compare one run with another.
type Fixed struct{}

// New returns the salt for a new thread of a graph with these settings.
func New(settings []any) int64 {
	if slices.ContainsFunc(settings, func(s any) bool { _, ok := s.(Fixed); return ok }) {
		return 0
	}
	return rand.Int64N(1 << 42)
}
