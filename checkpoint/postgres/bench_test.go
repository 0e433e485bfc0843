package postgres

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/expect"
)

// message is what one step of a chat stores.
var message = bytes.Repeat([]byte("0123456789"), 109)

// floorTable is the least that could hold the values: no key, index or fence.
// Its pool prepares statements.
func floorTable(b *testing.B) *pgxpool.Pool {
	dsn := server.DSN(b)
	run(b, dsn, `CREATE TABLE bare (value bytea)`)
	pool, err := pgxpool.New(b.Context(), dsn)
	expect.NoError(b, err)
	b.Cleanup(pool.Close)
	return pool
}

func BenchmarkCommit(b *testing.B) {
	b.Run("floor", func(b *testing.B) {
		pool := floorTable(b)
		for b.Loop() {
			_, err := pool.Exec(b.Context(), `INSERT INTO bare VALUES ($1)`, message)
			expect.NoError(b, err)
		}
	})
	for _, threads := range []int{1, 64} {
		b.Run(fmt.Sprintf("threads=%d", threads), func(b *testing.B) {
			s := open(b, server.DSN(b))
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
			b.StopTimer()
		})
	}
}

// BenchmarkCommitOverFloor takes turns, so that both see the same noise.
func BenchmarkCommitOverFloor(b *testing.B) {
	pool, s := floorTable(b), open(b, server.DSN(b))
	lease := acquire(b, s, "chat")
	var floor, store time.Duration
	for n := 0; b.Loop(); n += turn {
		start := time.Now()
		for range turn {
			_, err := pool.Exec(b.Context(), `INSERT INTO bare VALUES ($1)`, message)
			expect.NoError(b, err)
		}
		middle := time.Now()
		for i := range turn {
			expect.NoError(b, s.Commit(b.Context(), lease, step(n+i, message)))
		}
		floor, store = floor+middle.Sub(start), store+time.Since(middle)
	}
	b.ReportMetric(float64(store)/float64(b.N*turn), "ns/op")
	b.ReportMetric(float64(store)/float64(floor), "x-floor")
}

const turn = 50

func BenchmarkRead5000(b *testing.B) {
	b.Run("floor", func(b *testing.B) {
		pool := floorTable(b)
		_, err := pool.Exec(b.Context(), `INSERT INTO bare SELECT $1 FROM generate_series(1, 5000)`, message)
		expect.NoError(b, err)
		for b.Loop() {
			rows, _ := pool.Query(b.Context(), `SELECT value FROM bare`)
			_, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
			expect.NoError(b, err)
		}
	})
	b.Run("store", func(b *testing.B) {
		s := open(b, server.DSN(b))
		var batch checkpoint.Batch
		for n := range 5000 {
			batch.Ops = append(batch.Ops, step(n, message).Ops...)
		}
		expect.NoError(b, s.Commit(b.Context(), acquire(b, s, "chat"), batch))
		for b.Loop() {
			stored(b, s, "chat")
		}
	})
}

func BenchmarkListAmongAMillion(b *testing.B) {
	dsn := server.DSN(b)
	s := open(b, dsn)
	fill(b, dsn, 1_000_000)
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
