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

const version = 1

// In all SQL here, "@" stands for the schema. Whatever a user names is bytea,
// which holds any bytes and sorts the same in every encoding and locale.
const tables = `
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
);`

func qualify(schema, sql string) string {
	return strings.ReplaceAll(sql, "@", pgx.Identifier{schema}.Sanitize())
}

// unprepared keeps a query from leaving a statement on the connection.
const unprepared = pgx.QueryExecModeExec

// setUp makes whatever is missing, and returns the schema's name. On a database
// that is ready it only reads, so it needs no right to create anything.
func setUp(ctx context.Context, pool *pgxpool.Pool, schema string) (string, error) {
	// At this level, what is read after the lock is what its last holder left.
	err := pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) (err error) {
		if schema == "" {
			if schema, err = defaultSchema(ctx, tx); err != nil {
				return err
			}
		}
		script, err := missing(ctx, tx, schema)
		if script == "" || err != nil {
			return err
		}
		// A process that freezes here must not keep the others out for good.
		const lock = `SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock(x'7375706572737465'::bigint)`
		if _, err := tx.Exec(ctx, lock); err != nil {
			return err
		}
		if script, err = missing(ctx, tx, schema); script == "" || err != nil {
			return err
		}
		if _, err = tx.Conn().PgConn().Exec(ctx, script).ReadAll(); code(err) == insufficientPrivilege {
			return fmt.Errorf("cannot set up schema %q; open the store once as a role that may create it: %w", schema, err)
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
	if len(relations) == 0 {
		script += qualify(schema, fmt.Sprintf(`%s INSERT INTO @.superstep_format VALUES (%d);`, tables, version))
	} else if err := inspect(ctx, tx, schema); err != nil {
		return "", err
	}
	return script + missingFunctions(schema, bodies), nil
}

// inspect fails if the tables cannot be used.
func inspect(ctx context.Context, tx pgx.Tx, schema string) error {
	var found int64
	err := tx.QueryRow(ctx, qualify(schema, `SELECT coalesce(max(version), 0) FROM @.superstep_format`), unprepared).Scan(&found)
	switch {
	case err != nil:
		return err
	case found > version:
		return fmt.Errorf("%w: the tables in schema %q have version %d and this release reads version %d; upgrade superstep", checkpoint.ErrFormat, schema, found, version)
	case found != version:
		return fmt.Errorf("%w: superstep_format in schema %q holds no known version; restore a backup", checkpoint.ErrFormat, schema)
	}
	_, err = tx.Exec(ctx, qualify(schema, `SELECT num, id, graph, status, updated, owner, previous, expires, retried, thread, key, value
		FROM @.superstep_threads, @.superstep_records LIMIT 0`))
	return err
}
