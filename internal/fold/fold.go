// Package fold is the inside of a reducer, shared by the package that makes
// reducers and the one that runs them.
package fold

// A Reducer has either Pair or Batch.
type Reducer[T any] struct {
	Pair func(old, next T) T
	// Seeded means that a channel's first write is taken as it is, instead of
	// being paired with the zero value.
	Seeded bool
	// Foreign means that Pair is a user's func, which may change or keep what it
	// is given and what it returns. Any other reducer only rearranges values.
	Foreign bool

	// Batch folds several writes at once. It returns a memo that lets the next
	// call grow the result in place. That call alone is given the memo; any other
	// call with the same old value gets nil.
	Batch func(old T, memo any, next []T) (T, any)
	// Puts means that T is a map and each write adds or replaces keys.
	Puts bool
	// Copy, if set, is a deep copy of a T that is faster than one by reflection.
	Copy func(T) T

	// Adds means that no write undoes an earlier one.
	Adds bool
}
