// Package backend is the contract between package memory and the place where its
// items are kept.
//
// A table knows rows of bytes, ordered by ID. Namespaces, filters, expiry,
// embedding and encryption are all written once, above it. Only the author of a
// new table needs this package.
package backend

import (
	"context"
	"errors"
	"time"
)

// A Table keeps rows. Its methods may be called concurrently, and each is atomic.
// A change that returns nil is durable.
type Table interface {
	// Scan returns the rows in the range, in order of ID, expired ones included.
	Scan(ctx context.Context, r Range) ([]Row, error)

	// Swap makes all of the changes, or fails with ErrConflict and makes none.
	Swap(ctx context.Context, changes ...Change) error

	// Delete removes the rows with IDs from from up to but not including to. It
	// also makes the changes, which lie outside that range, or fails as Swap does and
	// removes nothing.
	Delete(ctx context.Context, from, to string, changes ...Change) error

	// Expire removes the rows that have expired by now.
	Expire(ctx context.Context, now time.Time) error
}

// A Ranker is a [Table] that can compare vectors where they are kept. The rows of
// any other table are read and compared in Go, with the same result.
type Ranker interface {
	// Nearest returns the first r.Limit rows of the range, without their vectors.
	// Unranked rows come first, and then the others by falling score. Ties go by ID.
	Nearest(ctx context.Context, r Range, model string, vector []float32) ([]Match, error)
}

// ErrConflict means that a row was not at the version that a change expected.
var ErrConflict = errors.New("the row was changed meanwhile")

// MaxID is the length of the longest ID, in bytes.
const MaxID = 2000

// A Row is one stored item. Its times are in UTC, and whole microseconds.
type Row struct {
	ID      string // any bytes
	Version int64  // never 0, and new for every change
	Value   []byte // never empty

	Created, Updated time.Time
	Expires          time.Time // zero for never

	Model  string    // what made Vector, in ASCII; empty if the row was not embedded
	Vector []float32 // of length 1; nil if the value has no meaning to compare
}

// Expired reports whether the row's time is up.
func (r *Row) Expired(now time.Time) bool {
	return !r.Expires.IsZero() && !r.Expires.After(now)
}

// A Change stores a row.
type Change struct {
	Row Row
	Was int64 // the version that it replaces, or 0 if there must be no such row
}

// A Range is the IDs from From up to but not including To.
type Range struct {
	From, To string
	Limit    int  // the most rows to return; at least 1
	Vectors  bool // if false, Scan may leave out each row's Vector
}

// A Match is a row, and how near it is to a vector.
type Match struct {
	Row Row
	// Score is the cosine of the two vectors, or 0 if the row has none.
	Score float64
	// Unranked means that the row's vector is of another model or length.
	Unranked bool
}
