package postgres

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/superstep/superstep/checkpoint"
)

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	queries := []query{{s.sql.thread, [][]byte{bytea(thread)}}}
	for _, r := range ranges {
		sql := s.sql.ascend
		if r.Reverse {
			sql = s.sql.descend
		}
		queries = append(queries, query{sql, [][]byte{bytea(thread), bytea(r.From), bytea(r.To), limit(r.Limit)}})
	}
	var threads []checkpoint.Thread
	var found [][]checkpoint.Record
	err := s.do(ctx, func(conn *pgx.Conn, _ bool) error {
		threads, found = nil, make([][]checkpoint.Record, len(ranges))
		return snapshot(ctx, conn.PgConn(), queries, func(i int, row [][]byte) {
			if i == 0 {
				threads = append(threads, scanThread(row))
			} else {
				found[i-1] = append(found[i-1], checkpoint.Record{Key: string(row[0]), Value: bytes.Clone(row[1])})
			}
		})
	})
	if err != nil {
		return checkpoint.Thread{}, nil, err
	}
	if len(threads) == 0 {
		return checkpoint.Thread{}, nil, checkpoint.ErrNotFound
	}
	return threads[0], found, nil
}

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, q checkpoint.Query) ([]checkpoint.Thread, error) {
	var page []checkpoint.Thread
	err := s.do(ctx, func(conn *pgx.Conn, _ bool) error {
		page = nil
		return snapshot(ctx, conn.PgConn(), []query{s.listQuery(q)}, func(_ int, row [][]byte) { page = append(page, scanThread(row)) })
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (s *Store) listQuery(q checkpoint.Query) query {
	sql := s.sql.listByStatus
	if q.Status == "" {
		sql = s.sql.listAny
	}
	// An ID is UTF-8, so it never holds the byte 0xff.
	from, to := max(q.Prefix, q.After+"\x00"), q.Prefix+"\xff"
	return query{sql, [][]byte{bytea(from), bytea(to), bytea(string(q.Status)), limit(q.Limit)}}
}

func scanThread(row [][]byte) checkpoint.Thread {
	return checkpoint.Thread{
		ID:      string(row[0]),
		Graph:   string(row[1]),
		Status:  checkpoint.Status(row[2]),
		Updated: scanTime(row[3]),
		Leased:  bytes.Equal(row[4], boolean(true)),
	}
}

type query struct {
	sql  string
	args [][]byte
}

// snapshot runs the queries as of one moment, in one round trip, and gives visit
// each row with the index of its query.
func snapshot(ctx context.Context, conn *pgconn.PgConn, queries []query, visit func(i int, row [][]byte)) error {
	// Statistics lag behind a growing thread, and the planner would then sort all
	// of its history to find the latest record.
	opening := []query{{sql: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}, {sql: `SELECT set_config('enable_sort', 'off', true)`}}
	var batch pgconn.Batch
	for _, q := range append(append(opening, queries...), query{sql: `COMMIT`}) {
		batch.ExecParams(q.sql, q.args, nil, inBinary(), inBinary())
	}
	results := conn.ExecBatch(ctx, &batch)
	for i := -len(opening); results.NextResult(); i++ {
		err := eachRow(results.ResultReader(), func(row [][]byte) {
			if i >= 0 {
				visit(i, row)
			}
		})
		if err != nil {
			_ = results.Close() // it would repeat err
			return err
		}
	}
	return results.Close()
}
