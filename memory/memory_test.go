package memory_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/memory/internal/suite"
)

func TestSuite(t *testing.T) {
	suite.Run(t, func(*testing.T) suite.Opener { return memory.New().Reopen })
}

func BenchmarkSearch(b *testing.B) {
	suite.Benchmark(b, func(*testing.B) suite.Opener { return memory.New().Reopen })
}

func TestWritesLeaveNoExpiredItemsOrReceipts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		counts := memory.Of[int](store)
		expect.NoError(t, counts.WithTTL(time.Hour).Put(t.Context(), "brief", 1))
		time.Sleep(time.Hour - time.Microsecond)
		_, err := counts.Get(t.Context(), "brief")
		expect.NoError(t, err)

		time.Sleep(time.Microsecond)
		_, err = counts.Update(t.Context(), "kept", func(int, bool) (int, error) { return 1, nil })
		expect.NoError(t, err)
		rows, err := store.Rows(t.Context())
		if rows != 1 || err != nil {
			t.Errorf("the table has %d rows, error %v; want 1", rows, err)
		}
	})
}
