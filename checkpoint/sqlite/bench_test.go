package sqlite

import (
	"bytes"
	"database/sql"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// message is what one step of a chat stores.
var message = bytes.Repeat([]byte("0123456789"), 109)

// floorTable is the least that could hold the values: no key, index or fence.
func floorTable(b *testing.B, synchronous string) (*sql.DB, *sql.Stmt) {
	db := openRaw(b, tempPath(b), `PRAGMA journal_mode = WAL; PRAGMA synchronous = `+synchronous+`; CREATE TABLE bare (value BLOB)`)
	insert, err := db.Prepare(`INSERT INTO bare VALUES (?)`)
	expect.NoError(b, err)
	return db, insert
}

func BenchmarkCommit(b *testing.B) {
	for _, mode := range []struct {
		name, synchronous string
		opts              []Option
	}{{"fsync", "FULL", nil}, {"nofsync", "NORMAL", []Option{WithoutFsync()}}} {
		b.Run(mode.name+"/floor", func(b *testing.B) {
			_, insert := floorTable(b, mode.synchronous)
			for b.Loop() {
				expect.NoError(b, exec(insert, message))
			}
		})
		b.Run(mode.name+"/over-floor", func(b *testing.B) { // in turns, so that both see the same noise
			const turn = 500
			_, insert := floorTable(b, mode.synchronous)
			s := open(b, tempPath(b), mode.opts...)
			lease := acquire(b, s, "chat")
			var floor, store time.Duration
			for n := 0; b.Loop(); n += turn {
				start := time.Now()
				for range turn {
					expect.NoError(b, exec(insert, message))
				}
				middle := time.Now()
				for i := range turn {
					expect.NoError(b, s.Commit(b.Context(), lease, step(n+i, message)))
				}
				floor, store = floor+middle.Sub(start), store+time.Since(middle)
			}
			b.ReportMetric(float64(store)/float64(b.N*turn), "ns/op")
			b.ReportMetric(float64(store)/float64(floor), "x-floor")
		})
		for _, threads := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/threads=%d", mode.name, threads), func(b *testing.B) {
				s := open(b, tempPath(b), mode.opts...)
				leases := make([]checkpoint.Lease, threads)
				for i := range leases {
					leases[i] = acquire(b, s, strconv.Itoa(i))
				}
				b.ResetTimer()
				var next atomic.Int64
				var wg sync.WaitGroup
				for _, lease := range leases {
					wg.Go(func() {
						for n := int(next.Add(1)); n <= b.N; n = int(next.Add(1)) {
							if err := s.Commit(b.Context(), lease, step(n, message)); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				wg.Wait()
			})
		}
	}
}

func BenchmarkRead5000(b *testing.B) {
	b.Run("floor", func(b *testing.B) {
		db, insert := floorTable(b, "OFF")
		for range 5000 {
			expect.NoError(b, exec(insert, message))
		}
		for b.Loop() {
			rows, err := db.Query(`SELECT value FROM bare`)
			expect.NoError(b, err)
			_, err = collect(b.Context(), rows, 0, func() (value []byte, err error) {
				err = rows.Scan(&value)
				return value, err
			})
			expect.NoError(b, err)
		}
	})
	b.Run("store", func(b *testing.B) {
		s := open(b, tempPath(b), WithoutFsync())
		lease := acquire(b, s, "chat")
		for n := range 5000 {
			expect.NoError(b, s.Commit(b.Context(), lease, step(n, message)))
		}
		for b.Loop() {
			count(b, s, "chat")
		}
	})
}

func BenchmarkListAmongAMillion(b *testing.B) {
	path := tempPath(b)
	s := open(b, path)
	fill(b, path, 1_000_000)
	for name, page := range pages {
		page.Limit = 50
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				found, err := s.List(b.Context(), page.Query)
				if err != nil || len(found) != page.want {
					b.Fatal(len(found), err)
				}
			}
		})
	}
}
