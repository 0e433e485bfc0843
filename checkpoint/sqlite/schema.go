package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/superstep/superstep/checkpoint"
)

// version is kept in a table, because PRAGMA user_version is the host's.
const version = 1

// Times are Unix microseconds. Records have a rowid, because without one a row
// above a quarter of a page spills into an overflow page of its own.
const schema = `
CREATE TABLE superstep_format (version INTEGER NOT NULL) STRICT;
CREATE TABLE superstep_threads (
	num     INTEGER PRIMARY KEY,
	id      TEXT NOT NULL UNIQUE,
	graph   TEXT NOT NULL DEFAULT '',
	status  TEXT NOT NULL DEFAULT '',
	updated INTEGER,
	owner   TEXT NOT NULL,
	expires INTEGER NOT NULL
) STRICT;
CREATE INDEX superstep_threads_status ON superstep_threads (status, id);
CREATE TABLE superstep_records (
	thread INTEGER NOT NULL,
	key    BLOB NOT NULL,
	value  BLOB NOT NULL,
	UNIQUE (thread, key)
) STRICT;
INSERT INTO superstep_format VALUES (?)`

// setUp makes the tables if they are missing. It leaves a file that it refuses
// as it was, and takes no write lock on one that is ready.
func setUp(ctx context.Context, db *sql.DB) error {
	var ready bool
	err := transact(ctx, db, &sql.TxOptions{ReadOnly: true}, func(tx *sql.Tx) (err error) {
		ready, err = inspect(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	var mode string
	if err := db.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("cannot use write-ahead logging; move the file to a local disk")
	}
	if ready {
		return nil
	}
	return transact(ctx, db, nil, func(tx *sql.Tx) error {
		if ready, err := inspect(ctx, tx); ready || err != nil {
			return err // another process came first
		}
		_, err := tx.ExecContext(ctx, schema, version)
		return err
	})
}

// inspect reports whether the tables exist, and fails if they cannot be used.
func inspect(ctx context.Context, tx *sql.Tx) (ready bool, err error) {
	var tables int
	var encoding string
	err = tx.QueryRowContext(ctx, `SELECT count(*), (SELECT encoding FROM pragma_encoding) FROM sqlite_schema
		WHERE name IN ('superstep_format', 'superstep_threads', 'superstep_records')`).Scan(&tables, &encoding)
	if err != nil {
		return false, err
	}
	if encoding != "UTF-8" { // IDs would sort in another order
		return false, fmt.Errorf("%w: the database is in %s, not UTF-8; give the store a file of its own", checkpoint.ErrFormat, encoding)
	}
	if tables == 0 {
		return false, nil
	}
	var found int64
	err = tx.QueryRowContext(ctx, `SELECT coalesce(CAST(max(version) AS INTEGER), 0) FROM superstep_format`).Scan(&found)
	switch {
	case err != nil:
		return false, misfit(err)
	case found > version:
		return false, fmt.Errorf("%w: the tables have version %d and this release reads version %d; upgrade superstep", checkpoint.ErrFormat, found, version)
	case found != version:
		return false, fmt.Errorf("%w: superstep_format holds no known version; restore a backup", checkpoint.ErrFormat)
	}
	_, err = tx.ExecContext(ctx, `SELECT num, id, graph, status, updated, owner, expires, thread, key, value
		FROM superstep_threads INDEXED BY superstep_threads_status, superstep_records LIMIT 0`)
	return true, misfit(err)
}

// misfit explains the failure of SQL that is sound on the right tables.
func misfit(err error) error {
	if code(err) == sqlite3.SQLITE_ERROR {
		return fmt.Errorf("%w: the superstep tables were altered; restore a backup: %w", checkpoint.ErrFormat, err)
	}
	return err
}

// transact runs f in a transaction. Cancelling ctx ends f's statements, but the
// rollback is done here, so that no lock outlives the call.
func transact(ctx context.Context, db *sql.DB, opts *sql.TxOptions, f func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), opts)
	if err != nil {
		return err
	}
	if err := f(tx); err != nil {
		_ = tx.Rollback() // SQLite may have done so already
		return err
	}
	return tx.Commit()
}

// A preparer prepares statements until one fails.
type preparer struct {
	on func(context.Context, string) (*sql.Stmt, error)

	made []*sql.Stmt
	err  error
}

func (p *preparer) prepare(ctx context.Context, query string) *sql.Stmt {
	if p.err != nil {
		return nil
	}
	stmt, err := p.on(ctx, query)
	if p.err = misfit(err); err == nil {
		p.made = append(p.made, stmt)
	}
	return stmt
}
