package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/superstep/superstep/checkpoint"
)

const version = 2

// In the SQL that is given to qualify, "@" stands for the schema. Whatever a user names is bytea,
// which holds any bytes and sorts the same in every encoding and locale.
//
// A new schema gets the tables of version 1 and is then upgraded, so that all
// schemas have the same tables.
const version1 = `
CREATE TABLE @.superstep_format (version integer PRIMARY KEY);
CREATE TABLE @.superstep_threads (
	num      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	id       bytea NOT NULL UNIQUE,
	graph    bytea NOT NULL DEFAULT '',
	status   bytea NOT NULL DEFAULT '',
	updated  timestamptz,
	owner    bytea NOT NULL,
	previous bytea NOT NULL DEFAULT '',
	expires  timestamptz NOT NULL,
	retried  bigint[] NOT NULL DEFAULT '{}'
);
CREATE INDEX superstep_threads_status ON @.superstep_threads (status, id);
CREATE TABLE @.superstep_records (
	thread bigint NOT NULL,
	key    bytea NOT NULL,
	value  bytea NOT NULL,
	PRIMARY KEY (thread, key)
);
INSERT INTO @.superstep_format VALUES (1);`

// The indexes of times are read backwards, for the newest first.
//
// A runner of version 1 may still be connected. Every thread gets a new owner,
// which fences that runner out. Its lease still runs, so that it learns of this
// before anyone else starts the same work. Renaming "previous" stops even an
// Acquire of version 1 that is already waiting for the table.
const version2 = `
ALTER TABLE @.superstep_threads RENAME previous TO former;
ALTER TABLE @.superstep_threads
	ADD created timestamptz NOT NULL DEFAULT now(),
	ADD due     timestamptz,
	ADD posts   bigint NOT NULL DEFAULT 0,
	ADD posted  bigint[] NOT NULL DEFAULT '{}',
	ADD labels  jsonb;
UPDATE @.superstep_threads SET owner = '` + checkpoint.Nobody + `', created = coalesce(updated, created),
	due = CASE WHEN status IN ('running', 'paused') THEN updated END;
CREATE INDEX superstep_threads_updated ON @.superstep_threads (updated NULLS FIRST, id DESC) WHERE status <> '';
CREATE INDEX superstep_threads_created ON @.superstep_threads (created, id DESC) WHERE status <> '';
CREATE INDEX superstep_threads_due ON @.superstep_threads (due, id) WHERE due IS NOT NULL;
CREATE INDEX superstep_threads_graph_due ON @.superstep_threads (graph, due, id) WHERE due IS NOT NULL;
CREATE INDEX superstep_threads_labels ON @.superstep_threads USING gin (labels jsonb_path_ops) WHERE labels IS NOT NULL;
UPDATE @.superstep_format SET version = 2;`

// refuseVersion1 makes the functions of version 1 say what has happened. If they
// were dropped, their callers would be told to restore a backup.
const (
	refuseVersion1 = `
CREATE OR REPLACE FUNCTION @.superstep_acquire(_id bytea, _owner bytea, _ttl interval, _create boolean, _retry boolean,
	OUT outcome text, OUT earlier bytea)` + refusal + `
CREATE OR REPLACE FUNCTION @.superstep_commit(_id bytea, _owner bytea, _call bigint, _retry boolean, _keys bytea[],
	_ends bytea[], _values bytea[], _status bytea, _graph bytea, _ttl interval, OUT outcome text)` + refusal + `
CREATE OR REPLACE FUNCTION @.superstep_delete(_id bytea, _owner bytea, _retry boolean, OUT outcome text)` + refusal

	refusal = ` LANGUAGE plpgsql AS
	$$BEGIN RAISE 'a newer release has upgraded the superstep tables; upgrade superstep in this program'; END$$;`
)

// upgrades has the script that brings each older version up to date. The look at
// the records makes it fail if they are gone.
var upgrades = [version]string{
	0: version1 + version2,
	1: `SELECT thread, key, value FROM @.superstep_records LIMIT 0;` + version2 + refuseVersion1 + `ANALYZE @.superstep_threads;`,
}

