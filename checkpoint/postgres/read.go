package postgres

import (
	"bytes"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	var info checkpoint.Thread
	var exists bool
	found := make([][]checkpoint.Record, len(ranges))
	queries := []query{{s.sql.thread, [][]byte{bytea(thread)}, func(row [][]byte) (err error) {
		exists = true
		info, err = scanThread(row)
		return err
	}}}
	for i, r := range ranges {
		sql := s.sql.ascend
		if r.Reverse {
			sql = s.sql.descend
		}
		queries = append(queries, query{sql, [][]byte{bytea(thread), bytea(r.From), bytea(r.To), limit(r.Limit)}, func(row [][]byte) error {
			found[i] = append(found[i], checkpoint.Record{Key: string(row[0]), Value: bytes.Clone(row[1])})
			return nil
		}})
	}
	if len(ranges) > 0 { // one statement is of one moment already
		queries = snapshot(noSorting, queries...)
	}
	err := s.do(ctx, func(conn *pgx.Conn, _ bool) error {
		exists = false
		clear(found)
		return s.exchange(ctx, conn, queries...)
	})
	if err != nil {
		return checkpoint.Thread{}, nil, err
	}
	if !exists {
		return checkpoint.Thread{}, nil, checkpoint.ErrNotFound
	}
	return info, found, nil
}

// snapshot makes the queries run as of one moment, under the settings.
func snapshot(settings string, queries ...query) []query {
	all := []query{{sql: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}, {sql: settings}}
	return append(append(all, queries...), query{sql: `COMMIT`})
}
