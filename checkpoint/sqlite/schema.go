package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/superstep/superstep/checkpoint"
)

// version is kept in a table, because PRAGMA user_version is the host's.
const version = 2

// A new file gets the tables of version 1 and is then upgraded, so that all files
// have the same tables.
//
// Times are Unix microseconds. Records have a rowid, because without one a row
// above a quarter of a page spills into an overflow page of its own.
const version1 = `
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
INSERT INTO superstep_format VALUES (1);`

// Labels are on the row, as encodeLabels writes them, and superstep_labels is
// their index. The indexes of times are read backwards, for the newest first.
//
// A runner of version 1 may still have the file open. Every thread gets a new
// owner, which fences that runner out. Its lease still runs, so that it learns of
// this before anyone else starts the same work.
const version2 = `
ALTER TABLE superstep_threads ADD COLUMN created INTEGER NOT NULL DEFAULT 0;
ALTER TABLE superstep_threads ADD COLUMN due INTEGER;
ALTER TABLE superstep_threads ADD COLUMN posts INTEGER NOT NULL DEFAULT 0;
ALTER TABLE superstep_threads ADD COLUMN labels TEXT NOT NULL DEFAULT '';
UPDATE superstep_threads SET owner = '` + checkpoint.Nobody + `', created = coalesce(updated, :now),
	due = iif(status IN ('running', 'paused'), updated, NULL);
CREATE INDEX superstep_threads_updated ON superstep_threads (updated, id DESC) WHERE status != '';
CREATE INDEX superstep_threads_created ON superstep_threads (created, id DESC);
CREATE INDEX superstep_threads_due ON superstep_threads (due, id) WHERE due IS NOT NULL;
CREATE INDEX superstep_threads_graph_due ON superstep_threads (graph, due, id) WHERE due IS NOT NULL;
CREATE TABLE superstep_labels (
	label  TEXT NOT NULL,
	thread INTEGER NOT NULL,
	PRIMARY KEY (label, thread)
) STRICT, WITHOUT ROWID;
UPDATE superstep_format SET version = 2;`

// shutOutVersion1 keeps a runner of version 1 from taking a lease, which it does
// with an upsert that gives no time of creation.
const shutOutVersion1 = `
CREATE TRIGGER superstep_upgraded BEFORE INSERT ON superstep_threads WHEN NEW.created = 0 BEGIN
	SELECT RAISE(ABORT, 'a newer release has upgraded the superstep tables; upgrade superstep in this program');
END;`

// upgrades has the script that brings each older version up to date.
var upgrades = [version]string{0: version1 + version2, 1: version2 + shutOutVersion1}

// setUp makes or upgrades the tables. It leaves a file that it refuses as it was,
// and takes no write lock on one that is ready.
func setUp(ctx context.Context, db *sql.DB) error {
	var found int64
	err := transact(ctx, db, &sql.TxOptions{ReadOnly: true}, func(tx *sql.Tx) (err error) {
		found, err = inspect(ctx, tx)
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
	if found == version {
		return nil
	}
	return transact(ctx, db, nil, func(tx *sql.Tx) error {
		found, err := inspect(ctx, tx)
		if err != nil || found == version {
			return err // another process came first
		}
		_, err = tx.ExecContext(ctx, upgrades[found], sql.Named("now", time.Now().UnixMicro()))
		return misfit(err)
	})
}

// inspect returns the version of the tables, or 0 if there are none. It fails if
// they cannot be used.
func inspect(ctx context.Context, tx *sql.Tx) (found int64, err error) {
	var tables int
	var encoding string
	err = tx.QueryRowContext(ctx, `SELECT count(*), (SELECT encoding FROM pragma_encoding) FROM sqlite_schema
		WHERE name IN ('superstep_format', 'superstep_threads', 'superstep_records')`).Scan(&tables, &encoding)
	if err != nil {
		return 0, err
	}
	if encoding != "UTF-8" { // IDs would sort in another order
		return 0, fmt.Errorf("%w: the database is in %s, not UTF-8; give the store a file of its own", checkpoint.ErrFormat, encoding)
	}
	if tables == 0 {
		return 0, nil
	}
	err = tx.QueryRowContext(ctx, `SELECT coalesce(CAST(max(version) AS INTEGER), 0) FROM superstep_format`).Scan(&found)
	switch {
	case err != nil:
		return 0, misfit(err)
	case found > version:
		return 0, fmt.Errorf("%w: the tables have version %d and this release reads version %d; upgrade superstep", checkpoint.ErrFormat, found, version)
	case found < 1:
		return 0, fmt.Errorf("%w: superstep_format holds no known version; restore a backup", checkpoint.ErrFormat)
	}
	probe := `SELECT num, id, graph, status, updated, owner, expires, thread, key, value
		FROM superstep_threads INDEXED BY superstep_threads_status, superstep_records LIMIT 0;`
	if found == version {
		probe += `SELECT created, due, posts, labels, label, thread FROM superstep_threads, superstep_labels LIMIT 0`
	}
	_, err = tx.ExecContext(ctx, probe)
	return found, misfit(err)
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
	p.err = misfit(err)
	if err == nil {
		p.made = append(p.made, stmt)
	}
	return stmt
}
