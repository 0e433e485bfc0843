package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// A LIMIT of a bare parameter would make SQLite plan the statement anew on each
// call, so none has one: rows come in index order, and the reader stops early.
const (
	selectThreads = `SELECT num, id, graph, status, updated, expires FROM superstep_threads WHERE `
	listAny       = selectThreads + `id >= ? AND id < ? AND status != ? ORDER BY id`
	listByStatus  = selectThreads + `id >= ? AND id < ? AND status = ? ORDER BY id`
	selectRecords = `SELECT key, value FROM superstep_records WHERE thread = ? AND key >= ? AND key < ? ORDER BY key`
)

type readStatements struct {
	thread, ascend, descend, listAny, listByStatus *sql.Stmt
}

func (r *readStatements) prepare(ctx context.Context, db *sql.DB) error {
	p := preparer{on: db.PrepareContext}
	*r = readStatements{
		thread:       p.prepare(ctx, selectThreads+`id = ?`),
		ascend:       p.prepare(ctx, selectRecords),
		descend:      p.prepare(ctx, selectRecords+` DESC`),
		listAny:      p.prepare(ctx, listAny),
		listByStatus: p.prepare(ctx, listByStatus),
	}
	return p.err
}

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	var info checkpoint.Thread
	found := make([][]checkpoint.Record, len(ranges))
	read := func(tx *sql.Tx) (err error) {
		var num int64
		num, info, err = scanThread(tx.Stmt(s.reads.thread).QueryRow(thread).Scan)
		if errors.Is(err, sql.ErrNoRows) {
			return checkpoint.ErrNotFound
		}
		for i := 0; i < len(ranges) && err == nil; i++ {
			found[i], err = s.readRange(ctx, tx, num, ranges[i])
		}
		return err
	}
	if err := whileBusy(ctx, func() error { return transact(ctx, s.db, &sql.TxOptions{ReadOnly: true}, read) }); err != nil {
		return checkpoint.Thread{}, nil, s.describe(err)
	}
	return info, found, nil
}

func (s *Store) readRange(ctx context.Context, tx *sql.Tx, num int64, r checkpoint.Range) ([]checkpoint.Record, error) {
	stmt := s.reads.ascend
	if r.Reverse {
		stmt = s.reads.descend
	}
	rows, err := tx.Stmt(stmt).Query(num, []byte(r.From), []byte(r.To))
	if err != nil {
		return nil, err
	}
	var record checkpoint.Record
	return collect(ctx, rows, r.Limit, func() (checkpoint.Record, error) {
		err := rows.Scan(&record.Key, &record.Value)
		return record, err
	})
}

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, query checkpoint.Query) (page []checkpoint.Thread, err error) {
	stmt := s.reads.listByStatus
	if query.Status == "" {
		stmt = s.reads.listAny
	}
	// An ID is UTF-8, so it never holds the byte 0xff.
	from, to := max(query.Prefix, query.After+"\x00"), query.Prefix+"\xff"
	err = whileBusy(ctx, func() error {
		rows, err := stmt.QueryContext(ctx, from, to, string(query.Status))
		if err != nil {
			return err
		}
		page, err = collect(ctx, rows, query.Limit, func() (checkpoint.Thread, error) {
			_, info, err := scanThread(rows.Scan)
			return info, err
		})
		return err
	})
	return page, s.describe(err)
}

// collect scans up to limit rows, or all if it is 0, and closes them.
func collect[T any](ctx context.Context, rows *sql.Rows, limit int, scan func() (T, error)) ([]T, error) {
	defer rows.Close()
	var all []T
	for (limit <= 0 || len(all) < limit) && rows.Next() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		item, err := scan()
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return all, nil
}

func scanThread(scan func(...any) error) (num int64, info checkpoint.Thread, err error) {
	var updated sql.NullInt64
	var expires int64
	err = scan(&num, &info.ID, &info.Graph, &info.Status, &updated, &expires)
	if updated.Valid {
		info.Updated = time.UnixMicro(updated.Int64).UTC()
	}
	info.Leased = time.Now().UnixMicro() < expires
	return num, info, err
}
