package sqlite

import (
	"context"
	"database/sql"

	"github.com/superstep/superstep/checkpoint"
)

// A LIMIT of a bare parameter would make SQLite plan the statement anew on each
// call, so this has none: rows come in index order, and the reader stops early.
const selectRecords = `SELECT key, value FROM superstep_records WHERE thread = ? AND key >= ? AND key < ? ORDER BY key`

type readStatements struct {
	thread, ascend, descend *sql.Stmt
}

func (r *readStatements) prepare(ctx context.Context, db *sql.DB) error {
	p := preparer{on: db.PrepareContext}
	*r = readStatements{
		thread:  p.prepare(ctx, selectThread),
		ascend:  p.prepare(ctx, selectRecords),
		descend: p.prepare(ctx, selectRecords+` DESC`),
	}
	return p.err
}

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	var t row
	found := make([][]checkpoint.Record, len(ranges))
	readRow := func() (err error) { // one statement is of one moment without a transaction
		t, err = findRow(s.reads.thread.QueryRowContext(ctx, thread))
		return err
	}
	readAll := func(tx *sql.Tx) (err error) {
		t, err = findRow(tx.Stmt(s.reads.thread).QueryRow(thread))
		for i := 0; i < len(ranges) && err == nil; i++ {
			found[i], err = s.readRange(ctx, tx, t.num, ranges[i])
		}
		return err
	}
	var err error
	if len(ranges) == 0 {
		err = whileBusy(ctx, readRow)
	} else {
		err = s.snapshot(ctx, readAll)
	}
	if err != nil {
		return checkpoint.Thread{}, nil, s.describe(err)
	}
	return t.Thread, found, nil
}

// snapshot calls read in a transaction that sees the file as of one moment.
func (s *Store) snapshot(ctx context.Context, read func(*sql.Tx) error) error {
	return whileBusy(ctx, func() error { return transact(ctx, s.db, &sql.TxOptions{ReadOnly: true}, read) })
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
