package expect

import (
	"fmt"
	"io"
	"io/fs"
	"testing"
)

// A spy notes a failure, where a test would end.
type spy struct {
	testing.TB
	failed bool
}

func (s *spy) Fatal(...any)          { s.failed = true }
func (s *spy) Fatalf(string, ...any) { s.failed = true }

// An assertion that cannot fail would let every test that uses it pass.
func TestAssertionsFailOnlyWhenTheyShould(t *testing.T) {
	wrapped := fmt.Errorf("reading: %w", io.EOF)
	for i, c := range []struct {
		assert func(testing.TB)
		fails  bool
	}{
		{func(tb testing.TB) { NoError(tb, nil) }, false},
		{func(tb testing.TB) { NoError(tb, wrapped) }, true},
		{func(tb testing.TB) { ErrorIs(tb, wrapped, io.EOF, "reading") }, false},
		{func(tb testing.TB) { ErrorIs(tb, wrapped, io.EOF, "reading", "writing") }, true},
		{func(tb testing.TB) { ErrorIs(tb, nil, io.EOF) }, true},
		{func(tb testing.TB) { _ = ErrorAs[*fs.PathError](tb, &fs.PathError{}) }, false},
		{func(tb testing.TB) { _ = ErrorAs[*fs.PathError](tb, wrapped) }, true},
		{func(tb testing.TB) { Equal(tb, []int{1}, []int{1}) }, false},
		{func(tb testing.TB) { Equal(tb, []int{}, nil) }, true},
	} {
		s := &spy{TB: t}
		c.assert(s)
		if s.failed != c.fails {
			t.Errorf("case %d: failed is %t, want %t", i, s.failed, c.fails)
		}
	}
}
