// Package expect has the assertions that tests share. Each ends the test if it does not hold.
package expect

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// NoError asserts that err is nil.
func NoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// ErrorIs asserts that err is of that kind, and that its text has each of the parts.
func ErrorIs(tb testing.TB, err, kind error, parts ...string) {
	tb.Helper()
	if !errors.Is(err, kind) {
		tb.Fatalf("got error %v, want %v", err, kind)
	}
	if len(parts) > 0 {
		Contains(tb, err.Error(), parts...)
	}
}

// ErrorAs asserts that err holds an E, and returns it.
func ErrorAs[E error](tb testing.TB, err error) E {
	tb.Helper()
	found, ok := errors.AsType[E](err)
	if !ok {
		tb.Fatalf("got error %v, want a %T", err, found)
	}
	return found
}

// Equal asserts that go-cmp finds no difference.
func Equal[T any](tb testing.TB, got, want T, options ...cmp.Option) {
	tb.Helper()
	diff := cmp.Diff(want, got, options...)
	if diff != "" {
		tb.Fatalf("(-want +got):\n%s", diff)
	}
}

// Contains asserts that text has each of the parts.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
