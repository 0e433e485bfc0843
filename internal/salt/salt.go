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
	return wide + rand.Int64N(wide)
}

// wide is the least salt that is hard to guess. Those of format 1 are smaller.
const wide = 1 << 62

// Secret returns what a thread mixes into the digests in its records' keys, which an
// encrypted store leaves readable. It is 0 for a thread begun in format 1, whose
// digests are stored without one.
func Secret(salt int64) int64 {
	if salt < wide {
		return 0
	}
	return salt
}
