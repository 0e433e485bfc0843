package sqlitememory_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/internal/suite"
	"github.com/superstep/superstep/memory/sqlitememory"
)

func openFile(tb testing.TB, path string) *sqlite.Store {
	tb.Helper()
	file, err := sqlite.Open(tb.Context(), path, sqlite.WithoutFsync())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = file.Close() })
	return file
}

func opener(tb testing.TB, threads func() checkpoint.Store) suite.Opener {
	return func(opts ...memory.Option) *memory.Store {
		store, err := sqlitememory.Open(tb.Context(), threads(), opts...)
		if err != nil {
			tb.Fatal(err)
		}
		return store
	}
}

// plain opens the file anew each time, so that writers contend as processes do.
func plain[TB testing.TB](tb TB) suite.Opener {
	path := filepath.Join(tb.TempDir(), "runs.db")
	return opener(tb, func() checkpoint.Store { return openFile(tb, path) })
}

func withKey[TB testing.TB](tb TB) suite.Opener {
	threads := suite.Encrypt(tb, openFile(tb, filepath.Join(tb.TempDir(), "runs.db")))
	return opener(tb, func() checkpoint.Store { return threads })
}

func TestSuite(t *testing.T)          { suite.Run(t, plain) }
func TestSuiteEncrypted(t *testing.T) { suite.Run(t, withKey) }

func BenchmarkSearch(b *testing.B)          { suite.Benchmark(b, plain) }
func BenchmarkSearchEncrypted(b *testing.B) { suite.Benchmark(b, withKey) }

func TestAnotherKindOfStoreIsRefused(t *testing.T) {
	_, err := sqlitememory.Open(t.Context(), checkpoint.NewMemory())
	if err == nil || !strings.Contains(err.Error(), "*checkpoint.Memory") {
		t.Errorf("Open returned %v", err)
	}
}