func qualify(schema, sql string) string {
	return strings.ReplaceAll(sql, "@", pgx.Identifier{schema}.Sanitize())
}

// unprepared keeps a query from leaving a statement on the connection.
const unprepared = pgx.QueryExecModeExec

// setUp makes or upgrades whatever needs it, and returns the schema's name. On a database
// that is ready it only reads, so it needs no right to create anything.
func setUp(ctx context.Context, pool *pgxpool.Pool, schema string) (string, error) {
	// At this level, what is read after the lock is what its last holder left.
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) (err error) {
		if schema == "" {
			schema, err = defaultSchema(ctx, tx)
			if err != nil {
				return err
			}
		}
		script, err := missing(ctx, tx, schema)
		if script == "" || err != nil {
			return err
		}
		// A process that freezes here must not keep the others out for good, and a
		// limit meant for the host's queries must not keep a big upgrade from ending.
		const lock = `SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL statement_timeout = 0;
			SELECT pg_advisory_xact_lock(x'7375706572737465'::bigint)`
		if _, err := tx.Exec(ctx, lock); err != nil {
			return err
		}
		script, err = missing(ctx, tx, schema)
		if script == "" || err != nil {
			return err
		}
		_, err = tx.Conn().PgConn().Exec(ctx, script).ReadAll()
		if code(err) == insufficientPrivilege {
			return fmt.Errorf("cannot set up schema %q; open the store once as a role that may create it, or that owns its tables: %w", schema, err)
		}
		return err
	})
	return schema, err
}

// defaultSchema prefers tables that exist, so that a new schema earlier on the
// search_path does not hide them.
func defaultSchema(ctx context.Context, tx pgx.Tx) (string, error) {
	var schema *string
	err := tx.QueryRow(ctx, `SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = to_regclass('superstep_format')), current_schema())`, unprepared).Scan(&schema)
	if err != nil {
		return "", err
	}
	if schema == nil {
		return "", errors.New("no schema on the search_path exists; name one with WithSchema")
	}
	return *schema, nil
}

// missing returns the SQL that would make the schema ready, or "" if it is.
func missing(ctx context.Context, tx pgx.Tx, schema string) (string, error) {
	var relations []string
	var bodies []string
	err := tx.QueryRow(ctx, `SELECT
		ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = n.oid
			AND relname IN ('superstep_format', 'superstep_threads', 'superstep_records')),
		ARRAY(SELECT prosrc FROM pg_proc WHERE pronamespace = n.oid AND proname LIKE 'superstep%')
		FROM pg_namespace n WHERE nspname = $1`, unprepared, schema).Scan(&relations, &bodies)
	var script string
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		script = qualify(schema, `CREATE SCHEMA @;`)
	case err != nil:
		return "", err
	}
	var found int64
	if len(relations) > 0 {
		found, err = inspect(ctx, tx, schema)
		if err != nil {
			return "", err
		}
	}
	if found < version {
		script += qualify(schema, upgrades[found])
	}
	return script + missingFunctions(schema, bodies), nil
}

// inspect returns the version of the tables, and fails if they cannot be used.
func inspect(ctx context.Context, tx pgx.Tx, schema string) (found int64, err error) {
	err = tx.QueryRow(ctx, qualify(schema, `SELECT coalesce(max(version), 0) FROM @.superstep_format`), unprepared).Scan(&found)
	switch {
	case err != nil:
		return 0, err
	case found > version:
		return 0, fmt.Errorf("%w: the tables in schema %q have version %d and this release reads version %d; upgrade superstep", checkpoint.ErrFormat, schema, found, version)
	case found < 1:
		return 0, fmt.Errorf("%w: superstep_format in schema %q holds no known version; restore a backup", checkpoint.ErrFormat, schema)
	case found < version:
		// A look at the threads would lock them until this transaction ends, and it
		// may go on to wait for another process that is altering them.
		return found, nil
	}
	_, err = tx.Exec(ctx, qualify(schema, `SELECT num, id, graph, status, created, updated, due, posts, posted, labels,
		owner, former, expires, retried, thread, key, value FROM @.superstep_threads, @.superstep_records LIMIT 0`))
	return found, err
}
